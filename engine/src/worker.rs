//! A worker, assembled from Ballista's parts: the stock one has no TLS on its ports and no way to drain.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec};
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::executor_process::{ExecutorProcessConfig, structure_executor_metadata};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::metrics::LoggingMetricsCollector;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::SessionConfig;
use tokio::sync::{Notify, Semaphore};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use unskew_store::{Error, Fault, Location, Result, Storage, Store};
use unskew_telemetry::Span;

use crate::operator::{Codec, Entries};
use crate::ticket::{CHECK_IN_PATH, CheckIn, Orders, Payload, Ticket, decode, encode};
use crate::{EngineTls, LARGEST_MESSAGE_BYTES, VERSION, bind};

const CHECK_IN_PERIOD: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// Inside Kubernetes's default grace period of 30 s.
const LONGEST_DRAIN: Duration = Duration::from_secs(25);
/// Results that nobody has fetched or removed by then belong to a coordinator that is gone.
const RESULT_LIFETIME: Duration = Duration::from_secs(1800);

pub struct WorkerSettings {
    /// The coordinator's engine address.
    pub coordinator: String,
    /// Where the coordinator fetches results.
    pub listen: SocketAddr,
    /// The host that it reaches that by. Without one, the address that this worker calls from.
    pub advertise: Option<String>,
    pub tls: EngineTls,
    pub insecure: bool,
    pub slots: usize,
    pub storage: Storage,
}

struct Worker {
    id: String,
    storage: Storage,
    /// The store of each pass that has tasks here, through which they are cancelled, and how many it has.
    passes: Mutex<HashMap<String, (Store, usize)>>,
    is_admitted: AtomicBool,
    task_started: Notify,
}

impl Worker {
    fn passes(&self) -> MutexGuard<'_, HashMap<String, (Store, usize)>> {
        self.passes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn compute(&self, ticket: &[u8], inputs: Entries) -> Result<Entries> {
        let ticket: Ticket = decode(ticket)?;
        let (pass, fresh) = (ticket.pass.to_string(), self.storage.shared(ticket.scratch.clone(), None));
        let store =
            self.passes().entry(pass.clone()).and_modify(|(_, tasks)| *tasks += 1).or_insert((fresh, 1)).0.clone();
        self.task_started.notify_one();
        let outcomes =
            ticket.request.read(&store).and_then(|request| unskew_pipeline::exec::receive(&request)).and_then(|task| {
                let run = |(position, input): (u64, bytes::Bytes)| {
                    let span = Span::enter_under(ticket.trace_parent.as_deref(), &format!("shard {}", task.name()))
                        .with("unskew.shard", position as i64);
                    tracing::debug!(pass = task.name(), shard = position, "computing a shard");
                    let outcome = task.run(&input, &store).and_then(|outcome| encode(&Payload::new(outcome, &store)?));
                    Ok((position, span.end(outcome)?.into()))
                };
                inputs.into_iter().map(run).collect()
            });
        self.passes().retain(|own, (_, tasks)| {
            *tasks -= usize::from(*own == pass);
            *tasks > 0
        });
        outcomes
    }

    /// Reads the coordinator's probe, and writes beside it.
    fn prove(&self, probe: &str) -> Result<Vec<u8>> {
        let probe = Location::parse(probe)?;
        let store = self.storage.shared(probe.split().map_or_else(|| probe.clone(), |(folder, _)| folder), None);
        let proof = store.get(&probe)?.ok_or_else(|| {
            Error::input("there is no such file here").about(&probe).fix("put --state in a bucket or on a shared disk")
        })?;
        store.remove_scratch(&store.put_scratch(&[])?)?;
        Ok(proof.into())
    }

    /// Keeps the worker admitted and its abandoned tasks cancelled, until it has drained or is turned away.
    async fn check_in(self: &Arc<Self>, channel: Channel, stop: impl Future<Output = ()>) -> Result<()> {
        let mut message = CheckIn { version: VERSION.to_owned(), worker: self.id.clone(), ..CheckIn::default() };
        let (mut stop, mut drain_start, mut last_problem) = (std::pin::pin!(stop), None::<Instant>, String::new());
        loop {
            message.passes = self.passes().keys().cloned().collect();
            let orders = call(channel.clone(), message.clone()).await;
            let is_admitted = orders.as_ref().is_ok_and(|orders| orders.probe.is_empty());
            if !self.is_admitted.swap(is_admitted, Ordering::Relaxed) && is_admitted {
                tracing::info!(worker = self.id, "joined the coordinator");
                last_problem.clear();
            }
            let orders = match orders {
                Ok(orders) => orders,
                Err(status) if matches!(status.code(), Code::FailedPrecondition | Code::Unimplemented) => {
                    let reason = if status.code() == Code::Unimplemented {
                        "this is not an engine port; give its --engine-listen"
                    } else {
                        status.message()
                    };
                    return Err(Error::system(format!("the coordinator turned this worker away: {reason}")));
                }
                Err(status) => {
                    let cause =
                        std::iter::successors(Some(&status as &dyn std::error::Error), |cause| cause.source()).last();
                    let problem = cause.map(ToString::to_string).unwrap_or_default();
                    if std::mem::replace(&mut last_problem, problem.clone()) != problem {
                        tracing::warn!(problem, "cannot reach the coordinator; will keep trying");
                    }
                    Orders { released: message.draining, ..Orders::default() }
                }
            };
            orders
                .abandoned
                .iter()
                .filter_map(|pass| self.passes().get(pass).cloned())
                .for_each(|(store, _)| store.cancel());
            if orders.released || drain_start.is_some_and(|start| start.elapsed() > LONGEST_DRAIN) {
                return Ok(());
            }
            if !orders.probe.is_empty() {
                let worker = self.clone();
                match tokio::task::spawn_blocking(move || worker.prove(&orders.probe)).await.map_err(Error::system)? {
                    Ok(proof) if proof != message.proof => {
                        message.proof = proof;
                        continue;
                    }
                    Ok(_) => message.trouble = "it reads another folder by that name".to_owned(),
                    Err(error) if error.fault == Fault::Transient => {
                        tracing::warn!(%error, "cannot reach --state; will keep trying")
                    }
                    Err(error) => message.trouble = error.to_string(),
                }
            }
            tokio::select! {
                () = tokio::time::sleep(CHECK_IN_PERIOD) => {}
                () = &mut stop, if !message.draining => {
                    tracing::info!("draining");
                    (message.draining, drain_start) = (true, Some(Instant::now()));
                }
            }
        }
    }

    /// Ballista's loop sleeps a second between polls unless it is woken. Wake it when a task ends, and now and then
    /// for new work. An idle poll is held by the coordinator, so waking at once does not spin.
    async fn pace(&self, free: &Semaphore, slots: usize, poll_now: &Notify) {
        const BETWEEN_POLLS: Duration = Duration::from_millis(50);
        let (mut last_free, mut last_poll) = (slots, Instant::now());
        loop {
            if last_free == slots {
                last_free -=
                    usize::from(tokio::time::timeout(BETWEEN_POLLS, self.task_started.notified()).await.is_ok());
            }
            // While a task computes, only its end is worth a close watch.
            let is_ending =
                self.passes().values().map(|(_, tasks)| tasks).sum::<usize>() < slots - free.available_permits();
            tokio::time::sleep(Duration::from_millis(if is_ending { 1 } else { 3 })).await;
            let has_ended = std::mem::replace(&mut last_free, free.available_permits()) < last_free;
            if self.is_admitted.load(Ordering::Relaxed) && (has_ended || last_poll.elapsed() >= BETWEEN_POLLS) {
                poll_now.notify_one();
                last_poll = Instant::now();
            }
        }
    }
}

async fn call(channel: Channel, message: CheckIn) -> Result<Orders, Status> {
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    let path = tonic::codegen::http::uri::PathAndQuery::from_static(CHECK_IN_PATH);
    Ok(client.unary(Request::new(message), path, tonic_prost::ProstCodec::default()).await?.into_inner())
}

async fn sweep(results: &Path) {
    loop {
        tokio::time::sleep(RESULT_LIFETIME / 6).await;
        for entry in std::fs::read_dir(results).into_iter().flatten().flatten() {
            if entry
                .metadata()
                .and_then(|entry| entry.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > RESULT_LIFETIME))
            {
                std::fs::remove_dir_all(entry.path()).ok();
            }
        }
    }
}

fn connect(url: &str, tls: &EngineTls) -> Result<Channel> {
    let (tls, invalid) =
        (tls.client()?, |error| Error::input(format!("the coordinator's URL or the TLS files are not valid: {error}")));
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    if url.starts_with("https://") && tls.is_none() {
        return Err(Error::input(
            "an https:// coordinator needs --engine-tls-cert, --engine-tls-key and --engine-tls-ca",
        ));
    }
    let endpoint = Endpoint::from_shared(format!("{}://{address}", if tls.is_some() { "https" } else { "http" }))
        .map_err(invalid)?;
    let endpoint = endpoint
        .timeout(CALL_TIMEOUT)
        .connect_timeout(CALL_TIMEOUT)
        .http2_keep_alive_interval(CALL_TIMEOUT)
        .keep_alive_timeout(CALL_TIMEOUT);
    Ok(tls.into_iter().try_fold(endpoint, Endpoint::tls_config).map_err(invalid)?.connect_lazy())
}

/// Computes passes until `stop` resolves and the worker has drained.
pub async fn work(settings: WorkerSettings, stop: impl Future<Output = ()>) -> Result<()> {
    let (channel, slots) = (connect(&settings.coordinator, &settings.tls)?, settings.slots);
    let (incoming, address) = bind(settings.listen, settings.tls.lacking().filter(|_| !settings.insecure))?;
    let is_near = ["127.", "localhost", "[::1]"].iter().any(|host| settings.coordinator.contains(host));
    if address.ip().is_loopback() && settings.advertise.is_none() && !is_near {
        tracing::warn!(%address, "a coordinator on another machine cannot fetch results from here; give --listen");
    }
    let results = tempfile::Builder::new().prefix("unskew-worker-").tempdir().map_err(Error::system)?;
    let folder = results.path().to_string_lossy().into_owned();
    let flight = FlightServiceServer::new(BallistaFlightService::new(folder.clone()))
        .max_encoding_message_size(LARGEST_MESSAGE_BYTES);
    tokio::spawn(settings.tls.server()?.serve_with_incoming(flight, incoming));

    let id = uuid::Uuid::new_v4().to_string();
    let external_host = settings
        .advertise
        .or_else(|| (address.is_ipv4() && !address.ip().is_unspecified()).then(|| address.ip().to_string()));
    // A pull worker has no control port, and the scheduler's calls to port 0 fail at once.
    let config = ExecutorProcessConfig {
        executor_id: id.clone(),
        external_host,
        port: address.port(),
        grpc_port: 0,
        ..Default::default()
    };
    // Each task copies the registry, and no pass calls a function of DataFusion's.
    let mut functions = BallistaFunctionRegistry::default();
    (
        functions.scalar_functions,
        functions.aggregate_functions,
        functions.window_functions,
        functions.higher_order_functions,
    ) = Default::default();
    let (runtime, session) = (Arc::new(RuntimeEnv::default()), SessionConfig::new_with_ballista());
    let executor = Executor::with_default_execution_engine(
        structure_executor_metadata(&Arc::new(config), slots as u32),
        &folder,
        Arc::new(move |_| Ok(runtime.clone())),
        Arc::new(move || session.clone()),
        Arc::new(functions),
        Arc::new(LoggingMetricsCollector::default()),
        slots,
    );
    let worker = Arc::new(Worker {
        id,
        storage: settings.storage,
        passes: Mutex::default(),
        is_admitted: false.into(),
        task_started: Notify::new(),
    });
    let computer = worker.clone();
    let passes = Codec::for_worker(Arc::new(move |ticket, inputs| computer.compute(ticket, inputs)));
    let codec: BallistaCodec = BallistaCodec::new(Arc::new(BallistaLogicalExtensionCodec::default()), Arc::new(passes));
    let (poll_now, free) = (Arc::new(Notify::new()), Arc::new(Semaphore::new(slots)));
    let scheduler = SchedulerGrpcClient::new(channel.clone()).max_decoding_message_size(LARGEST_MESSAGE_BYTES);
    tracing::info!(%address, slots, "listening");
    let outcome = tokio::select! {
        outcome = worker.check_in(channel, stop) => outcome,
        outcome = poll_loop(scheduler, Arc::new(executor), codec, Some(poll_now.clone()), Some(free.clone()), ExecutorHealth::new()) => outcome.map_err(Error::system),
        _ = futures::future::join(worker.pace(&free, slots, &poll_now), sweep(results.path())) => Ok(()),
    };
    worker.passes().values().for_each(|(store, _)| store.cancel());
    outcome
}
