//! `probe conform`: tests an upstream against the documented rules and reports drift.

mod case;
mod cases;
mod expectation;
mod model_requirement;
mod plan;
mod report;
mod runner;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cli::Outcome;

use self::expectation::Verdict;
use self::plan::{plan_cases, select_cases};
use self::report::{CaseResult, ConformanceReport};
use self::runner::CaseRunner;
use crate::upstream::UpstreamClient;
use crate::{catalog, output};

#[derive(clap::Args)]
pub struct ConformArgs {
    /// The delay between requests; a shorter delay risks a rate limit
    #[arg(long, default_value = "5s", value_parser = humantime::parse_duration, value_name = "DURATION")]
    interval: Duration,
    /// The model for every case whose requirements it meets [default: the cheapest SWE-2]
    #[arg(long, short)]
    model: Option<String>,
    /// Test only these rules, such as R13,R43,signature
    #[arg(long = "only", value_delimiter = ',', value_name = "RULES")]
    rules: Vec<String>,
    /// Also test R49, R50, R59 and R61, which upload up to 12 MB each
    #[arg(long = "large")]
    include_large: bool,
    /// Fetch the catalog and list the cases without running them
    #[arg(long)]
    dry_run: bool,
}

pub async fn run_command(args: ConformArgs, upstream: &UpstreamClient) -> Result<Outcome> {
    let cases = select_cases(&args.rules)?;
    let catalog = catalog::fetch_models(upstream).await.context("cannot read the catalog")?;
    let mut report = ConformanceReport::new(upstream.options.is_json);
    if catalog.is_empty() {
        report.add_result(CaseResult::new(
            &cases::list_all_cases()[0],
            None,
            Verdict::Drift,
            catalog::EMPTY_CATALOG_MESSAGE.into(),
        ))?;
        return report.finish_run();
    }
    if let Some(uid) = &args.model {
        ensure!(
            catalog.iter().any(|model| model.uid == *uid && model.can_chat()),
            "--model {uid} is not a chat model in this account's catalog"
        );
    }
    let plan = plan_cases(cases, &catalog, args.model.as_deref(), args.include_large);
    report.planned_turns = plan
        .iter()
        .filter(|planned_case| planned_case.model.is_ok())
        .map(|planned_case| planned_case.case.max_attempts)
        .sum();
    output::print_diagnostic(&format!(
        "{} at most {} turns at {} as {} {}, {} apart.\n",
        if args.dry_run { "A run would spend" } else { "Spending" },
        report.planned_turns,
        upstream.get_credential().await?.base_url(),
        upstream.identity.name,
        upstream.identity.version,
        humantime::format_duration(args.interval),
    ));
    let mut runner = CaseRunner::new(upstream, args.interval, args.dry_run, report);
    for planned_case in &plan {
        runner.run_case(planned_case).await?;
        if runner.report.stop_reason.is_some() {
            return runner.report.finish_run();
        }
    }
    if args.rules.is_empty() {
        for (rule, reason) in cases::UNTESTED_RULES {
            runner.report.add_result(CaseResult::from_untested_rule(rule, reason))?;
        }
    }
    runner.report.finish_run()
}
