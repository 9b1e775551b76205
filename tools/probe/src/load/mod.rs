//! `probe load`: sends concurrent requests and validates every response.

mod api_kind;
mod body;
mod check;
mod conversation;
mod driver;
mod report;

use std::io::Write;
use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use cli::Outcome;
use rpc::BaseUrl;
use secrecy::SecretString;

use self::api_kind::ApiKind;
use self::body::BodyArgs;
use self::driver::{ExpectedAnswer, LoadDriver};
use self::report::Workload;
use crate::arguments::parse_headers;
use crate::options::CommonOptions;
use crate::output;

#[derive(clap::Args)]
pub struct LoadArgs {
    /// A base URL or a full endpoint URL. There is no default, and no stored credential is ever used
    url: Option<BaseUrl>,
    /// The API [default: inferred from the URL path, else chat]
    #[arg(long = "surface", short = 's', value_name = "SURFACE")]
    api_kind: Option<ApiKind>,
    /// The number of concurrent requests
    #[arg(long, short, default_value = "8", value_name = "N")]
    concurrency: NonZeroUsize,
    /// The total number of requests
    #[arg(long = "requests", short = 'n', default_value = "100", value_name = "N")]
    request_count: NonZeroUsize,
    /// Request non-streaming responses
    #[arg(long)]
    no_stream: bool,
    /// The gateway's key, sent as a bearer token
    #[arg(long, value_name = "KEY")]
    api_key: Option<SecretString>,
    /// A request header, as 'Name: value'; repeatable
    #[arg(long = "header", short = 'H', value_name = "HEADER")]
    headers: Vec<String>,
    #[command(flatten)]
    body: BodyArgs,
    #[command(flatten)]
    expected_answer: ExpectedAnswer,
}

pub async fn run_command(args: LoadArgs, options: &CommonOptions) -> Result<Outcome> {
    ensure!(options.record_directory.is_none(), "load does not support --record");
    let base_url =
        args.url.as_ref().or(options.base_url.as_ref()).context("load requires a URL argument or --base-url")?;
    let (api_kind, url) = ApiKind::resolve_endpoint(base_url.as_str().parse()?, args.api_kind);
    let is_streaming = !args.no_stream;
    let (mut headers, body) = match api_kind {
        ApiKind::Connect if !is_streaming => {
            bail!("--no-stream is invalid for --surface connect, because GetChatMessage always streams")
        }
        ApiKind::Connect => args.body.build_connect_request(base_url, options.token.as_ref())?,
        _ => args.body.build_json_request(api_kind, is_streaming, args.api_key.as_ref())?,
    };
    headers.extend(parse_headers(&args.headers)?);
    if args.body.print_body {
        std::io::stdout().write_all(&body)?;
        return Ok(Outcome::Success);
    }
    let (request_count, concurrency) = (args.request_count.get(), args.concurrency.min(args.request_count).get());
    let workload = Workload { api_kind, is_streaming, request_count, concurrency, request_bytes: body.len() };
    let driver = LoadDriver {
        client: build_http_client(options)?,
        url,
        headers,
        body: body.into(),
        workload,
        expected_answer: args.expected_answer,
        timeout: options.timeout,
    };
    // The usual soft limit of 1,024 file descriptors is too low. If raising it fails, request errors report that.
    let _ = rlimit::increase_nofile_limit(1 << 16);
    let report = driver.run_workload().await;
    if options.is_json { output::print_json(&report) } else { output::print_text(&report.to_string()) }?;
    Ok(if report.failure_count == 0 { Outcome::Success } else { Outcome::CheckFailed })
}

/// Uses only an explicit `--proxy`, because a proxy from the environment would distort the measurement.
fn build_http_client(options: &CommonOptions) -> Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    if let Some(proxy) = &options.proxy {
        builder = builder.proxy(reqwest::Proxy::all(proxy).map_err(|_| rpc::SetupError::Proxy)?);
    }
    Ok(if options.http2 { builder.http2_prior_knowledge() } else { builder.http1_only() }.build()?)
}
