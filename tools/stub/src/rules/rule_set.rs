use std::ops::RangeInclusive;

use super::violation::{RuleResult, Violation};

pub(super) const RULE_NUMBERS: RangeInclusive<u8> = 1..=71;

/// The set of enabled rules. The default enables all.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RuleSet {
    disabled_mask: u128,
}

impl RuleSet {
    /// Fails with the first of `rule_numbers` that is not a rule.
    pub fn from_disabled(rule_numbers: &[u8]) -> Result<Self, u8> {
        let mut disabled_mask = 0;
        for &rule_number in rule_numbers {
            if !RULE_NUMBERS.contains(&rule_number) {
                return Err(rule_number);
            }
            disabled_mask |= 1 << rule_number;
        }
        Ok(Self { disabled_mask })
    }

    pub fn is_enabled(self, rule_number: u8) -> bool {
        self.disabled_mask & (1 << rule_number) == 0
    }

    /// Fails with `violation` unless its rule is disabled.
    pub fn enforce_rule(self, violation: Violation) -> RuleResult {
        if self.is_enabled(violation.rule) { Err(violation) } else { Ok(()) }
    }
}
