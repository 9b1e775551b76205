//! Selects the cases of a run, and the model for each.

use anyhow::{Result, ensure};

use super::case::ConformanceCase;
use super::cases;
use crate::catalog::CatalogModel;

/// A case with its model, or the reason for skipping it.
pub struct PlannedCase<'a> {
    pub case: ConformanceCase,
    pub model: Result<&'a CatalogModel, String>,
}

/// Returns the cases for `rules` and their parent cases, or all cases if `rules` is empty.
pub fn select_cases(rules: &[String]) -> Result<Vec<ConformanceCase>> {
    let mut cases = cases::list_all_cases();
    let matches_rule = |case: &ConformanceCase, rule: &String| case.rule.eq_ignore_ascii_case(rule.trim());
    for rule in rules {
        let valid_rules = "`conform --dry-run` lists the cases";
        ensure!(
            cases.iter().any(|case| matches_rule(case, rule)),
            "--only: no case tests the rule {rule}: {valid_rules}"
        );
    }
    let is_requested = |case: &ConformanceCase| rules.is_empty() || rules.iter().any(|rule| matches_rule(case, rule));
    let parent_titles: Vec<_> =
        cases.iter().filter(|case| is_requested(case)).filter_map(|case| case.parent_title).collect();
    cases.retain(|case| is_requested(case) || parent_titles.contains(&case.title));
    Ok(cases)
}

pub fn plan_cases<'a>(
    cases: Vec<ConformanceCase>,
    catalog: &'a [CatalogModel],
    requested_uid: Option<&str>,
    include_large: bool,
) -> Vec<PlannedCase<'a>> {
    let mut plan: Vec<PlannedCase> = Vec::new();
    for case in cases {
        let model = match plan.iter().find(|earlier_case| Some(earlier_case.case.title) == case.parent_title) {
            Some(earlier_case) => earlier_case.model.clone(),
            None if case.is_large && !include_large => Err("requires --large".into()),
            None => case
                .model_requirement
                .select_model(catalog, requested_uid)
                .ok_or_else(|| format!("the catalog has no {}", case.model_requirement.get_description())),
        };
        plan.push(PlannedCase { case, model });
    }
    plan
}
