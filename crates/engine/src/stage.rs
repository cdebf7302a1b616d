//! A worker's tasks, behind Ballista's hook for running a stage. Its own threads run at nice 10 and cannot be cancelled,
//! and its poll loop reports a finished task only a second later, unless it is woken.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ballista_core::JobId;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use datafusion::common::{DataFusionError, Result as EngineResult};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::SessionConfig;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use unskew_store::{Error, Payload, Result, Storage, Store};
use unskew_telemetry::Span;

use crate::messages::{Inputs, Outcomes, TaskHeader, from_batches, to_plan};

/// A task starts no more inputs once it has taken this long, or has this much to send.
const LONGEST_TASK: Duration = Duration::from_secs(2);
const MOST_OUTCOME_BYTES: usize = 4 << 20;

pub struct WorkerState {
    pub storage: Storage,
    pub runtime: Handle,
    /// By attempt: the store that cancels it, or `None` once it has finished.
    pub attempts: Mutex<HashMap<String, Option<Store>>>,
    pub poll_now: Arc<Notify>,
}

impl WorkerState {
    pub fn attempts(&self) -> MutexGuard<'_, HashMap<String, Option<Store>>> {
        self.attempts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn compute(header: &TaskHeader, inputs: Inputs, store: &Store) -> Result<Outcomes> {
    let task = unskew_core::exec::receive(&header.request.read(store)?)?;
    let start = Instant::now();
    let mut outcomes = Vec::new();
    let mut bytes = 0;
    for (position, input) in inputs {
        let span = Span::enter_under(header.trace_parent.as_deref(), &format!("shard {}", task.name))
            .with("unskew.shard", position as i64);
        tracing::debug!(pass = task.name, shard = position, "computing a shard");
        let outcome = (task.run)(&input, store).inspect(|outcome| bytes += outcome.len());
        outcomes.push(span.end(outcome.and_then(|outcome| Payload::for_message(outcome, store))));
        if outcomes.last().is_some_and(Result::is_err) || start.elapsed() > LONGEST_TASK || bytes > MOST_OUTCOME_BYTES {
            break;
        }
    }
    Ok(outcomes)
}

pub struct Stages(pub Arc<WorkerState>);

impl ExecutionEngine for Stages {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        number: usize,
        _: usize,
        partitions: Vec<usize>,
        writer: Arc<dyn ExecutionPlan>,
        folder: &str,
        _: &SessionConfig,
    ) -> EngineResult<Arc<dyn QueryStageExecutor>> {
        let stage = Stage { state: self.0.clone(), job, number, partitions, writer, folder: folder.to_owned() };
        Ok(Arc::new(Running(Arc::new(stage))))
    }
}

struct Stage {
    state: Arc<WorkerState>,
    job: JobId,
    number: usize,
    partitions: Vec<usize>,
    /// Ballista's writer of results, over our header and inputs.
    writer: Arc<dyn ExecutionPlan>,
    folder: String,
}

impl Stage {
    async fn run(self: Arc<Self>, task: usize, context: Arc<TaskContext>) -> EngineResult<Vec<ShuffleWritePartition>> {
        let failure = |error: Error| DataFusionError::External(error.into());
        let source =
            self.writer.children().pop().ok_or_else(|| failure(Error::system("a task has no inputs")))?.clone();
        let (header, inputs): (TaskHeader, Inputs) =
            from_batches(&collect(source, context.clone()).await?).map_err(failure)?;
        let store = self.state.storage.shared(header.scratch.clone(), header.access.clone());
        self.state.attempts().insert(self.job.to_string(), Some(store.clone()));
        let computed = tokio::task::spawn_blocking(move || compute(&header, inputs, &store)).await;
        let outcomes = computed.map_err(Error::system).flatten().unwrap_or_else(|error| vec![Err(error)]);
        let writer = replace_children_if_necessary(self.writer.clone(), vec![to_plan(&outcomes).map_err(failure)?])?;
        let stock = DefaultExecutionEngine::new().create_query_stage_exec(
            self.job.clone(),
            self.number,
            task,
            self.partitions.clone(),
            writer,
            &self.folder,
            context.session_config(),
        )?;
        stock.execute_query_stage(task, context).await
    }
}

struct Running(Arc<Stage>);

#[async_trait::async_trait]
impl QueryStageExecutor for Running {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> EngineResult<Vec<ShuffleWritePartition>> {
        let written = self.0.state.runtime.spawn(self.0.clone().run(task, context)).await;
        written.map_err(|error| DataFusionError::External(error.into()))?
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        Vec::new()
    }
}

/// Ballista lets go of it once the task's status is queued for the next poll.
impl Drop for Running {
    fn drop(&mut self) {
        self.0.state.attempts().insert(self.0.job.to_string(), None);
        self.0.state.poll_now.notify_one();
    }
}

impl fmt::Display for Running {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.job.fmt(out)
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
