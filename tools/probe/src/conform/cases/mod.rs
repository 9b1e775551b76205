//! The conformance cases. They are written from `docs/upstream.md`, and share no code with the stub that they test.

mod common;
mod content;
mod history;
mod requests;
mod responses;

pub use self::common::DEFAULT_PROMPT;
use super::case::ConformanceCase;

/// The rules without a case, each with the reason.
pub const UNTESTED_RULES: [(&str, &str); 8] = [
    ("R54", "the test would exhaust the quota"),
    ("R55", "the test would trigger a rate limit"),
    ("R56", "the test would require content that the policy forbids"),
    ("R58", "the test would trigger a model's rate limit"),
    ("R63", "the test would require content that a provider's policy forbids"),
    ("R68", "no request causes a missing end envelope"),
    ("R69", "no request causes high demand"),
    ("R71", "the figures depend on the account's plan; see `probe quota`"),
];

/// Order: the `client` case, on which all others depend, then the named behaviours, then the rules by number.
pub fn list_all_cases() -> Vec<ConformanceCase> {
    let mut cases: Vec<_> =
        [responses::list_cases(), requests::list_cases(), history::list_cases(), content::list_cases()]
            .into_iter()
            .flatten()
            .collect();
    cases.sort_by_key(|case| case.rule.strip_prefix('R').and_then(|number| number.parse::<u32>().ok()));
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_case_or_is_listed_as_untested() {
        let cases = list_all_cases();
        for rule in (1..=71).map(|number| format!("R{number}")) {
            let is_tested = cases.iter().any(|case| case.rule == rule);
            assert_ne!(is_tested, UNTESTED_RULES.iter().any(|untested_rule| untested_rule.0 == rule), "{rule}");
        }
    }

    #[test]
    fn parent_title_matches_exactly_one_earlier_case() {
        let cases = list_all_cases();
        for (index, case) in cases.iter().enumerate() {
            let count_earlier_cases =
                |title| cases[..index].iter().filter(|earlier_case| earlier_case.title == title).count();
            assert_eq!(count_earlier_cases(case.title), 0, "{}", case.title);
            assert!(case.parent_title.is_none_or(|title| count_earlier_cases(title) == 1), "{}", case.title);
        }
    }
}
