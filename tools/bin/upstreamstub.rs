fn main() -> std::process::ExitCode {
    cli::run_main(|args| stub::command::run_command(args, extract::load_pool))
}
