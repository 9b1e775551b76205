//! Runs a client, or explains what running it would do.

use std::convert::Infallible;

use crate::client::{Client, Launch};
use crate::endpoint::{GatewayEndpoint, extract_authority};
use crate::ensure::GatewayRequirements;
use crate::environment::get_environment_variable;
use crate::error::Error;
use crate::gateway_query::{ClientRoute, build_endpoint, query_gateway};
use crate::plan::{LaunchPlan, print_warning};
use crate::{claude, codex, files, instance};

/// Finds or starts the gateway, then replaces this process with the client.
pub async fn run_client(
    launch: &Launch,
    requirements: &GatewayRequirements,
    route: &ClientRoute,
) -> Result<Infallible, Error> {
    let instance = requirements.ensure_gateway().await?;
    let plan = build_plan(launch, &query_gateway(launch, route, &instance).await?)?;
    plan.warnings.iter().for_each(|warning| print_warning(warning));
    // The console sends Ctrl-C to the client too, and this process must outlive the client.
    #[cfg(windows)]
    let _ctrl_c_handler = tokio::signal::windows::ctrl_c()?;
    plan.execute_client()
}

/// Returns the redacted shell command that [`run_client`] would run. Starts no gateway and writes no client file.
pub async fn explain_launch(
    launch: &Launch,
    requirements: &GatewayRequirements,
    route: &ClientRoute,
) -> Result<String, Error> {
    let (action, gateway) = match requirements.find_running_gateway() {
        Some(instance) if instance.is_older_build() => {
            ("replaces, if it is idle, the older gateway", query_gateway(launch, route, &instance).await?)
        }
        Some(instance) => ("uses the gateway", query_gateway(launch, route, &instance).await?),
        None => {
            let url = instance::format_local_url(requirements.choose_address());
            ("starts a gateway", build_endpoint(route, route.configured_provider_url.as_deref(), url, String::new()))
        }
    };
    let plan = build_plan(launch, &gateway)?;
    let warnings: String = plan.warnings.iter().map(|warning| format!("# {warning}\n")).collect();
    let text = format!("# {action} at {}\n{warnings}{plan}", gateway.url);
    Ok(redact::redact_text(&text).to_string())
}

fn build_plan(launch: &Launch, gateway: &GatewayEndpoint) -> Result<LaunchPlan, Error> {
    let mut plan = LaunchPlan::new(launch.program.clone(), files::get_launch_directory(&launch.state_dir));
    match launch.client {
        Client::Claude => claude::configure_client(launch, gateway, &mut plan)?,
        Client::Codex => codex::configure_client(launch, gateway, &mut plan)?,
    }
    exclude_from_proxy(gateway, &mut plan);
    Ok(plan)
}

/// The clients send even loopback traffic to a proxy, which would get the keys and could not reach the gateway.
fn exclude_from_proxy(gateway: &GatewayEndpoint, plan: &mut LaunchPlan) {
    let get_in_either_case =
        |name: &str| get_environment_variable(name).or_else(|| get_environment_variable(&name.to_ascii_uppercase()));
    let excluded_hosts = get_in_either_case("no_proxy");
    let is_proxied =
        ["http_proxy", "https_proxy", "all_proxy"].into_iter().any(|name| get_in_either_case(name).is_some());
    if is_proxied && excluded_hosts.as_deref() != Some("*") {
        let host =
            extract_authority(&gateway.url).rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
        let hosts = excluded_hosts.map_or_else(|| host.to_owned(), |excluded_hosts| format!("{excluded_hosts},{host}"));
        plan.set_variable("no_proxy", &hosts);
        plan.set_variable("NO_PROXY", &hosts);
    }
}
