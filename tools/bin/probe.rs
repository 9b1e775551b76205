fn main() -> std::process::ExitCode {
    cli::run_main(probe::command::run_command)
}
