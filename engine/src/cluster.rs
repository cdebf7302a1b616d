//! The coordinator's side: Ballista's scheduler, and the executor that runs passes on it in waves.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ballista_core::client::BallistaClient;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::extension::SessionConfigExt;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::{JobIdGenerator, SchedulerServer};
use bytes::Bytes;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::runtime::Handle;
use tonic::transport::ClientTlsConfig;
use tonic::transport::server::TcpIncoming;
use unskew_pipeline::exec::{Executor, Outcome, Work};
use unskew_store::{Error, Location, Result, Store};

use crate::gateway::{Gateway, Port};
use crate::operator::Codec;
use crate::placement::Sticky;
use crate::roster::Roster;
use crate::ticket::{Payload, Ticket, decode, encode};
use crate::wave::Wave;
use crate::{EngineTls, LARGEST_MESSAGE_BYTES};

pub(crate) type Scheduler = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

/// A task costs some milliseconds, so it takes several shards.
const INPUTS_A_TASK: usize = 8;
/// Ballista hears from a busy worker only every 5 s. It must not give up on one before the roster has counted the death.
const BALLISTA_LAG_SECONDS: u64 = 8;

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
    /// How long a worker may be silent before its tasks go to others.
    pub worker_timeout: Duration,
    /// A file under `--state` that a worker must read to be admitted, and what it holds.
    pub probe: (Location, Vec<u8>),
}

pub struct Cluster {
    pub(crate) runtime: Handle,
    pub(crate) scheduler: Scheduler,
    pub(crate) session: Arc<SessionContext>,
    pub(crate) roster: Roster,
    pub(crate) tls: Option<ClientTlsConfig>,
    pub(crate) worker_timeout: Duration,
    /// Connections for fetching results, by worker.
    pub(crate) clients: Mutex<HashMap<String, BallistaClient>>,
}

impl Cluster {
    /// Starts the scheduler, and serves workers on `incoming`.
    pub async fn start(incoming: TcpIncoming, settings: ClusterSettings) -> Result<Arc<Self>> {
        let (roster, largest) = (Roster::default(), LARGEST_MESSAGE_BYTES as u32);
        let work = roster.work.clone();
        let config = SchedulerConfig {
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            task_distribution: TaskDistributionPolicy::Custom(Arc::new(Sticky(roster.clone()))),
            on_work_available: Some(Arc::new(move |_| work.notify_waiters())),
            executor_timeout_seconds: settings.worker_timeout.as_secs() + BALLISTA_LAG_SECONDS,
            expire_dead_executor_interval_seconds: 1,
            executor_termination_grace_period: 0,
            // A job without workers waits.
            no_executors_grace_period_seconds: u32::MAX.into(),
            // A finished job keeps its parameters until this. Its data is removed once it is fetched.
            finished_job_state_clean_up_interval_seconds: 1,
            finished_job_data_clean_up_interval_seconds: 0,
            grpc_server_max_decoding_message_size: largest,
            grpc_server_max_encoding_message_size: largest,
            grpc_client_max_message_size: largest,
            override_physical_codec: Some(Arc::new(Codec::default())),
            job_id_generator: Some(Arc::new(Uuids)),
            ..SchedulerConfig::default()
        };
        let state = BallistaCluster::new_from_config(&config).await.map_err(Error::system)?;
        let scheduler: Scheduler = create_scheduler(state, Arc::new(config)).await.map_err(Error::system)?;
        let probe = (settings.probe.0.to_string(), settings.probe.1);
        let gateway = Arc::new(Gateway { scheduler: scheduler.clone(), roster: roster.clone(), probe });
        tokio::spawn(settings.tls.server()?.serve_with_incoming(Port(gateway.clone()), incoming));
        let session = SessionConfig::new_with_ballista()
            .set_str("ballista.scheduler.max_partitions_per_task", "1")
            .set_str("ballista.shuffle.compression.codec", "none");
        let cluster = Arc::new(Self {
            runtime: Handle::current(),
            scheduler,
            session: Arc::new(SessionContext::new_with_config(session)),
            roster,
            tls: settings.tls.client()?,
            worker_timeout: settings.worker_timeout,
            clients: Mutex::default(),
        });
        for cause in ["storage", "worker lost", "results lost"] {
            // A series must exist at zero for an alert to see its first rise.
            unskew_telemetry::count("unskew.task.retries", 0, &[("cause", cause)]);
        }
        tokio::spawn(cluster.clone().bury_the_silent(gateway));
        Ok(cluster)
    }

    async fn bury_the_silent(self: Arc<Self>, gateway: Arc<Gateway>) {
        const PERIOD: Duration = Duration::from_millis(500);
        loop {
            let before = std::time::Instant::now();
            tokio::time::sleep(PERIOD).await;
            let mut silent = Vec::new();
            for (worker, member) in &mut self.roster.lock().members {
                // If this process was frozen, the silence was its own.
                member.seen += before.elapsed().saturating_sub(2 * PERIOD).min(member.seen.elapsed());
                silent.extend((member.seen.elapsed() > self.worker_timeout).then(|| worker.clone()));
            }
            for worker in silent {
                tracing::warn!(?worker, "a worker is lost; its tasks will run again");
                self.roster.lock().bury(&worker);
                gateway.dismiss(&worker).await;
            }
            let book = self.roster.lock();
            self.clients
                .lock()
                .iter_mut()
                .for_each(|clients| clients.retain(|worker, _| book.members.contains_key(worker)));
            unskew_telemetry::gauge("unskew.workers", book.members.len() as f64, &[]);
            if !book.waves.is_empty() {
                self.roster.work.notify_waiters();
            }
        }
    }
}

/// A pass under way. While this lives, workers go on with its tasks.
pub(crate) struct Pass<'a> {
    pub cluster: &'a Cluster,
    pub work: &'a dyn Work,
    pub store: &'a Store,
    pub waiting: &'a dyn Fn(bool),
    pub encoded_ticket: Bytes,
    ticket: Ticket,
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.cluster.roster.lock().passes.remove(&self.ticket.pass.to_string());
        self.ticket.request.discard(self.store);
    }
}

impl Executor for Cluster {
    fn execute(
        &self,
        work: &dyn Work,
        store: &Store,
        deliver: &mut dyn FnMut(Outcome) -> Result<()>,
        waiting: &dyn Fn(bool),
    ) -> Result<()> {
        let ticket = Ticket {
            pass: uuid::Uuid::new_v4().as_u128(),
            scratch: store.scratch().clone(),
            request: Payload::new(work.request()?, store)?,
            trace_parent: unskew_telemetry::trace_parent(),
        };
        let pass = Pass { cluster: self, work, store, waiting, encoded_ticket: encode(&ticket)?.into(), ticket };
        self.roster.lock().passes.insert(pass.ticket.pass.to_string());
        let mut start = 0;
        let mut next_wave = || {
            let inputs: Range<usize> =
                start..work.count().min(start + INPUTS_A_TASK * self.roster.lock().slots().len().max(1));
            start = inputs.end;
            (!inputs.is_empty()).then(|| Wave::start(&pass, inputs)).transpose()
        };
        // One wave is computed while the last is delivered.
        let mut current = next_wave()?;
        while let Some(wave) = current {
            current = next_wave()?;
            for outcome in wave.finish()? {
                let payload: Payload = decode(&outcome)?;
                deliver(Outcome::Encoded(payload.read(store)?))?;
                payload.discard(store);
            }
        }
        Ok(())
    }
}
