//! `probe quota`: prints the plan and its remaining quota.

use std::time::{Duration, SystemTime};

use account::{QuotaStatus, WindowStatus};
use anyhow::Result;
use devin_proto::common::BillingStrategy;
use devin_proto::seat;
use serde::Serialize;

use crate::output;
use crate::upstream::UpstreamClient;

#[derive(Debug, Serialize)]
struct QuotaReport {
    plan: String,
    billing: String,
    daily: WindowReport,
    weekly: WindowReport,
    overage_balance_micros: i64,
    credits_used: i32,
    credits_available: i32,
    acu_consumed: f64,
    acu_limit: f64,
    dollars_consumed: f64,
    dollars_limit: f64,
}

#[derive(Debug, Serialize)]
struct WindowReport {
    remaining_percent: Option<u8>,
    /// Unix seconds. The range of `u32` is within the years that `humantime` can format.
    reset_at: Option<u32>,
}

impl From<QuotaStatus> for QuotaReport {
    fn from(quota: QuotaStatus) -> Self {
        let billing =
            output::format_enum_value(quota.billing_strategy, "BILLING_STRATEGY_", BillingStrategy::as_str_name);
        Self {
            plan: quota.plan_name,
            billing: billing.to_lowercase(),
            daily: quota.daily.into(),
            weekly: quota.weekly.into(),
            overage_balance_micros: quota.overage_balance_micros,
            credits_used: quota.used_credits,
            credits_available: quota.available_credits,
            acu_consumed: quota.acu.consumed,
            acu_limit: quota.acu.limit,
            dollars_consumed: quota.dollars.consumed,
            dollars_limit: quota.dollars.limit,
        }
    }
}

impl From<WindowStatus> for WindowReport {
    fn from(window: WindowStatus) -> Self {
        let reset_at = window.reset_at.filter(|_| !window.is_hidden).and_then(|seconds| seconds.try_into().ok());
        Self { remaining_percent: window.remaining_percent, reset_at }
    }
}

impl WindowReport {
    fn format_summary(&self) -> String {
        let remaining_text = self.remaining_percent.map_or("unknown".into(), |percent| format!("{percent}% left"));
        let format_time =
            |seconds: u32| humantime::format_rfc3339(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into()));
        remaining_text + &self.reset_at.map(|seconds| format!(", resets {}", format_time(seconds))).unwrap_or_default()
    }
}

pub async fn run_command(upstream: &UpstreamClient) -> Result<()> {
    let request = seat::GetUserStatusRequest { metadata: upstream.build_metadata().await? };
    let response: seat::GetUserStatusResponse = upstream.call_unary(seat::GET_USER_STATUS, &request).await?;
    let report = QuotaReport::from(QuotaStatus::from(response));
    if upstream.options.is_json {
        return Ok(output::print_json(&report)?);
    }
    let mut rows = vec![
        ("plan", format!("{} (billing: {})", report.plan, report.billing)),
        ("daily", report.daily.format_summary()),
        ("weekly", report.weekly.format_summary()),
    ];
    if report.overage_balance_micros != 0 {
        rows.push(("overage", format!("{:.2}", report.overage_balance_micros as f64 / 1e6)));
    }
    if report.credits_used != 0 || report.credits_available != 0 {
        rows.push(("credits", format!("{} used, {} available", report.credits_used, report.credits_available)));
    }
    for (unit, consumed, limit) in
        [("ACU", report.acu_consumed, report.acu_limit), ("dollars", report.dollars_consumed, report.dollars_limit)]
    {
        if limit > 0.0 {
            rows.push((unit, format!("{consumed} of {limit} used")));
        } else if consumed > 0.0 {
            rows.push((unit, format!("{consumed} used")));
        }
    }
    Ok(output::print_table(rows.into_iter().map(|(label, value)| [label.into(), value]))?)
}
