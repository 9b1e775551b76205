use census::Defaults;
use census::command::run_command;

const DEFAULTS: Defaults = Defaults {
    schema: cfg_select! {
        feature = "bindings" => Some(devin_proto::DESCRIPTORS),
        _ => None,
    },
    recording_hint: "`probe --record` and the gateway's debug.enabled write them",
};

const ABOUT: &str = "Compares protobuf schemas, and recorded Connect traffic with a schema (by default, Devin's)";

fn main() -> std::process::ExitCode {
    cli::run_main_with(|command| command.about(ABOUT), |args| run_command(args, &DEFAULTS))
}
