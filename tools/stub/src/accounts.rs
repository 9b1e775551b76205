//! Rate limits and quota, counted per token (R54, R55, R58 and R71).

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::{Duration, SystemTime};

use devin_proto::common::{BillingStrategy, PlanInfo, PlanStatus, TeamsTier, UserStatus};
use devin_proto::seat::GetUserStatusResponse;
use lru::LruCache;
use rpc::Code;
use tokio::time::Instant;

use crate::rules::{RuleResult, RuleSet, Violation};
use crate::{Model, Status, errors};

const MAX_TRACKED_TOKENS: NonZeroUsize = NonZeroUsize::new(4096).expect("not zero");
/// The price of one turn on a paid model.
const ACU_PER_TURN: f64 = 0.5;
const DOLLARS_PER_TURN: f64 = 0.25;
const MINUTE: Duration = Duration::from_secs(60);
const HOUR_SECONDS: i64 = 3600;
const DAY_SECONDS: i64 = 24 * HOUR_SECONDS;
/// Quotas reset at 08:00 UTC, the weekly one on Sundays; 4 January 1970 was a Sunday.
const FIRST_RESET_UNIX_SECONDS: i64 = 3 * DAY_SECONDS + 8 * HOUR_SECONDS;

/// The limits of an account. The default has none.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Chats and web searches per `rate_window`.
    pub rate_limit: Option<u32>,
    /// Starts with the first message after the previous window ended. Retries while rate limited extend it.
    pub rate_window: Duration,
    /// The code of E6, which has been observed as both `resource_exhausted` and `permission_denied`.
    pub rate_limit_code: Code,
    /// Chats per model in 20 hours.
    pub model_limit: Option<u32>,
    pub daily_quota: Option<Quota>,
    pub weekly_quota: Option<Quota>,
    /// If either is set, `GetUserStatus` reports the amount spent in that unit instead of the quotas.
    pub acu_limit: Option<f64>,
    pub dollar_limit: Option<f64>,
    /// `GetUserStatus` fails with E13.
    pub is_seat_service_denied: bool,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            rate_limit: None,
            rate_window: Duration::from_secs(60),
            rate_limit_code: Code::ResourceExhausted,
            model_limit: None,
            daily_quota: None,
            weekly_quota: None,
            acu_limit: None,
            dollar_limit: None,
            is_seat_service_denied: false,
        }
    }
}

/// The limit and usage of turns on paid models in one period.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub turn_limit: u32,
    pub used_turns: u32,
}

impl Quota {
    /// A quota of 100 turns, of which `percent` remain.
    pub fn from_remaining_percent(percent: u32) -> Self {
        Self { turn_limit: 100, used_turns: 100u32.saturating_sub(percent) }
    }

    fn compute_remaining_percent(self) -> i32 {
        let remaining_turns = u64::from(self.turn_limit.saturating_sub(self.used_turns));
        (remaining_turns * 100).checked_div(self.turn_limit.into()).unwrap_or(0) as i32
    }
}

struct QuotaPeriod {
    name: &'static str,
    duration_seconds: i64,
    quota: Option<Quota>,
    resets_at: i64,
}

impl QuotaPeriod {
    fn new(name: &'static str, duration_seconds: i64, quota: Option<Quota>) -> Self {
        Self { name, duration_seconds, quota, resets_at: compute_next_reset(get_unix_time(), duration_seconds) }
    }

    fn reset_if_expired(&mut self, now: i64) {
        if now >= self.resets_at {
            self.resets_at = compute_next_reset(now, self.duration_seconds);
            self.quota = self.quota.map(|quota| Quota { used_turns: 0, ..quota });
        }
    }

    fn compute_remaining_percent(&self) -> i32 {
        self.quota.map_or(100, Quota::compute_remaining_percent)
    }
}

fn compute_next_reset(now: i64, period_seconds: i64) -> i64 {
    now + period_seconds - (now - FIRST_RESET_UNIX_SECONDS).rem_euclid(period_seconds)
}

fn get_unix_time() -> i64 {
    prost_types::Timestamp::from(SystemTime::now()).seconds
}

pub(crate) struct Account {
    plan: Plan,
    periods: [QuotaPeriod; 2],
    window_start: Instant,
    /// `rate_window`, plus the minutes that retries have added to it.
    window: Duration,
    message_count: u32,
    /// The time of this window's first rejection, or of its last extension.
    rejected_at: Option<Instant>,
    /// The start and the chat count of each model's window, by uid.
    model_windows: HashMap<String, (Instant, u32)>,
    paid_turn_count: u32,
}

impl Account {
    fn new(plan: Plan) -> Self {
        let periods = [
            QuotaPeriod::new("daily", DAY_SECONDS, plan.daily_quota),
            QuotaPeriod::new("weekly", 7 * DAY_SECONDS, plan.weekly_quota),
        ];
        Self {
            periods,
            window_start: Instant::now(),
            window: plan.rate_window,
            message_count: 0,
            rejected_at: None,
            model_windows: HashMap::new(),
            paid_turn_count: 0,
            plan,
        }
    }

    /// Counts a chat against the limit of `model`, and then as a request.
    pub fn charge_chat(&mut self, rules: RuleSet, model: &Model) -> RuleResult {
        if let Some(limit) = self.plan.model_limit {
            let now = Instant::now();
            let (window_start, chat_count) = self.model_windows.entry(model.uid.clone()).or_insert((now, 0));
            if now - *window_start >= errors::MODEL_LIMIT_WINDOW {
                (*window_start, *chat_count) = (now, 0);
            }
            *chat_count = chat_count.saturating_add(1);
            if *chat_count > limit {
                let status = errors::build_model_limit_status(errors::MODEL_LIMIT_WINDOW - (now - *window_start));
                rules.enforce_rule(Violation::new(
                    58,
                    status,
                    format!("chat {chat_count} of {limit} on this model"),
                ))?;
            }
        }
        self.charge_request(rules, !model.is_free)
    }

    /// Counts a message against the rate limit and, if `is_paid`, a turn against each quota.
    pub fn charge_request(&mut self, rules: RuleSet, is_paid: bool) -> RuleResult {
        if is_paid
            && let Some(period) = self
                .periods
                .iter()
                .find(|period| period.quota.is_some_and(|quota| quota.used_turns >= quota.turn_limit))
        {
            let reason = format!("the token's {} quota is exhausted", period.name);
            rules.enforce_rule(Violation::new(54, errors::build_quota_status(period.name), reason))?;
        }
        self.count_message(rules)?;
        self.paid_turn_count = self.paid_turn_count.saturating_add(is_paid.into());
        for quota in self.periods.iter_mut().filter_map(|period| period.quota.as_mut()) {
            quota.used_turns = quota.used_turns.saturating_add(is_paid.into());
        }
        Ok(())
    }

    fn count_message(&mut self, rules: RuleSet) -> RuleResult {
        let Some(limit) = self.plan.rate_limit else { return Ok(()) };
        let now = Instant::now();
        if self.message_count == 0 || now - self.window_start >= self.window {
            (self.window_start, self.window, self.message_count, self.rejected_at) =
                (now, self.plan.rate_window, 0, None);
        }
        self.message_count = self.message_count.saturating_add(1);
        if self.message_count <= limit {
            return Ok(());
        }
        // The real deadline is fixed for one minute. Later attempts extend it by whole minutes.
        if now - *self.rejected_at.get_or_insert(now) >= MINUTE {
            (self.window, self.rejected_at) = (self.window.saturating_add(MINUTE), Some(now));
        }
        let retry_after = self.window - (now - self.window_start);
        let status = Status { code: self.plan.rate_limit_code, ..errors::build_rate_limit_status(retry_after) };
        let reason =
            format!("message {} of {limit} in {}", self.message_count, humantime::format_duration(self.window));
        rules.enforce_rule(Violation::new(55, status, reason))
    }

    /// Returns `None` if the plan has `is_seat_service_denied`.
    pub fn build_user_status(&self, rules: RuleSet) -> Option<GetUserStatusResponse> {
        let [daily_period, weekly_period] = &self.periods;
        let Plan { acu_limit, dollar_limit, .. } = self.plan;
        let is_spend_billed = acu_limit.or(dollar_limit).is_some() && rules.is_enabled(71);
        let plan_info = PlanInfo {
            teams_tier: TeamsTier::DevinPro.into(),
            plan_name: "Pro".to_owned(),
            billing_strategy: if is_spend_billed { BillingStrategy::Acu } else { BillingStrategy::Quota }.into(),
            ..Default::default()
        };
        let compute_spend = |limit: Option<f64>, price| limit.map_or(0.0, |_| f64::from(self.paid_turn_count) * price);
        let figures = if is_spend_billed {
            PlanStatus {
                acu_consumed: compute_spend(acu_limit, ACU_PER_TURN),
                acu_limit: acu_limit.unwrap_or_default(),
                dollars_consumed: compute_spend(dollar_limit, DOLLARS_PER_TURN),
                dollars_limit: dollar_limit.unwrap_or_default(),
                ..Default::default()
            }
        } else {
            PlanStatus {
                daily_quota_remaining_percent: daily_period.compute_remaining_percent(),
                weekly_quota_remaining_percent: weekly_period.compute_remaining_percent(),
                daily_quota_reset_at_unix: daily_period.resets_at,
                weekly_quota_reset_at_unix: weekly_period.resets_at,
                ..Default::default()
            }
        };
        let plan_status = PlanStatus { plan_info: Some(plan_info.clone()), ..figures };
        // The real response also identifies the user, and tests check that these values do not leak.
        let user_status = UserStatus {
            pro: true,
            name: "Stub User".to_owned(),
            email: "user@stub.invalid".to_owned(),
            user_id: "stub-user-id".to_owned(),
            team_id: "stub-team-id".to_owned(),
            teams_tier: plan_info.teams_tier,
            plan_status: Some(plan_status),
            ..Default::default()
        };
        let status = GetUserStatusResponse { user_status: Some(user_status), plan_info: Some(plan_info) };
        (!self.plan.is_seat_service_denied).then_some(status)
    }
}

pub(crate) struct Accounts {
    default_plan: Plan,
    accounts_by_token: LruCache<String, Account>,
}

impl Accounts {
    pub fn new(default_plan: Plan) -> Self {
        Self { default_plan, accounts_by_token: LruCache::new(MAX_TRACKED_TOKENS) }
    }

    /// Replaces the plan of `token` and resets its counters.
    pub fn set_plan(&mut self, token: &str, plan: Plan) {
        self.accounts_by_token.put(token.to_owned(), Account::new(plan));
    }

    pub fn get_account(&mut self, token: &str) -> &mut Account {
        let account = self.accounts_by_token.get_or_insert_mut_ref(token, || Account::new(self.default_plan.clone()));
        account.periods.iter_mut().for_each(|period| period.reset_if_expired(get_unix_time()));
        account
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotas_reset_at_0800_utc_and_weekly_on_sunday() {
        let parse_unix_time = |time: &str| time.parse::<prost_types::Timestamp>().unwrap().seconds;
        let wednesday = parse_unix_time("2026-12-30T08:00:00Z");
        assert_eq!(compute_next_reset(wednesday - 1, DAY_SECONDS), wednesday);
        assert_eq!(compute_next_reset(wednesday, DAY_SECONDS), parse_unix_time("2026-12-31T08:00:00Z"));
        assert_eq!(compute_next_reset(wednesday, 7 * DAY_SECONDS), parse_unix_time("2027-01-03T08:00:00Z"));
    }

    #[test]
    fn reset_restores_quota() {
        let mut period = QuotaPeriod::new("daily", DAY_SECONDS, Some(Quota::from_remaining_percent(0)));
        period.reset_if_expired(period.resets_at - 1);
        assert_eq!(period.compute_remaining_percent(), 0);
        period.reset_if_expired(period.resets_at);
        assert_eq!(period.compute_remaining_percent(), 100);
    }
}
