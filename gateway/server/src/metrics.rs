//! `/metrics`, in Prometheus text. No label holds a string that a client chose.

use std::borrow::Cow;

use llm::AccountStatus;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use store::{Outcome, RequestRow};

pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

type Labels<const N: usize> = [(&'static str, Cow<'static, str>); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    failures: Family<Labels<1>, Counter>,
    tokens: [Counter; 4],
    first_content: Histogram,
    duration: Histogram,
    active_requests: Gauge<u64, std::sync::atomic::AtomicU64>,
    dropped_rows: Counter,
    quota: Family<Labels<2>, Gauge>,
    cooldowns: Family<Labels<2>, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        // From 10 ms to about an hour.
        let create_histogram = || Histogram::new(exponential_buckets(0.01, 2.5, 15));
        let tokens = Family::<Labels<1>, Counter>::default();
        let get_class_counter = |name: &'static str| tokens.get_or_create(&[("class", name.into())]).clone();
        let mut metrics = Self {
            registry: Registry::with_prefix("devin2api"),
            requests: Family::default(),
            failures: Family::default(),
            tokens: ["input", "cache_read", "cache_write", "output"].map(get_class_counter),
            first_content: create_histogram(),
            duration: create_histogram(),
            active_requests: Gauge::default(),
            dropped_rows: Counter::default(),
            quota: Family::default(),
            cooldowns: Family::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("requests", "Finished requests", metrics.requests.clone());
        registry.register("failures", "Failed requests, by the stage that failed", metrics.failures.clone());
        registry.register("tokens", "Tokens, as the upstream counted them", tokens);
        registry.register("active_requests", "Active requests", metrics.active_requests.clone());
        registry.register("dropped_rows", "Rows that the database could not take", metrics.dropped_rows.clone());
        registry.register("quota_remaining_percent", "Quota left at the latest sample", metrics.quota.clone());
        registry.register_with_unit("cooldown", "Time until a limit ends", Unit::Seconds, metrics.cooldowns.clone());
        let first_content = metrics.first_content.clone();
        registry.register_with_unit("first_content", "Time until an answer began", Unit::Seconds, first_content);
        registry.register_with_unit("request_duration", "Time of a request", Unit::Seconds, metrics.duration.clone());
        metrics
    }
}

impl Metrics {
    pub fn observe_request(&self, row: &RequestRow) {
        self.requests
            .get_or_create(&[("surface", row.api_kind.clone()), ("outcome", row.outcome.as_str().into())])
            .inc();
        if let (Outcome::Failed, Some(stage)) = (row.outcome, &row.stage) {
            self.failures.get_or_create(&[("stage", stage.clone())]).inc();
        }
        let usage = row.usage;
        for (counter, count) in self.tokens.iter().zip([
            usage.input_tokens,
            usage.cache_read_tokens,
            usage.cache_write_tokens,
            usage.output_tokens,
        ]) {
            counter.inc_by(count);
        }
        if let Some(latency) = row.first_content_latency {
            self.first_content.observe(latency.as_secs_f64());
        }
        self.duration.observe(row.total_latency.as_secs_f64());
    }

    pub fn render_text(&self, active_count: usize, dropped_rows: u64, accounts: &[AccountStatus]) -> String {
        self.quota.clear();
        self.cooldowns.clear();
        accounts.iter().for_each(|account| self.update_account_gauges(account));
        self.active_requests.set(active_count as u64);
        self.dropped_rows.inc_by(dropped_rows.saturating_sub(self.dropped_rows.get()));
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = prometheus_text::encode(&mut text, &self.registry);
        text
    }

    fn update_account_gauges(&self, AccountStatus { name, quota, cooldowns, .. }: &AccountStatus) {
        let build_labels = |key, value: &str| [("account", name.clone().into()), (key, value.to_owned().into())];
        let windows = quota
            .iter()
            .flat_map(|quota| [("daily", quota.daily_remaining_percent), ("weekly", quota.weekly_remaining_percent)]);
        for (window, percent) in windows.filter_map(|(window, percent)| Some((window, percent?))) {
            self.quota.get_or_create(&build_labels("window", window)).set(percent.into());
        }
        for cooldown in cooldowns {
            let seconds = cooldown.expires_at - jiff::Timestamp::now().as_second();
            self.cooldowns.get_or_create(&build_labels("scope", &cooldown.scope.to_string())).set(seconds);
        }
    }
}
