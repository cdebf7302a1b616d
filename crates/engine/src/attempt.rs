//! One attempt at a task, as a Ballista job. Its stock client polls, and can return a result twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::client::BallistaClient;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::{JobStatus, PartitionLocation, job_status};
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use futures::TryStreamExt;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tonic::transport::ClientTlsConfig;
use unskew_store::{Error, Result};

use crate::LARGEST_MESSAGE_BYTES;
use crate::board::{Entry, SharedBoard};
use crate::messages::{Outcomes, from_batches};

/// An attempt's id, with its outcomes or why it has none.
pub type Ending = (String, Result<Outcomes>);

pub struct Ballista {
    pub runtime: Handle,
    pub scheduler: SchedulerServer<LogicalPlanNode, PhysicalPlanNode>,
    pub session: Arc<SessionContext>,
    pub board: SharedBoard,
    pub tls: Option<ClientTlsConfig>,
    pub worker_timeout: Duration,
    /// Connections for fetching results, by worker.
    pub clients: Mutex<HashMap<String, BallistaClient>>,
}

/// Dropping it stops its worker, which then removes its files.
pub struct Attempt {
    pub id: String,
    pub has_ended: bool,
    ballista: Arc<Ballista>,
    watch: JoinHandle<()>,
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.watch.abort();
        let mut board = self.ballista.board.lock();
        let holder = board.attempts.remove(&self.id).and_then(|entry| entry.holder);
        if !self.has_ended {
            holder.and_then(|holder| board.members.get(&holder.worker)).inspect(|member| member.wake.notify_one());
            let scheduler = self.ballista.scheduler.clone();
            let job = JobId::new(&self.id);
            self.ballista.runtime.spawn(async move { scheduler.cancel_job(job).await });
        }
    }
}

impl Ballista {
    pub fn submit(
        self: &Arc<Self>,
        plan: Arc<dyn ExecutionPlan>,
        entry: Entry,
        endings: std::sync::mpsc::Sender<Ending>,
    ) -> Result<Attempt> {
        let (sender, statuses) = mpsc::channel(16);
        let submitted = self.scheduler.submit_physical_plan("", self.session.clone(), plan, Some(sender));
        let id = self.runtime.block_on(submitted).map_err(Error::system)?.into_inner();
        self.board.lock().attempts.insert(id.clone(), entry);
        let ballista = self.clone();
        let own_id = id.clone();
        let watch = self.runtime.spawn(async move { drop(endings.send((own_id, ballista.outcomes(statuses).await))) });
        Ok(Attempt { id, has_ended: false, ballista: self.clone(), watch })
    }

    async fn outcomes(&self, mut statuses: mpsc::Receiver<JobStatus>) -> Result<Outcomes> {
        let location = loop {
            match statuses.recv().await.ok_or_else(|| Error::system("the scheduler forgot the task"))?.status {
                Some(job_status::Status::Successful(mut job)) => break job.partition_location.pop(),
                Some(job_status::Status::Failed(job)) => return Err(Error::system(job.error)),
                _ => {}
            }
        };
        let fetch = self.fetch(location.unwrap_or_default());
        tokio::time::timeout(3 * self.worker_timeout, fetch).await.map_err(Error::system)?
    }

    async fn fetch(&self, location: PartitionLocation) -> Result<Outcomes> {
        let layout = location.layout();
        let place = location.executor_meta.zip(location.partition_id);
        let (worker, partition) = place.ok_or_else(|| Error::system("a result has no place"))?;
        let clients = || self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = clients().remove(&worker.id);
        let mut client = match kept {
            Some(client) => client,
            None => self.connect(&worker.host, worker.port as u16).await?,
        };
        let partition = partition.into();
        let stream = client.fetch_partition(&worker.id, &partition, location.file_id, layout, false).await;
        clients().insert(worker.id, client);
        from_batches(&stream.map_err(Error::system)?.try_collect::<Vec<_>>().await.map_err(Error::system)?)
    }

    async fn connect(&self, host: &str, port: u16) -> Result<BallistaClient> {
        let secure = |tls: ClientTlsConfig| {
            Arc::new(BallistaConfigGrpcEndpoint::new(Arc::new(move |endpoint| Ok(endpoint.tls_config(tls.clone())?))))
        };
        let tls = self.tls.clone().map(secure);
        let client =
            BallistaClient::try_new(host, port, LARGEST_MESSAGE_BYTES, tls.is_some(), tls, 1, 0, 64 << 20, 16 << 20);
        client.await.map_err(Error::system)
    }
}
