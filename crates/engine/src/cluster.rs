//! The coordinator's side: Ballista's scheduler, and the executor that runs passes on it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::extension::SessionConfigExt;
use ballista_scheduler::cluster::{BallistaCluster, ClusterStateEvent, ClusterStateEventStream};
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::JobIdGenerator;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::StreamExt;
use tokio::runtime::Handle;
use tonic::transport::server::TcpIncoming;
use unskew_core::exec::{Batch, Context, Deliver, Executor};
use unskew_store::{Error, Location, Result, Store};

use crate::attempt::Ballista;
use crate::board::SharedBoard;
use crate::flow::{CAUSES, Flow};
use crate::gateway::Gateway;
use crate::{EngineTls, LARGEST_MESSAGE_BYTES};

/// Ballista's own ids start a clock thread that wakes every millisecond, which costs an idle coordinator 3% of a core.
struct Uuids;

#[async_trait::async_trait]
impl JobIdGenerator for Uuids {
    async fn next_id(&self) -> String {
        uuid::Uuid::now_v7().simple().to_string()
    }
}

pub struct ClusterSettings {
    pub tls: EngineTls,
    /// How long a worker may be silent before it counts as lost.
    pub worker_timeout: Duration,
    /// A file in the state folder that a worker must read to be admitted, and what it holds.
    pub probe: (Location, Vec<u8>),
}

pub struct Cluster(Arc<Ballista>);

impl Cluster {
    /// Starts the scheduler, and serves workers on `incoming`.
    pub async fn start(incoming: TcpIncoming, settings: ClusterSettings) -> Result<Arc<Self>> {
        let board = SharedBoard::default();
        let woken = board.clone();
        let config = SchedulerConfig {
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            task_distribution: TaskDistributionPolicy::Custom(Arc::new(board.clone())),
            on_work_available: Some(Arc::new(move |_| woken.lock().wake_workers(Instant::now()))),
            executor_timeout_seconds: settings.worker_timeout.as_secs(),
            expire_dead_executor_interval_seconds: 1,
            executor_termination_grace_period: 0,
            // A job without workers waits.
            no_executors_grace_period_seconds: u32::MAX.into(),
            // A finished job keeps its inputs until this. Its worker removes its result by itself.
            finished_job_state_clean_up_interval_seconds: 1,
            finished_job_data_clean_up_interval_seconds: 0,
            grpc_client_max_message_size: LARGEST_MESSAGE_BYTES as u32,
            job_id_generator: Some(Arc::new(Uuids)),
            ..SchedulerConfig::default()
        };
        let state = BallistaCluster::new_from_config(&config).await.map_err(Error::system)?;
        let events = state.cluster_state().cluster_state_events().await.map_err(Error::system)?;
        let session = SessionConfig::new_with_ballista().set_str("ballista.shuffle.compression.codec", "none");
        let ballista = Arc::new(Ballista {
            runtime: Handle::current(),
            scheduler: create_scheduler(state, Arc::new(config)).await.map_err(Error::system)?,
            session: Arc::new(SessionContext::new_with_config(session)),
            board,
            tls: settings.tls.client()?,
            worker_timeout: settings.worker_timeout,
            clients: Mutex::default(),
        });
        let gateway = Arc::new(Gateway { ballista: ballista.clone(), probe: settings.probe });
        let service = tower::service_fn(move |request| gateway.clone().route(request));
        tokio::spawn(settings.tls.server()?.serve_with_incoming(service, incoming));
        tokio::spawn(forget_lost_workers(ballista.clone(), events));
        // A series must exist at zero for an alert to see its first rise.
        for (cause, _) in CAUSES {
            unskew_telemetry::count("unskew.task.retries", 0, &[("cause", cause)]);
        }
        unskew_telemetry::gauge("unskew.workers", 0.0, &[]);
        unskew_telemetry::gauge("unskew.shards.pending", 0.0, &[]);
        Ok(Arc::new(Self(ballista)))
    }
}

async fn forget_lost_workers(ballista: Arc<Ballista>, mut events: ClusterStateEventStream) {
    while let Some(event) = events.next().await {
        let ClusterStateEvent::RemovedExecutor { executor_id: worker } = event else { continue };
        ballista.clients.lock().iter_mut().for_each(|clients| drop(clients.remove(&worker)));
        let mut board = ballista.board.lock();
        if board.remove(&worker) {
            tracing::warn!(?worker, "a worker is lost; its tasks will run again");
            unskew_telemetry::gauge("unskew.workers", board.members.len() as f64, &[]);
        }
    }
}

impl Executor for Cluster {
    fn execute(&self, work: &dyn Batch, context: &dyn Context, deliver: Deliver, waiting: &dyn Fn(bool)) -> Result<()> {
        Flow::new(&self.0, work, Store::of(context)?)?.run(deliver, waiting)
    }
}
