//! A worker, assembled from Ballista's parts: the stock one has no TLS on its ports and no way to drain.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use backon::{ConstantBuilder, Retryable};
use ballista_core::extension::SessionConfigExt;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::serde::BallistaCodec;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::executor_process::{ExecutorProcessConfig, structure_executor_metadata};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::metrics::LoggingMetricsCollector;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::SessionConfig;
use tempfile::TempDir;
use tokio::runtime::Handle;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use unskew::flag;
use unskew_core::message::{argument, message};
use unskew_store::{Error, ErrorKind, Location, Result, Storage, Store, retrying};

use crate::messages::{CHECK_IN_PATH, CheckIn, Orders};
use crate::stage::{Stages, WorkerState};
use crate::{EXCHANGE_VERSION, EngineTls, LARGEST_MESSAGE_BYTES, SPARE_LANES, bind};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// Inside Kubernetes's default grace period of 30 s.
const LONGEST_DRAIN: Duration = Duration::from_secs(25);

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
    state: Arc<WorkerState>,
    channel: Channel,
    results: TempDir,
}

fn is_refusal(status: &Status) -> bool {
    matches!(status.code(), Code::FailedPrecondition | Code::Unimplemented)
}

impl Worker {
    /// Reads the coordinator's probe, and writes beside it.
    fn prove(&self, probe: &str) -> Result<Vec<u8>> {
        let probe = Location::parse(probe)?;
        let store = self.state.storage.shared(probe.split().map_or_else(|| probe.clone(), |(folder, _)| folder), None);
        let fix = message!["put ", argument("state"), " in a bucket or on a shared disk"];
        let proof =
            store.get(&probe)?.ok_or_else(|| Error::input("there is no such file here").about(&probe).fix(fix))?;
        store.remove_scratch(&store.put_scratch(&[])?)?;
        Ok(proof.into())
    }

    /// Calls until the coordinator answers. A draining worker that cannot reach it has nothing to wait for.
    async fn orders(&self, message: &CheckIn) -> Result<Orders> {
        let mut last_problem = String::new();
        let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(500)).without_max_times();
        let calls = (|| call(self.channel.clone(), message.clone())).retry(pauses);
        let calls = calls.when(|status| !is_refusal(status) && !message.draining).notify(|status, _| {
            let cause = std::iter::successors(Some(status as &dyn std::error::Error), |cause| cause.source()).last();
            let problem = cause.map(ToString::to_string).unwrap_or_default();
            if problem != last_problem {
                tracing::warn!(problem, "cannot reach the coordinator; will keep trying");
                last_problem = problem;
            }
        });
        calls.await.or_else(|status| {
            let reason = match status.code() {
                Code::Unimplemented => &format!("this is not an engine port; give its {}", flag("engine_listen", None)),
                Code::FailedPrecondition => status.message(),
                _ => return Ok(Orders { released: true, ..Orders::default() }),
            };
            Err(Error::system(format!("the coordinator turned this worker away: {reason}")))
        })
    }

    /// Keeps a call open, and does as each answer says, until the worker has drained or is turned away.
    async fn check_in(self: &Arc<Self>, message: &mut CheckIn) -> Result<()> {
        let mut is_joining = false;
        loop {
            (message.running, message.finished) = {
                let attempts = self.state.attempts();
                attempts.keys().cloned().partition(|id| attempts[id].is_some())
            };
            let orders = self.orders(message).await?;
            orders.abandoned.iter().for_each(|id| self.abandon(id));
            if orders.released {
                return Ok(());
            } else if orders.probe.is_empty() {
                if is_joining {
                    tracing::info!(worker = message.worker, "joined the coordinator");
                }
                if std::mem::take(&mut is_joining) || orders.has_work {
                    self.state.poll_now.notify_one();
                }
                continue;
            }
            is_joining = true;
            let worker = self.clone();
            let warn = |error: &Error| {
                if error.kind == ErrorKind::Transient {
                    tracing::warn!(%error, "cannot reach {}; will keep trying", flag("state", None));
                }
            };
            let proof =
                tokio::task::spawn_blocking(move || retrying(None, || worker.prove(&orders.probe).inspect_err(warn)));
            match proof.await.map_err(Error::system)? {
                Ok(proof) if proof != message.proof => message.proof = proof,
                Ok(_) => message.trouble = "it reads another folder by that name".to_owned(),
                Err(error) => message.trouble = error.worded(flag),
            }
        }
    }

    fn abandon(&self, id: &str) {
        let mut attempts = self.state.attempts();
        match attempts.get(id) {
            Some(Some(store)) => store.cancel(),
            Some(None) => {
                attempts.remove(id);
                std::fs::remove_dir_all(self.results.path().join(id)).ok();
            }
            None => {}
        }
    }

    async fn serve(self: &Arc<Self>, mut message: CheckIn, stop: impl Future<Output = ()>) -> Result<()> {
        tokio::select! {
            outcome = self.check_in(&mut message) => return outcome,
            () = stop => tracing::info!("draining"),
        }
        message.draining = true;
        tokio::time::timeout(LONGEST_DRAIN, self.check_in(&mut message)).await.unwrap_or(Ok(()))
    }
}

async fn call(channel: Channel, message: CheckIn) -> Result<Orders, Status> {
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    let path = tonic::codegen::http::uri::PathAndQuery::from_static(CHECK_IN_PATH);
    Ok(client.unary(Request::new(message), path, tonic_prost::ProstCodec::default()).await?.into_inner())
}

fn connect(url: &str, tls: &EngineTls) -> Result<Channel> {
    if let Some(credentials) = tls.lacking()
        && url.starts_with("https://")
    {
        return Err(Error::input(message!["an https:// coordinator needs ", credentials]));
    }
    let tls = tls.client()?;
    let invalid = |error| Error::input(format!("the coordinator's URL or the TLS files are not valid: {error}"));
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    let endpoint = Endpoint::from_shared(format!("{}://{address}", if tls.is_some() { "https" } else { "http" }))
        .map_err(invalid)?;
    let endpoint = endpoint
        .timeout(CALL_TIMEOUT)
        .connect_timeout(CALL_TIMEOUT)
        .http2_keep_alive_interval(CALL_TIMEOUT)
        .keep_alive_timeout(CALL_TIMEOUT);
    Ok(tls.into_iter().try_fold(endpoint, Endpoint::tls_config).map_err(invalid)?.connect_lazy())
}

fn executor(config: ExecutorProcessConfig, lanes: usize, folder: &str, state: Arc<WorkerState>) -> Arc<Executor> {
    // Each task copies the registry, and none calls a function of DataFusion's.
    let mut functions = BallistaFunctionRegistry::default();
    functions.scalar_functions.clear();
    functions.aggregate_functions.clear();
    functions.window_functions.clear();
    functions.higher_order_functions.clear();
    let runtime = Arc::new(RuntimeEnv::default());
    let session = SessionConfig::new_with_ballista();
    Arc::new(Executor::new(
        structure_executor_metadata(&Arc::new(config), lanes as u32),
        folder,
        Arc::new(move |_| Ok(runtime.clone())),
        Arc::new(move || session.clone()),
        Arc::new(functions),
        Arc::new(LoggingMetricsCollector::default()),
        lanes,
        Arc::new(Stages(state)),
    ))
}

/// Computes passes until `stop` resolves and the worker has drained.
pub async fn work(settings: WorkerSettings, stop: impl Future<Output = ()>) -> Result<()> {
    let channel = connect(&settings.coordinator, &settings.tls)?;
    let (incoming, address) = bind(settings.listen, settings.tls.lacking().filter(|_| !settings.insecure))?;
    let is_near = ["127.", "localhost", "[::1]"].iter().any(|host| settings.coordinator.contains(host));
    if address.ip().is_loopback() && settings.advertise.is_none() && !is_near {
        tracing::warn!(%address, "a coordinator on another machine cannot fetch results from here; give {}", flag("listen", None));
    }
    let results = unskew_store::private_temporary_folder("unskew-worker-")?;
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
    let state = Arc::new(WorkerState {
        storage: settings.storage,
        runtime: Handle::current(),
        attempts: Mutex::default(),
        poll_now: Arc::default(),
    });
    let slots = settings.slots;
    let executor = executor(config, slots + SPARE_LANES, &folder, state.clone());
    let scheduler = SchedulerGrpcClient::new(channel.clone()).max_decoding_message_size(LARGEST_MESSAGE_BYTES);
    let codec: BallistaCodec = BallistaCodec::default();
    let polls = poll_loop(scheduler, executor, codec, Some(state.poll_now.clone()), None, ExecutorHealth::new());
    let message =
        CheckIn { version: EXCHANGE_VERSION.to_owned(), worker: id, threads: slots as u32, ..CheckIn::default() };
    let worker = Arc::new(Worker { state, channel, results });
    tracing::info!(%address, slots, "listening");
    let outcome = tokio::select! {
        outcome = worker.serve(message, stop) => outcome,
        outcome = polls => outcome.map_err(Error::system),
    };
    worker.state.attempts().values().flatten().for_each(Store::cancel);
    outcome
}
