//! Logs, traces and metrics for all three binaries.
//!
//! Export is over OTLP, set by the standard `OTEL_*` variables. Without an endpoint nothing is exported, and
//! [`Span`] and the metric functions do next to nothing.

mod export;
mod interruption;
mod logs;
mod signals;
mod transport;

pub use export::Telemetry;
pub use interruption::interruption;
pub use signals::{Span, count, gauge, seconds, trace_parent};
