//! The state of an upstream account: status, quota and cooldowns.

use std::fmt;

use serde::{Serialize, Serializer};

#[derive(Clone, Debug, Serialize)]
pub struct AccountStatus {
    pub name: String,
    /// The source of the credential, or the reason why there is none.
    pub source: String,
    #[serde(rename = "logged_in")]
    pub is_logged_in: bool,
    pub priority: i32,
    pub max_rpm: Option<u32>,
    pub requests_last_minute: u32,
    pub cooldowns: Vec<Cooldown>,
    pub quota: Option<Quota>,
}

/// One sample of an account's remaining quota. Times are Unix seconds, or 0 if unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Quota {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub plan: String,
    /// `None` if the plan has no such window.
    pub daily_remaining_percent: Option<u8>,
    pub weekly_remaining_percent: Option<u8>,
    pub daily_reset_at: i64,
    pub weekly_reset_at: i64,
    /// Set if the plan is billed in agent compute units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acu: Option<Spend>,
    /// Set if the plan is billed in US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dollars: Option<Spend>,
    pub sampled_at: i64,
    /// The latest sampling attempt failed, and this is an older sample.
    #[serde(rename = "stale")]
    pub is_stale: bool,
}

/// The spending in the plan's period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spend {
    pub consumed: f64,
    pub limit: Option<f64>,
}

impl Quota {
    /// True if the plan has a quota window or a spending limit, and none is exhausted.
    pub fn has_remaining(&self) -> bool {
        let percentages = [self.daily_remaining_percent, self.weekly_remaining_percent];
        let windows = percentages.map(|percent| Some(percent? > 0));
        let spends = [self.acu, self.dollars].map(|spend| Some(spend?.consumed < spend?.limit?));
        windows.into_iter().chain(spends).flatten().reduce(|first, second| first && second).unwrap_or(false)
    }
}

/// A period in which an account makes no calls within `scope`, because the upstream reported a limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Cooldown {
    pub account: String,
    /// A digest of the token that reached the limit, so that the cooldown still applies if the account is renamed.
    #[serde(skip)]
    pub token_digest: String,
    pub scope: CooldownScope,
    /// Unix seconds.
    #[serde(rename = "until")]
    pub expires_at: i64,
    /// The upstream's error message, for display only.
    pub reason: String,
}

/// The calls that a cooldown blocks. Displayed and serialized as `all`, `free`, `paid` or `model:<id>`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CooldownScope {
    All,
    FreeModels,
    /// The quota is exhausted.
    PaidModels,
    /// A rate limit on one model.
    Model(String),
    /// The quota is exhausted for one model whose price class is unknown.
    ModelQuota(String),
}

const MODEL_PREFIX: &str = "model:";
const MODEL_QUOTA_PREFIX: &str = "model-quota:";

impl CooldownScope {
    /// True if the cooldown may end early when quota is available again.
    pub fn is_quota_limit(&self) -> bool {
        matches!(self, Self::PaidModels | Self::ModelQuota(_))
    }

    /// Returns the stored form. Unlike the displayed form, it is distinct for every scope.
    pub fn to_storage_key(&self) -> String {
        match self {
            Self::ModelQuota(model_id) => format!("{MODEL_QUOTA_PREFIX}{model_id}"),
            _ => self.to_string(),
        }
    }

    /// The inverse of [`Self::to_storage_key`]. Returns `None` for an unknown `key`.
    pub fn from_storage_key(key: &str) -> Option<Self> {
        match key {
            "all" => Some(Self::All),
            "free" => Some(Self::FreeModels),
            "paid" => Some(Self::PaidModels),
            _ if let Some(model_id) = key.strip_prefix(MODEL_PREFIX) => Some(Self::Model(model_id.into())),
            _ => key.strip_prefix(MODEL_QUOTA_PREFIX).map(|model_id| Self::ModelQuota(model_id.into())),
        }
    }
}

impl fmt::Display for CooldownScope {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::All => formatter.write_str("all"),
            Self::FreeModels => formatter.write_str("free"),
            Self::PaidModels => formatter.write_str("paid"),
            Self::Model(model_id) | Self::ModelQuota(model_id) => write!(formatter, "{MODEL_PREFIX}{model_id}"),
        }
    }
}

impl Serialize for CooldownScope {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_have_stable_stored_and_displayed_forms() {
        for (scope, storage_key, display_text) in [
            (CooldownScope::All, "all", "all"),
            (CooldownScope::FreeModels, "free", "free"),
            (CooldownScope::PaidModels, "paid", "paid"),
            (CooldownScope::Model("a:b".into()), "model:a:b", "model:a:b"),
            (CooldownScope::ModelQuota("a".into()), "model-quota:a", "model:a"),
        ] {
            assert_eq!([scope.to_storage_key(), scope.to_string()], [storage_key, display_text]);
            assert_eq!(CooldownScope::from_storage_key(storage_key), Some(scope));
        }
        assert_eq!(CooldownScope::from_storage_key("unknown"), None);
    }
}
