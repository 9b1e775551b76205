fn main() -> std::process::ExitCode {
    account::register_token_prefixes();
    cli::run_main(server::command::run_command)
}
