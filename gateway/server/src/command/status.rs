//! `devin-2api status`: reports the state of the running gateway.

use std::path::PathBuf;
use std::time::Duration;

use cli::Outcome;
use launch::{GatewayInstance, InstanceState};
use serde_json::Value;

use super::options::{GlobalOptions, OutputFormat};

pub async fn run_status(options: &GlobalOptions, format: &OutputFormat) -> anyhow::Result<Outcome> {
    let state_dirs = options.list_state_directories()?;
    let list_instances = |state| {
        let list_directory = |state_dir| {
            GatewayInstance::list_by_state(state_dir, state).into_iter().map(move |instance| (instance, state_dir))
        };
        let mut instances: Vec<_> = state_dirs.iter().map(PathBuf::as_path).flat_map(list_directory).collect();
        instances.retain(|(instance, _)| options.listen.is_none_or(|address| address == instance.address));
        instances
    };
    let instances = list_instances(InstanceState::Listening);
    let draining_pids: Vec<_> =
        list_instances(InstanceState::Draining).iter().map(|(instance, _)| instance.pid).collect();
    let format_draining_line = |pid| {
        format!("the gateway with pid {pid} is stopping: it finishes its active requests and accepts no others\n")
    };
    let draining_text: String = draining_pids.iter().map(format_draining_line).collect();
    let Some(((instance, state_dir), other_instances)) = instances.split_first() else {
        let render_text = || match draining_text.is_empty() {
            true => format!("no gateway is running on {}; `devin-2api` starts one", state_dirs[0].display()),
            false => draining_text,
        };
        format.print_report(&serde_json::json!({ "running": false, "draining": draining_pids }), render_text)?;
        return Ok(Outcome::CheckFailed);
    };
    eprint!("{draining_text}");
    for (other_instance, _) in other_instances {
        eprintln!("another gateway is running; see it with --listen {}", other_instance.address);
    }
    let secret = store::load_or_create_panel_secret(state_dir)?;
    let mut status = instance.get_json("/admin/status", &secret).await?;
    // `status` already reports an unreadable database.
    let failures = instance.get_json("/admin/requests?outcome=failed&limit=1", &secret).await.unwrap_or_default();
    if let Some(fields) = status.as_object_mut() {
        let panel_url = launch::format_local_url(instance.panel_address.unwrap_or(instance.address));
        fields.insert("running".into(), true.into());
        fields.insert("draining".into(), draining_pids.into());
        fields.insert("pid".into(), instance.pid.into());
        fields.insert("last_failure".into(), failures["requests"][0].clone());
        fields.insert("panel".into(), panel::build_login_link(&panel_url, &secret).into());
    }
    format.print_report(&status, || format_status(&status))?;
    Ok(Outcome::Success)
}

fn format_status(status: &Value) -> String {
    let get_field = |pointer: &str| status.pointer(pointer).map(format_value).unwrap_or_default();
    let uptime = humantime::format_duration(Duration::from_secs(status["uptime_seconds"].as_u64().unwrap_or(0)));
    let (ok_count, failed_count, cancelled_count) =
        (get_field("/last_24h/ok"), get_field("/last_24h/failed"), get_field("/last_24h/cancelled"));
    let mut lines = vec![
        (
            "gateway",
            format!("{}, version {}, pid {}, up {uptime}", get_field("/url"), get_field("/version"), get_field("/pid")),
        ),
        ("config", get_field("/config_file")),
        ("upstream", get_field("/upstream")),
    ];
    lines.extend(iter_array(&status["accounts"]).map(|account| ("account", format_account(account))));
    lines.extend([
        (
            "requests",
            format!(
                "{} active; in 24 h {ok_count} ok, {failed_count} failed, {cancelled_count} cancelled",
                get_field("/live")
            ),
        ),
        ("failure", format_failure(&status["last_failure"]).unwrap_or_default()),
        ("recording", if status["debug"] == true { "on" } else { "off" }.to_owned()),
        ("database", get_field("/database_error")),
        ("panel", get_field("/panel")),
    ]);
    lines.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name:10} {value}\n")).collect()
}

fn format_failure(row: &Value) -> Option<String> {
    let [id, stage, error] = ["id", "stage", "error"].map(|key| row[key].as_str());
    Some(format!("the latest is {}, at {}: {}", id?, stage?, error?.replace('\n', " ")))
}

fn format_account(account: &Value) -> String {
    let mut parts = vec![format!("{} ({})", format_value(&account["name"]), format_value(&account["source"]))];
    for window in ["daily", "weekly"] {
        let percent = account["quota"][format!("{window}_remaining_percent")].as_u64();
        parts.extend(percent.map(|percent| format!("{percent}% of the {window} quota left")));
    }
    for (key, prefix, suffix) in [("acu", "", " ACU"), ("dollars", "$", "")] {
        let [consumed, limit] = ["consumed", "limit"].map(|field| account["quota"][key][field].as_f64());
        let limit_text = limit.map(|limit| format!(" of {prefix}{limit:.2}")).unwrap_or_default();
        parts.extend(consumed.map(|consumed| format!("{prefix}{consumed:.2}{limit_text}{suffix} used")));
    }
    for cooldown in iter_array(&account["cooldowns"]) {
        let end_time = cooldown["until"].as_i64().and_then(|second| jiff::Timestamp::from_second(second).ok());
        parts.extend(
            end_time.map(|end_time| format!("waiting until {end_time} ({})", format_value(&cooldown["scope"]))),
        );
    }
    parts.join(", ")
}

fn iter_array(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}
