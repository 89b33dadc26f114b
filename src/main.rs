fn main() -> std::process::ExitCode {
    infracluster_controller::cli::main()
}
