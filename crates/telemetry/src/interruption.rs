//! The signals that ask a process to stop.

/// Resolves at SIGINT, SIGTERM or SIGHUP. A process that waits for this gets to flush its telemetry before it ends.
pub async fn interruption() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::SignalKind;
        tokio::select! {
            () = arrival(SignalKind::interrupt()) => {},
            () = arrival(SignalKind::terminate()) => {},
            () = arrival(SignalKind::hangup()), if heeds_hangups() => {},
        }
    }
    #[cfg(not(unix))]
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}

#[cfg(unix)]
async fn arrival(kind: tokio::signal::unix::SignalKind) {
    match tokio::signal::unix::signal(kind) {
        Ok(mut signal) => drop(signal.recv().await),
        Err(_) => std::future::pending().await,
    }
}

/// Listening would undo `nohup`. Only Linux says which signals are ignored, so elsewhere SIGHUP is left as it is.
#[cfg(unix)]
fn heeds_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals & 1 == 0)
}
