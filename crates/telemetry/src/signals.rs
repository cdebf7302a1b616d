//! What the rest of the code calls.

use std::collections::HashMap;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Status, TraceContextExt, Tracer};
use opentelemetry::{Context, ContextGuard, KeyValue, Value, global};
use opentelemetry_sdk::propagation::TraceContextPropagator;

const SCOPE: &str = "unskew";
const HEADER: &str = "traceparent";
const SECONDS_BUCKETS: [f64; 12] = [0.001, 0.005, 0.02, 0.05, 0.1, 0.5, 2.0, 10.0, 60.0, 300.0, 1800.0, 7200.0];

/// The current span of this thread, until it is dropped.
pub struct Span {
    context: Context,
    _current: ContextGuard,
}

impl Span {
    /// A child of this thread's current span.
    pub fn enter(name: &str) -> Self {
        Self::within(&Context::current(), name)
    }

    /// A child of a span in another thread or process, given as a W3C `traceparent`.
    pub fn enter_under(parent: Option<&str>, name: &str) -> Self {
        let carrier: HashMap<String, String> =
            parent.map(|parent| (HEADER.to_owned(), parent.to_owned())).into_iter().collect();
        Self::within(&TraceContextPropagator::new().extract(&carrier), name)
    }

    fn within(parent: &Context, name: &str) -> Self {
        let context = parent.with_span(global::tracer(SCOPE).start_with_context(name.to_owned(), parent));
        Self { _current: context.clone().attach(), context }
    }

    pub fn with(self, key: &'static str, value: impl Into<Value>) -> Self {
        self.context.span().set_attribute(KeyValue::new(key, value));
        self
    }

    /// Ends the span, as failed if `outcome` is an error.
    pub fn end<T, E: ToString>(self, outcome: Result<T, E>) -> Result<T, E> {
        if let Err(error) = &outcome {
            self.context.span().set_status(Status::error(error.to_string()));
        }
        outcome
    }
}

/// This thread's current span as a W3C `traceparent`, if it is traced.
pub fn trace_parent() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject(&mut carrier);
    carrier.remove(HEADER)
}

fn attributes(labels: &[(&'static str, &str)]) -> Vec<KeyValue> {
    labels.iter().map(|&(key, value)| KeyValue::new(key, value.to_owned())).collect()
}

/// Adds to a counter.
pub fn count(name: &'static str, amount: u64, labels: &[(&'static str, &str)]) {
    global::meter(SCOPE).u64_counter(name).build().add(amount, &attributes(labels));
}

/// Sets a gauge.
pub fn gauge(name: &'static str, value: f64, labels: &[(&'static str, &str)]) {
    global::meter(SCOPE).f64_gauge(name).build().record(value, &attributes(labels));
}

/// Records a duration in a histogram.
pub fn seconds(name: &'static str, duration: std::time::Duration, labels: &[(&'static str, &str)]) {
    let meter = global::meter(SCOPE);
    let histogram = meter.f64_histogram(name).with_unit("s").with_boundaries(SECONDS_BUCKETS.to_vec()).build();
    histogram.record(duration.as_secs_f64(), &attributes(labels));
}
