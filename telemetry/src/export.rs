//! Starts and stops the exporters.

use std::time::Duration;

use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{ExporterBuildError, MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;

/// The most that a collector which does not answer can add to a process's exit.
const FLUSH_TIME: Duration = Duration::from_millis(500);

/// Flushes what is left when it is dropped.
#[derive(Default)]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}")).ok().filter(|value| !value.is_empty())
}

/// Whether `signal` goes over gRPC rather than HTTP, if it is exported at all.
fn uses_grpc(signal: &str) -> Option<bool> {
    let setting = |name: &str| {
        variable(&format!("EXPORTER_OTLP_{signal}_{name}")).or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
    };
    let is_off = variable("SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
        || variable(&format!("{signal}_EXPORTER")).is_some_and(|exporter| exporter == "none");
    setting("ENDPOINT").filter(|_| !is_off).map(|_| setting("PROTOCOL").is_none_or(|protocol| protocol == "grpc"))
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

    fn export(&mut self, service: &'static str) -> Result<(), ExporterBuildError> {
        let resource = || {
            let host = std::env::var("HOSTNAME").unwrap_or_default();
            let instance = KeyValue::new("service.instance.id", format!("{host}/{}", std::process::id()));
            let builder = Resource::builder()
                .with_attributes([instance, KeyValue::new("service.version", env!("CARGO_PKG_VERSION"))]);
            if variable("SERVICE_NAME").is_some() {
                builder.build()
            } else {
                builder.with_service_name(service).build()
            }
        };
        if let Some(grpc) = uses_grpc("TRACES") {
            let exporter = if grpc {
                SpanExporter::builder().with_tonic().build()
            } else {
                SpanExporter::builder().with_http().build()
            };
            let provider =
                SdkTracerProvider::builder().with_resource(resource()).with_batch_exporter(exporter?).build();
            global::set_tracer_provider(self.traces.insert(provider).clone());
        }
        if let Some(grpc) = uses_grpc("METRICS") {
            let exporter = if grpc {
                MetricExporter::builder().with_tonic().build()
            } else {
                MetricExporter::builder().with_http().build()
            };
            let provider =
                SdkMeterProvider::builder().with_resource(resource()).with_periodic_exporter(exporter?).build();
            global::set_meter_provider(self.metrics.insert(provider).clone());
        }
        Ok(())
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let (traces, metrics) = (self.traces.take(), self.metrics.take());
        if traces.is_some() || metrics.is_some() {
            let (done, flushed) = std::sync::mpsc::channel();
            std::thread::spawn(move || {
                done.send((traces.map(|traces| traces.shutdown()), metrics.map(|metrics| metrics.shutdown())))
            });
            flushed.recv_timeout(FLUSH_TIME).ok();
        }
    }
}
