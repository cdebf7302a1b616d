//! What the waves of every pass share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ballista_core::client::BallistaClient;
use ballista_scheduler::scheduler_server::SchedulerServer;
use bytes::Bytes;
use datafusion::prelude::SessionContext;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tokio::runtime::Handle;
use tonic::transport::ClientTlsConfig;
use unskew_pipeline::exec::Work;
use unskew_store::Store;

use crate::roster::Roster;
use crate::ticket::Ticket;

pub type Scheduler = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

pub struct Scheduling {
    pub runtime: Handle,
    pub scheduler: Scheduler,
    pub session: Arc<SessionContext>,
    pub roster: Roster,
    pub tls: Option<ClientTlsConfig>,
    pub worker_timeout: Duration,
    /// Connections for fetching results, by worker.
    pub clients: Mutex<HashMap<String, BallistaClient>>,
}

/// A pass under way. While this lives, workers go on with its tasks.
pub struct Pass<'a> {
    pub cluster: &'a Scheduling,
    pub work: &'a dyn Work,
    pub store: &'a Store,
    pub waiting: &'a dyn Fn(bool),
    pub encoded_ticket: Bytes,
    pub ticket: Ticket,
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.cluster.roster.lock().passes.remove(&self.ticket.pass.to_string());
        self.ticket.request.discard(self.store);
    }
}
