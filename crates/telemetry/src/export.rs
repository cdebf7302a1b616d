//! Starts and stops the exporters.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::transport::{ExportError, Protocol, variable};

/// The most that a collector which does not answer can add to a process's exit.
const FLUSH_TIME: Duration = Duration::from_secs(3);

/// A report has some hundred figures in each space, and the SDK's own limit is 2,000 series.
const MOST_EVALUATION_SERIES: usize = 100_000;

/// Flushes what is left when it is dropped.
#[derive(Default)]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

/// The user's `OTEL_SERVICE_NAME` wins over their `OTEL_RESOURCE_ATTRIBUTES`, and both over our own.
fn resource(service: &'static str) -> Resource {
    let host = std::env::var("HOSTNAME").unwrap_or_default();
    let instance = KeyValue::new("service.instance.id", format!("{host}/{}", std::process::id()));
    Resource::builder_empty()
        .with_service_name(service)
        .with_attributes([instance, KeyValue::new("service.version", env!("CARGO_PKG_VERSION"))])
        .with_detectors(&[Box::new(TelemetryResourceDetector), Box::new(EnvResourceDetector::new())])
        .with_attributes(variable("SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

fn roomy_evaluations(instrument: &Instrument) -> Option<Stream> {
    let stream = Stream::builder().with_cardinality_limit(MOST_EVALUATION_SERIES);
    stream.build().ok().filter(|_| instrument.name() == "unskew.evaluation")
}

impl Telemetry {
    /// Call it outside any task. The runtime must outlive the result.
    pub fn start(service: &'static str, runtime: &tokio::runtime::Handle) -> Self {
        let _runtime = runtime.enter();
        crate::logs::init();
        let mut telemetry = Self::default();
        if let Err(error) = telemetry.export(service) {
            tracing::warn!(%error, "telemetry is not exported");
        }
        telemetry
    }

    fn export(&mut self, service: &'static str) -> Result<(), ExportError> {
        if let Some(transport) = Protocol::of("TRACES")? {
            let exporter = match transport {
                Protocol::Grpc(None) => SpanExporter::builder().with_tonic().build(),
                Protocol::Grpc(Some(tls)) => SpanExporter::builder().with_tonic().with_tls_config(*tls).build(),
                Protocol::Http(client) => SpanExporter::builder().with_http().with_http_client(client).build(),
            };
            let provider = SdkTracerProvider::builder().with_resource(resource(service)).with_batch_exporter(exporter?);
            global::set_tracer_provider(self.traces.insert(provider.build()).clone());
        }
        if let Some(transport) = Protocol::of("METRICS")? {
            let exporter = match transport {
                Protocol::Grpc(None) => MetricExporter::builder().with_tonic().build(),
                Protocol::Grpc(Some(tls)) => MetricExporter::builder().with_tonic().with_tls_config(*tls).build(),
                Protocol::Http(client) => MetricExporter::builder().with_http().with_http_client(client).build(),
            };
            let provider = SdkMeterProvider::builder().with_resource(resource(service)).with_view(roomy_evaluations);
            global::set_meter_provider(self.metrics.insert(provider.with_periodic_exporter(exporter?).build()).clone());
        }
        Ok(())
    }
}

/// Flushes one signal on a thread of its own, so that it does not wait for the other.
fn start_flush(shutdown: impl FnOnce() -> OTelSdkResult + Send + 'static) -> Receiver<OTelSdkResult> {
    let (done, outcome) = std::sync::mpsc::channel();
    std::thread::spawn(move || done.send(shutdown()));
    outcome
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let deadline = Instant::now() + FLUSH_TIME;
        let traces = self.traces.take().map(|traces| ("traces", start_flush(move || traces.shutdown())));
        let metrics = self.metrics.take().map(|metrics| ("metrics", start_flush(move || metrics.shutdown())));
        for (signal, outcome) in traces.into_iter().chain(metrics) {
            match outcome.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::warn!(signal, %error, "the last export failed"),
                Err(_) => tracing::warn!(signal, limit = ?FLUSH_TIME, "the last export timed out, and may be lost"),
            }
        }
    }
}
