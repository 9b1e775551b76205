/// The package of Devin's chat API, whose names the flat file preserves by default.
const ROOT_PACKAGE: &str = "exa.api_server_pb";

fn main() -> std::process::ExitCode {
    cli::run_main_with(
        |command| command.mut_arg("root_package", |argument| argument.default_value(ROOT_PACKAGE)),
        extract::command::run_command,
    )
}
