//! States of the service that do not depend on the account or the prompt.

use std::time::Duration;

use devin_proto::common::Metadata;
use tokio::time::Instant;

use crate::errors::KnownError;
use crate::rules::{RuleResult, RuleSet, Violation, quote_for_log};

/// The client version that R57 always rejects.
const OUTDATED_VERSION: &str = "0.0.0";

/// The default is a healthy service.
#[derive(Clone, Debug, Default)]
pub struct ServiceConditions {
    /// The client names and versions whose chats are rejected, besides version 0.0.0 (R57).
    pub rejected_clients: Vec<String>,
    /// A complete answer has no end envelope, and its body stays open (R68).
    pub omits_end_envelope: bool,
    /// How long chats fail with E12, from the first chat on (R69).
    pub high_demand_duration: Duration,
}

impl ServiceConditions {
    pub(crate) fn check_client(&self, rules: RuleSet, metadata: &Metadata) -> RuleResult {
        let Metadata { ide_name: name, ide_version: version, .. } = metadata;
        if version == OUTDATED_VERSION || [name, version].iter().any(|value| self.rejected_clients.contains(value)) {
            let reason = format!("the client {} {} is rejected", quote_for_log(name), quote_for_log(version));
            rules.enforce_rule(Violation::new(57, KnownError::E7b, reason))?;
        }
        Ok(())
    }

    pub(crate) fn check_capacity(&self, rules: RuleSet, first_chat_time: Instant) -> RuleResult {
        if first_chat_time.elapsed() < self.high_demand_duration {
            rules.enforce_rule(Violation::new(69, KnownError::E12, "the period of high demand has not ended"))?;
        }
        Ok(())
    }
}
