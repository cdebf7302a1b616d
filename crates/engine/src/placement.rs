//! Ballista's policy hook, which binds the attempts that the board chooses. Its own binder is private.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use ballista_core::JobId;
use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::cluster::{BoundTask, DistributionPolicy};
use ballista_scheduler::state::execution_graph::{TaskDescription, create_task_info};
use ballista_scheduler::state::task_manager::JobInfoCache;

use crate::board::SharedBoard;

#[async_trait::async_trait]
impl DistributionPolicy for SharedBoard {
    fn name(&self) -> &str {
        "unskew"
    }

    async fn bind_tasks(
        &self,
        budgets: Vec<&mut AvailableVcores>,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
    ) -> datafusion::error::Result<Vec<BoundTask>> {
        let mut bound = Vec::new();
        // In pull mode the only budget is that of the worker that is polling.
        for AvailableVcores { executor_id: worker, vcores: free } in budgets {
            let choose = || {
                let now = Instant::now();
                let mut board = self.lock();
                let id = board.next_for(worker, now, |id| jobs.contains_key(&JobId::new(id)))?;
                board.assign(&id, worker, now);
                jobs.get_key_value(&JobId::new(id))
            };
            for (job_id, job) in std::iter::from_fn(choose).take(*free as usize) {
                let mut graph = job.execution_graph.write().await;
                let session_id = graph.session_id().to_owned();
                let Some(stage) = graph.fetch_running_stage(&[]) else { continue };
                let task_id = stage.task_infos.len();
                let partitions = stage.pending.next_slice(1);
                let mut info = create_task_info(worker.clone(), task_id);
                info.global_input_partition_ids = partitions.clone();
                info.vcores_consumed = 1;
                stage.task_infos.push(info);
                let description = TaskDescription {
                    session_id,
                    key: TaskKey { job_id: job_id.clone(), stage_id: stage.stage_id, task_id },
                    stage_attempt_num: stage.stage_attempt_num,
                    task_attempt: 0,
                    global_input_partition_ids: partitions,
                    vcores_consumed: 1,
                    plan: stage.plan.clone(),
                    session_config: stage.session_config.clone(),
                };
                bound.push((worker.clone(), description));
            }
        }
        Ok(bound)
    }
}
