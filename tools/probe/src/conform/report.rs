//! Prints the expected and observed results: as text after each case, or as JSON at the end.

use std::io;

use anyhow::{Context, Result};
use cli::Outcome;
use serde::Serialize;

use super::case::ConformanceCase;
use super::expectation::Verdict;
use crate::output::{self, sanitize_line};

#[derive(Serialize)]
pub struct CaseResult {
    rule: &'static str,
    title: &'static str,
    model: Option<String>,
    verdict: Verdict,
    #[serde(rename = "disputed")]
    is_disputed: bool,
    #[serde(rename = "expected")]
    expectation: String,
    /// For a skipped case, the reason for skipping it.
    #[serde(rename = "observed")]
    observation: String,
}

impl CaseResult {
    pub fn new(case: &ConformanceCase, model: Option<String>, verdict: Verdict, observation: String) -> Self {
        let ConformanceCase { rule, title, is_disputed: disputed, .. } = *case;
        Self {
            rule,
            title,
            model,
            verdict,
            is_disputed: disputed,
            expectation: case.expectation.to_string(),
            observation,
        }
    }

    pub fn from_untested_rule(rule: &'static str, reason: &str) -> Self {
        let (title, verdict) = ("never tried", Verdict::Skipped);
        Self {
            rule,
            title,
            model: None,
            verdict,
            is_disputed: false,
            expectation: String::new(),
            observation: reason.into(),
        }
    }

    fn print_result(&self) -> io::Result<()> {
        let Self { rule, title, expectation: expected, .. } = self;
        let verdict = match self.verdict {
            Verdict::Drift => "DRIFT".into(),
            verdict => verdict.to_string(),
        };
        let model = self.model.as_ref().map(|uid| format!(" ({})", sanitize_line(uid))).unwrap_or_default();
        let heading = format!("{verdict:<12} {rule:<9} {title}{model}");
        let observation = sanitize_line(&self.observation);
        let disputed_suffix = if self.is_disputed { " (disputed)" } else { "" };
        match self.verdict {
            Verdict::Skipped => output::print_line(&format!("{heading}: {observation}")),
            _ => output::print_line(&format!(
                "{heading}\n{0:13}expected  {expected}{disputed_suffix}\n{0:13}observed  {observation}",
                ""
            )),
        }
    }
}

#[derive(Default, Serialize)]
pub struct ConformanceReport {
    #[serde(skip)]
    is_json: bool,
    pub planned_turns: usize,
    pub spent_turns: usize,
    #[serde(rename = "drift")]
    has_drift: bool,
    /// The reason, if the run ended early.
    #[serde(rename = "stopped")]
    pub stop_reason: Option<&'static str>,
    cases: Vec<CaseResult>,
}

impl ConformanceReport {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, ..Self::default() }
    }

    pub fn add_result(&mut self, case_result: CaseResult) -> Result<()> {
        if !self.is_json {
            // The context prevents a broken pipe from being ignored: an incomplete run must not exit with 0.
            case_result.print_result().context("cannot print the report")?;
        }
        self.has_drift |= case_result.verdict == Verdict::Drift;
        self.cases.push(case_result);
        Ok(())
    }

    fn count_verdict(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case_result| case_result.verdict == verdict).count()
    }

    fn print_summary(&self) -> io::Result<()> {
        if self.is_json {
            output::print_json(&self)?;
        } else {
            let verdicts = [Verdict::Ok, Verdict::Drift, Verdict::Disputed, Verdict::Inconclusive, Verdict::Skipped];
            let counts = verdicts.map(|verdict| format!("{} {verdict}", self.count_verdict(verdict)));
            output::print_line(&format!("\n{}; {} turns spent", counts.join(", "), self.spent_turns))?;
            let mut drifted_rules: Vec<_> = self
                .cases
                .iter()
                .filter(|case_result| case_result.verdict == Verdict::Drift)
                .map(|case_result| case_result.rule)
                .collect();
            drifted_rules.dedup();
            if self.has_drift {
                output::print_line(&format!("Drift in {}.", drifted_rules.join(", ")))?;
            }
        }
        Ok(())
    }

    /// Prints the summary. A run with an inconclusive case and no drift is an error, not a success.
    pub fn finish_run(self) -> Result<Outcome> {
        cli::ignore_broken_pipe(self.print_summary())?;
        if let Some(reason) = self.stop_reason {
            output::print_diagnostic(&format!("Stopped: {reason}.\n"));
        }
        Ok(match (self.has_drift, self.count_verdict(Verdict::Inconclusive)) {
            (true, _) => Outcome::CheckFailed,
            (false, 0) => Outcome::Success,
            (false, _) => Outcome::Error,
        })
    }
}
