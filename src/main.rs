fn main() -> std::process::ExitCode {
    idhash::main()
}
