//! Logs, traces and metrics for all three binaries.
//!
//! Export is over OTLP, set by the standard `OTEL_*` variables. Without an endpoint nothing is exported, and
//! [`Span`] and the metric functions do next to nothing.

mod export;
mod logs;
mod signals;
mod transport;

pub use export::Telemetry;
pub use signals::{Span, count, gauge, seconds, trace_parent};

/// Resolves at SIGINT or SIGTERM. A process that waits for this gets to flush its telemetry before it ends.
pub async fn interruption() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! {
            _ = terminate.recv() => {},
            _ = tokio::signal::ctrl_c() => {},
        };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
