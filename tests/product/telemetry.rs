//! Traces, metrics and logs, as a collector gets them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::trace::v1::Span;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::data::with_words;
use crate::servers::{Coordinator, eventually};

#[derive(Clone, Default)]
struct Collector {
    /// Each span, with the process that it came from.
    spans: Arc<Mutex<Vec<(String, Span)>>>,
    metrics: Arc<Mutex<BTreeSet<String>>>,
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let process = format!(
                "{:?}",
                batch.resource.unwrap().attributes.iter().find(|attribute| attribute.key == "service.instance.id")
            );
            self.spans.lock().unwrap().extend(
                batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| (process.clone(), span)),
            );
        }
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        let scopes = request.into_inner().resource_metrics.into_iter().flat_map(|batch| batch.scope_metrics);
        self.metrics.lock().unwrap().extend(scopes.flat_map(|scope| scope.metrics).map(|metric| metric.name));
        Ok(Response::new(Default::default()))
    }
}

#[test]
fn one_trace_runs_from_the_client_to_each_workers_shards() {
    let (runtime, collector, mut folder) =
        (tokio::runtime::Runtime::new().unwrap(), Collector::default(), with_words());
    let _inside = runtime.enter();
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    folder.set("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", incoming.local_addr().unwrap()));
    [("OTEL_METRIC_EXPORT_INTERVAL", "200"), ("OTEL_BSP_SCHEDULE_DELAY", "100"), ("UNSKEW_LOG_FORMAT", "json")]
        .iter()
        .for_each(|(name, value)| folder.set(name, value));
    let services = tonic::transport::Server::builder().add_service(TraceServiceServer::new(collector.clone()));
    runtime.spawn(services.add_service(MetricsServiceServer::new(collector.clone())).serve_with_incoming(incoming));
    let coordinator = Coordinator::start(&folder, "");
    let _workers = [coordinator.worker(&folder, ""), coordinator.worker(&folder, "")];
    folder
        .ok(&format!("debias words.txt --out out --shard-rows 300 --metrics change --coordinator {}", coordinator.api));

    let spans = eventually("spans of four processes, each with its parent", || {
        let spans = collector.spans.lock().unwrap().clone();
        let has_parent = |(_, span): &(String, Span)| {
            span.name == "unskew" || spans.iter().any(|(_, other)| other.span_id == span.parent_span_id)
        };
        (spans.iter().map(|(process, _)| process).collect::<BTreeSet<_>>().len() == 4 && spans.iter().all(has_parent))
            .then_some(spans)
    });
    assert!(spans.iter().all(|(_, span)| span.trace_id == spans[0].1.trace_id));
    let by_id: BTreeMap<_, _> = spans.iter().map(|(_, span)| (&span.span_id, span)).collect();
    let shard = by_id.values().copied().find(|span| span.name == "shard scan");
    let chain: Vec<&str> = std::iter::successors(shard, |span| by_id.get(&span.parent_span_id).copied())
        .map(|span| span.name.as_str())
        .collect();
    assert_eq!(chain, ["shard scan", "pass scan", "step read", "job", "unskew"]);

    for name in [
        "jobs.ended",
        "jobs.queued",
        "jobs.running",
        "workers",
        "rows",
        "pass.duration",
        "shard.loads",
        "task.retries",
        "evaluation",
    ] {
        eventually(name, || collector.metrics.lock().unwrap().contains(&format!("unskew.{name}")).then_some(()));
    }
    let trace_id: String = spans[0].1.trace_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let lines: Vec<serde_json::Value> =
        coordinator.process.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "a job ended" && line["trace_id"] == trace_id));
}

#[test]
fn a_collector_that_never_answers_stops_no_job() {
    let (silent, mut folder) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), with_words());
    folder.set("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", silent.local_addr().unwrap()));
    for protocol in ["grpc", "http/protobuf"] {
        folder.set("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        assert!(!folder.ok("debias words.txt --out out --metrics none --overwrite").err.contains("not exported"));
    }
}
