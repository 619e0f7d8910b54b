fn main() -> std::process::ExitCode {
    smalt::main()
}
