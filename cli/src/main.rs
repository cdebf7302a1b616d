//! The `unskew` command.

// Shards are large and short-lived, and the system's allocator would fault each one's pages in afresh.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    unskew_cli::main(std::env::args_os()).into()
}
