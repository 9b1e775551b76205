//! Decodes an account's plan and remaining quota from a `GetUserStatus` response.

use devin_proto::common::BillingStrategy;
use devin_proto::seat::GetUserStatusResponse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuotaWindow {
    Daily,
    Weekly,
}

/// The plan and its usage. It omits the user's name and e-mail address, which the response also contains.
#[derive(Clone, Debug, PartialEq)]
pub struct QuotaStatus {
    pub plan_name: String,
    /// A [`BillingStrategy`] value. The enum is open, so the number may have no name.
    pub billing_strategy: i32,
    pub daily: WindowStatus,
    pub weekly: WindowStatus,
    pub overage_balance_micros: i64,
    pub used_credits: i32,
    pub available_credits: i32,
    /// In agent compute units, for the plan's period.
    pub acu: SpendStatus,
    pub dollars: SpendStatus,
}

/// The spending in one unit. Both values are zero for a plan that is not billed in that unit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SpendStatus {
    pub consumed: f64,
    /// Zero if there is no limit.
    pub limit: f64,
}

impl SpendStatus {
    /// `primary_limit` applies to a plan without `limit`.
    fn new(consumed: f64, limit: f64, primary_limit: f64) -> Self {
        let filter_amount = |amount: f64| (amount.is_finite() && amount > 0.0).then_some(amount);
        Self {
            consumed: filter_amount(consumed).unwrap_or_default(),
            limit: filter_amount(limit).or(filter_amount(primary_limit)).unwrap_or_default(),
        }
    }
}

/// The state of the daily or the weekly quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowStatus {
    /// `None` if the plan lacks or hides this window, or the value is outside 0 to 100.
    pub remaining_percent: Option<u8>,
    /// Unix seconds. It is set for a hidden window too, whose exhaustion still causes errors.
    pub reset_at: Option<i64>,
    pub is_hidden: bool,
}

impl From<GetUserStatusResponse> for QuotaStatus {
    fn from(response: GetUserStatusResponse) -> Self {
        let status = response.user_status.and_then(|user| user.plan_status).unwrap_or_default();
        // The response has two `PlanInfo` fields, and either may be absent or incomplete.
        let plans: Vec<_> = response.plan_info.iter().chain(&status.plan_info).collect();
        let is_quota_billed = plans.iter().any(|plan| plan.billing_strategy() == BillingStrategy::Quota);
        let decode_window = |percent: i32, reset_at: i64, is_hidden: bool| {
            // proto3 omits a percentage of 0, so other fields must distinguish it from a plan without this window.
            let has_window = percent != 0 || reset_at > 0 || is_quota_billed;
            let valid_percent = u8::try_from(percent).ok().filter(|&percent| percent <= 100);
            WindowStatus {
                remaining_percent: valid_percent.filter(|_| has_window && !is_hidden),
                reset_at: (reset_at > 0).then_some(reset_at),
                is_hidden,
            }
        };
        Self {
            plan_name: plans
                .iter()
                .map(|plan| &plan.plan_name)
                .find(|name| !name.is_empty())
                .cloned()
                .unwrap_or_default(),
            billing_strategy: plans.iter().map(|plan| plan.billing_strategy).find(|&number| number != 0).unwrap_or(0),
            daily: decode_window(
                status.daily_quota_remaining_percent,
                status.daily_quota_reset_at_unix,
                plans.iter().any(|plan| plan.hide_daily_quota),
            ),
            weekly: decode_window(
                status.weekly_quota_remaining_percent,
                status.weekly_quota_reset_at_unix,
                plans.iter().any(|plan| plan.hide_weekly_quota),
            ),
            overage_balance_micros: status.overage_balance_micros,
            used_credits: status.used_prompt_credits,
            available_credits: status.available_prompt_credits,
            acu: SpendStatus::new(status.acu_consumed, status.acu_limit, status.primary_acu_limit),
            dollars: SpendStatus::new(status.dollars_consumed, status.dollars_limit, status.primary_dollars_limit),
        }
    }
}

#[cfg(test)]
mod tests {
    use devin_proto::common::{PlanInfo, PlanStatus, UserStatus};

    use super::*;

    fn build_response(percent: i32, reset_at: i64, plan: PlanInfo) -> GetUserStatusResponse {
        let plan_status = PlanStatus {
            daily_quota_remaining_percent: percent,
            daily_quota_reset_at_unix: reset_at,
            plan_info: Some(plan),
            ..PlanStatus::default()
        };
        let user_status = Some(UserStatus { plan_status: Some(plan_status), ..UserStatus::default() });
        GetUserStatusResponse { user_status, plan_info: None }
    }

    fn build_plan(billing_strategy: BillingStrategy) -> PlanInfo {
        PlanInfo { billing_strategy: billing_strategy.into(), ..PlanInfo::default() }
    }

    #[test]
    fn absent_percentage_is_zero_only_if_window_exists() {
        for (percent, reset_at, billing_strategy, expected_percent) in [
            (71, 0, BillingStrategy::Credits, Some(71)),
            (0, 1_790_064_000, BillingStrategy::Credits, Some(0)),
            (0, 0, BillingStrategy::Quota, Some(0)),
            (0, 0, BillingStrategy::Credits, None),
            (0, -1, BillingStrategy::Credits, None),
            (-1, 1, BillingStrategy::Quota, None),
            (101, 1, BillingStrategy::Quota, None),
        ] {
            let quota = QuotaStatus::from(build_response(percent, reset_at, build_plan(billing_strategy)));
            assert_eq!(quota.daily.remaining_percent, expected_percent, "{percent}, {reset_at}, {billing_strategy:?}");
        }
    }

    #[test]
    fn spend_uses_primary_limit_and_ignores_invalid_amounts() {
        assert_eq!(SpendStatus::new(1.5, 0.0, 20.0), SpendStatus { consumed: 1.5, limit: 20.0 });
        assert_eq!(SpendStatus::new(f64::NAN, 5.0, 20.0), SpendStatus { consumed: 0.0, limit: 5.0 });
        assert_eq!(SpendStatus::new(-1.0, f64::INFINITY, -1.0), SpendStatus::default());
    }

    #[test]
    fn decoding_merges_both_plan_fields() {
        let nested_plan = PlanInfo { hide_daily_quota: true, ..build_plan(BillingStrategy::Quota) };
        let mut response = build_response(71, 5, nested_plan);
        response.plan_info = Some(PlanInfo { plan_name: "Max".into(), ..PlanInfo::default() });
        let quota = QuotaStatus::from(response);
        assert_eq!((quota.plan_name.as_str(), quota.billing_strategy), ("Max", BillingStrategy::Quota.into()));
        assert_eq!(quota.daily, WindowStatus { remaining_percent: None, reset_at: Some(5), is_hidden: true });
        assert_eq!(quota.weekly, WindowStatus { remaining_percent: Some(0), reset_at: None, is_hidden: false });
    }
}
