//! The coordinator's side: Ballista's scheduler, and the executor that runs passes on it in waves.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::extension::SessionConfigExt;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::JobIdGenerator;
use datafusion::prelude::{SessionConfig, SessionContext};
use tokio::runtime::Handle;
use tonic::transport::server::TcpIncoming;
use unskew_pipeline::exec::{Executor, Outcome, Work};
use unskew_store::{Error, Location, Result, Store};

use crate::gateway::{Gateway, Port};
use crate::operator::Codec;
use crate::placement::Sticky;
use crate::roster::Roster;
use crate::scheduling::{Pass, Scheduler, Scheduling};
use crate::ticket::{Payload, Ticket, decode, encode};
use crate::wave::Wave;
use crate::{EngineTls, LARGEST_MESSAGE_BYTES};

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

pub struct Cluster(Scheduling);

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
        let cluster = Arc::new(Self(Scheduling {
            runtime: Handle::current(),
            scheduler,
            session: Arc::new(SessionContext::new_with_config(session)),
            roster,
            tls: settings.tls.client()?,
            worker_timeout: settings.worker_timeout,
            clients: Mutex::default(),
        }));
        for cause in ["storage", "worker lost", "results lost"] {
            // A series must exist at zero for an alert to see its first rise.
            unskew_telemetry::count("unskew.task.retries", 0, &[("cause", cause)]);
        }
        tokio::spawn(cluster.clone().remove_silent_workers(gateway));
        Ok(cluster)
    }

    async fn remove_silent_workers(self: Arc<Self>, gateway: Arc<Gateway>) {
        const PERIOD: Duration = Duration::from_millis(500);
        let Self(cluster) = &*self;
        loop {
            let before = std::time::Instant::now();
            tokio::time::sleep(PERIOD).await;
            let mut silent = Vec::new();
            for (worker, member) in &mut cluster.roster.lock().members {
                // If this process was frozen, the silence was its own.
                member.seen += before.elapsed().saturating_sub(2 * PERIOD).min(member.seen.elapsed());
                silent.extend((member.seen.elapsed() > cluster.worker_timeout).then(|| worker.clone()));
            }
            for worker in silent {
                tracing::warn!(?worker, "a worker is lost; its tasks will run again");
                cluster.roster.lock().mark_lost(&worker);
                gateway.dismiss(&worker).await;
            }
            let membership = cluster.roster.lock();
            cluster
                .clients
                .lock()
                .iter_mut()
                .for_each(|clients| clients.retain(|worker, _| membership.members.contains_key(worker)));
            unskew_telemetry::gauge("unskew.workers", membership.members.len() as f64, &[]);
            if !membership.waves.is_empty() {
                cluster.roster.work.notify_waiters();
            }
        }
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
        let Self(cluster) = self;
        let ticket = Ticket {
            pass: uuid::Uuid::new_v4().as_u128(),
            scratch: store.scratch().clone(),
            request: Payload::new(work.request()?, store)?,
            trace_parent: unskew_telemetry::trace_parent(),
        };
        let pass = Pass { cluster, work, store, waiting, encoded_ticket: encode(&ticket)?.into(), ticket };
        cluster.roster.lock().passes.insert(pass.ticket.pass.to_string());
        let mut start = 0;
        let mut next_wave = || {
            let inputs: Range<usize> =
                start..work.count().min(start + INPUTS_A_TASK * cluster.roster.lock().slots().len().max(1));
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
