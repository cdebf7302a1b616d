//! Traces, metrics and logs, as a collector gets them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status};

use crate::data::with_words;
use crate::guards::certificates;
use crate::harness::Folder;
use crate::servers::{Coordinator, eventually};

#[derive(Clone, Default)]
struct Collector {
    /// Each span, with the process that it came from.
    spans: Arc<Mutex<Vec<(String, Span)>>>,
    metrics: Arc<Mutex<BTreeSet<String>>>,
    /// How long each request takes. A client that hangs up before then has lost what it sent.
    delay: Duration,
    /// Whether it never answers a request with spans.
    hangs_on_traces: bool,
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        tokio::time::sleep(self.delay).await;
        if self.hangs_on_traces {
            std::future::pending::<()>().await;
        }
        for batch in request.into_inner().resource_spans {
            let attributes = batch.resource.unwrap().attributes;
            let named = |key| attributes.iter().find(|attribute| attribute.key == key);
            let process = format!("{:?} {:?}", named("service.name"), named("service.instance.id"));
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
        tokio::time::sleep(self.delay).await;
        let scopes = request.into_inner().resource_metrics.into_iter().flat_map(|batch| batch.scope_metrics);
        self.metrics.lock().unwrap().extend(scopes.flat_map(|scope| scope.metrics).map(|metric| metric.name));
        Ok(Response::new(Default::default()))
    }
}

impl Collector {
    /// Returns its address. Call it inside a runtime.
    fn serve_grpc(&self, mut server: Server) -> String {
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let address = incoming.local_addr().unwrap().to_string();
        let traces = server.add_service(TraceServiceServer::new(self.clone()));
        tokio::spawn(traces.add_service(MetricsServiceServer::new(self.clone())).serve_with_incoming(incoming));
        address
    }

    async fn answer_http(&self, mut stream: BufReader<impl Read + Write>) -> Option<()> {
        let head: Vec<String> =
            (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut body = vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
        stream.read_exact(&mut body).ok()?;
        if head[0].contains("/v1/traces") {
            TraceService::export(self, Request::new(Message::decode(&body[..]).unwrap())).await.ok()?;
        } else {
            MetricsService::export(self, Request::new(Message::decode(&body[..]).unwrap())).await.ok()?;
        }
        stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").ok()
    }

    fn serve_https(&self, certificate: &[u8], key: &[u8]) -> String {
        let chain = vec![CertificateDer::from_pem_slice(certificate).unwrap()];
        #[allow(deprecated, reason = "it is the provider that the product's clients are built with")]
        let provider = rustls::crypto::ring::default_provider();
        let config = rustls::ServerConfig::builder_with_provider(provider.into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = Arc::new(config.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key).unwrap()).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let collector = self.clone();
        let runtime = tokio::runtime::Handle::current();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let stream = rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), socket);
                runtime.block_on(collector.answer_http(BufReader::new(stream)));
            }
        });
        address
    }
}

#[test]
fn traces_and_metrics_go_over_tls_on_both_protocols_and_only_to_a_trusted_collector() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _inside = runtime.enter();
    for protocol in ["grpc", "http/protobuf"] {
        let mut folder = with_words();
        let collector = Collector::default();
        certificates(&folder, "ours");
        certificates(&folder, "theirs");
        let [certificate, key] = ["ours/cert.pem", "ours/key.pem"].map(|name| folder.read(name));
        let address = if protocol == "grpc" {
            let tls = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key));
            collector.serve_grpc(Server::builder().tls_config(tls).unwrap())
        } else {
            collector.serve_https(&certificate, &key)
        };
        folder.set("OTEL_EXPORTER_OTLP_ENDPOINT", format!("https://{address}"));
        folder.set("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        folder.set("OTEL_RESOURCE_ATTRIBUTES", "service.name=nightly");
        let run = |folder: &Folder| folder.ok("debias words.txt --out out --metrics change --overwrite");
        let received = || (collector.spans.lock().unwrap().clone(), collector.metrics.lock().unwrap().clone());

        folder.set("OTEL_EXPORTER_OTLP_CERTIFICATE", "theirs/ca.pem");
        run(&folder);
        assert_eq!(received(), Default::default(), "{protocol}");

        folder.set("OTEL_EXPORTER_OTLP_CERTIFICATE", "ours/ca.pem");
        // A process waits only briefly for its last export, so a busy machine may need another run.
        eventually(protocol, || {
            run(&folder);
            let (spans, metrics) = received();
            (spans.first()?.0.contains("nightly") && metrics.contains("unskew.rows")).then_some(())
        });
    }
}

#[test]
fn one_trace_runs_from_the_client_to_each_workers_shards() {
    let (runtime, collector, mut folder) =
        (tokio::runtime::Runtime::new().unwrap(), Collector::default(), with_words());
    let _inside = runtime.enter();
    folder.set("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.serve_grpc(Server::builder())));
    [("OTEL_METRIC_EXPORT_INTERVAL", "200"), ("OTEL_BSP_SCHEDULE_DELAY", "100"), ("UNSKEW_LOG_FORMAT", "json")]
        .iter()
        .for_each(|(name, value)| folder.set(name, value));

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
fn a_collector_that_never_answers_stops_no_job_and_is_logged() {
    let (silent, mut folder) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), with_words());
    folder.set("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", silent.local_addr().unwrap()));
    for protocol in ["grpc", "http/protobuf"] {
        folder.set("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        let log = folder.ok("debias words.txt --out out --metrics none --overwrite").err;
        assert!(!log.contains("not exported"), "{log}");
        for signal in ["traces", "metrics"] {
            assert!(log.lines().any(|line| line.contains("timed out") && line.contains(signal)), "{log}");
        }
    }
}

#[test]
fn a_slow_collector_gets_a_short_runs_metrics_even_if_it_never_takes_the_traces() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _inside = runtime.enter();
    for hangs_on_traces in [false, true] {
        let mut folder = with_words();
        let collector = Collector { delay: Duration::from_millis(600), hangs_on_traces, ..Collector::default() };
        folder.set("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.serve_grpc(Server::builder())));
        // The wait at exit is limited, so a busy machine may need another run.
        eventually("a run whose last export arrives", || {
            collector.spans.lock().unwrap().clear();
            collector.metrics.lock().unwrap().clear();
            folder.ok("inspect words.txt");
            let has_metrics = collector.metrics.lock().unwrap().contains("unskew.rows");
            let has_spans = !collector.spans.lock().unwrap().is_empty();
            (has_metrics && has_spans != hangs_on_traces).then_some(())
        });
    }
}
