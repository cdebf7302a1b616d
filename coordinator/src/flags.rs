//! The coordinator's flags.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use unskew_engine::EngineTls;
use unskew_store::Location;

/// Accepts unskew jobs over gRPC, and runs their passes on workers.
#[derive(Debug, Parser)]
#[command(name = "unskew-coordinator", version)]
pub struct Flags {
    /// Where jobs and scratch are kept: a folder or bucket URL that every worker can reach
    #[arg(long, value_name = "URL", value_parser = Location::parse)]
    pub state: Location,
    /// A folder or URL under which jobs may read and write, such as s3://bucket/team or hf://OWNER. Repeat it
    #[arg(long, value_name = "URL", value_parser = Location::parse, required = true, num_args = 1..)]
    pub allow: Vec<Location>,
    /// Where clients reach the Jobs service
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50051")]
    pub listen: SocketAddr,
    /// Where workers join
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50050")]
    pub engine_listen: SocketAddr,
    /// Also serve gRPC health checks here, without TLS
    #[arg(long, value_name = "ADDR")]
    pub health_listen: Option<SocketAddr>,
    /// Jobs that run at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub max_running: NonZeroUsize,
    /// Jobs that may wait. More are refused
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub max_queued: usize,
    /// How long a job that has ended is remembered, with its report and its request id
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = humantime::parse_duration)]
    pub keep: Duration,
    /// How long a worker may be silent before its tasks go to others; 7s at least
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = worker_timeout)]
    pub worker_timeout: Duration,
    /// The certificate of --listen
    #[arg(long, value_name = "FILE", requires = "tls_key", help_heading = "Access")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = "Access")]
    pub tls_key: Option<PathBuf>,
    /// The bearer tokens that clients may present, one on each line
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    pub token_file: Option<PathBuf>,
    /// Allow listening beyond loopback without TLS and tokens
    #[arg(long, help_heading = "Access")]
    pub insecure: bool,
    #[command(flatten)]
    pub engine_tls: EngineTls,
}

fn worker_timeout(text: &str) -> Result<Duration, String> {
    // A worker with every slot busy polls only every five seconds.
    let timeout = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if timeout >= Duration::from_secs(7) {
        Ok(timeout)
    } else {
        Err("a busy worker would be taken for dead; give 7s or more".to_owned())
    }
}
