//! `probe websearch`: prints the results of a web search through Devin.

use anyhow::Result;
use devin_proto::api;
use serde_json::json;

use crate::output::{self, sanitize_line};
use crate::upstream::UpstreamClient;

#[derive(clap::Args)]
pub struct WebsearchArgs {
    /// The search query
    #[arg(required = true)]
    query: Vec<String>,
    /// The maximum number of results
    #[arg(long, default_value_t = 5)]
    limit: u32,
    /// Search only this domain
    #[arg(long)]
    domain: Option<String>,
}

pub async fn run_command(args: WebsearchArgs, upstream: &UpstreamClient) -> Result<()> {
    let request = api::GetWebSearchResultsRequest {
        metadata: upstream.build_metadata().await?,
        query: args.query.join(" "),
        limit: args.limit,
        domain: args.domain.unwrap_or_default(),
        ..Default::default()
    };
    let response: api::GetWebSearchResultsResponse = upstream.call_unary(api::GET_WEB_SEARCH_RESULTS, &request).await?;
    if upstream.options.is_json {
        let results = response
            .results
            .iter()
            .map(|result| json!({"title": result.title, "url": result.url, "summary": result.summary}));
        return Ok(output::print_json(&json!({"summary": response.summary, "results": results.collect::<Vec<_>>()}))?);
    }
    output::print_line(if response.summary.is_empty() && response.results.is_empty() {
        "No results."
    } else {
        &response.summary
    })?;
    for result in &response.results {
        let [title, url, summary] = [&result.title, &result.url, &result.summary].map(|text| sanitize_line(text));
        output::print_line(&format!("\n{title}\n  {url}\n  {summary}"))?;
    }
    Ok(())
}
