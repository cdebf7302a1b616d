//! Gives each task to the worker that has its shards cached, or to anyone once that worker is gone.

use std::collections::HashMap;
use std::sync::Arc;

use ballista_core::JobId;
use ballista_core::serde::protobuf::{AvailableVcores, job_status};
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::cluster::{BoundTask, DistributionPolicy};
use ballista_scheduler::state::execution_graph::{TaskDescription, create_task_info};
use ballista_scheduler::state::task_manager::JobInfoCache;

use crate::roster::Roster;

#[derive(Debug)]
pub struct Sticky(pub Roster);

#[async_trait::async_trait]
impl DistributionPolicy for Sticky {
    fn name(&self) -> &str {
        "sticky"
    }

    async fn bind_tasks(
        &self,
        budgets: Vec<&mut AvailableVcores>,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
    ) -> datafusion::error::Result<Vec<BoundTask>> {
        let mut running = Vec::new();
        for (id, job) in jobs.iter().filter(|(_, job)| matches!(job.status, Some(job_status::Status::Running(_)))) {
            running.push((job.execution_graph.read().await.job_name().to_owned(), id, job));
        }
        // Waves' names rise with time, so the oldest goes first and no job starves.
        running.sort_by(|a, b| a.0.cmp(&b.0));
        let mut bound = Vec::new();
        // In pull mode the only budget is that of the worker that is polling.
        for AvailableVcores { executor_id: worker, vcores: free } in budgets {
            for (wave, job_id, job) in &running {
                let mut graph = job.execution_graph.write().await;
                let session_id = graph.session_id().to_owned();
                let Some(stage) = graph.fetch_running_stage(&[]) else { continue };
                let (mut membership, mut left) = (self.0.lock(), Vec::new());
                for partition in stage.pending.next_slice(usize::MAX) {
                    let may_take = |owner: &String| owner == worker || !membership.is_working(owner);
                    let is_for_this_worker = membership.waves.get(wave).is_some_and(|placed| {
                        may_take(&placed.owners[partition]) && placed.deaths[partition] < placed.most_deaths
                    });
                    if *free == 0 || !membership.is_working(worker) || !is_for_this_worker {
                        left.push(partition);
                        continue;
                    }
                    *free -= 1;
                    let task_id = stage.task_infos.len();
                    let mut info = create_task_info(worker.clone(), task_id);
                    (info.global_input_partition_ids, info.vcores_consumed) = (vec![partition], 1);
                    stage.task_infos.push(info);
                    if let Some(placed) = membership.waves.get_mut(wave) {
                        placed.holders.insert(worker.clone());
                    }
                    if let Some(member) = membership.members.get_mut(worker.as_str()) {
                        member.running.insert((job_id.to_string(), task_id), (wave.clone(), partition));
                    }
                    let description = TaskDescription {
                        session_id: session_id.clone(),
                        key: TaskKey { job_id: (*job_id).clone(), stage_id: stage.stage_id, task_id },
                        stage_attempt_num: stage.stage_attempt_num,
                        task_attempt: stage.task_failure_numbers[partition],
                        global_input_partition_ids: vec![partition],
                        vcores_consumed: 1,
                        plan: stage.plan.clone(),
                        session_config: stage.session_config.clone(),
                    };
                    bound.push((worker.clone(), description));
                }
                stage.pending.reschedule(left);
            }
        }
        Ok(bound)
    }
}
