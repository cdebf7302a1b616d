//! The coordinator's engine port. Ballista's scheduler would run any plan for any caller, so only two calls get in:
//! a worker's check-in, and an admitted worker's poll.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{ExecutorStoppedParams, PollWorkParams, PollWorkResult, task_status};

use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::{Grpc, UnaryService};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

use crate::roster::{Member, Roster};
use crate::scheduling::Scheduler;
use crate::ticket::{CHECK_IN_PATH, CheckIn, Orders};
use crate::{LARGEST_MESSAGE_BYTES, VERSION};

const POLL_PATH: &str = "/ballista.protobuf.SchedulerGrpc/PollWork";
/// An idle worker's poll is held this long, so that work starts at once and idling costs nothing.
const IDLE_HOLD: Duration = Duration::from_secs(3);
/// A task's slot is freed just after its status is queued, so one short poll proves nothing.
const SHORT_POLLS_OF_A_LOSS: u32 = 3;

pub struct Gateway {
    pub scheduler: Scheduler,
    pub roster: Roster,
    /// A file under `--state`, and what it holds.
    pub probe: (String, Vec<u8>),
}

impl Gateway {
    async fn check_in(self: Arc<Self>, request: Request<CheckIn>) -> Result<Orders, Status> {
        let CheckIn { version, worker, proof, mut passes, draining, trouble } = request.into_inner();
        if version != VERSION {
            tracing::warn!(?worker, ?version, "turned away a worker of another version");
            return Err(Status::failed_precondition(format!(
                "the worker is version {version} and the coordinator {VERSION}; run the same"
            )));
        } else if !trouble.is_empty() {
            tracing::warn!(?worker, ?trouble, "turned away a worker that cannot reach --state");
            return Err(Status::failed_precondition(format!(
                "a worker must read and write the coordinator's --state, and this one cannot: {trouble}"
            )));
        } else if proof != self.probe.1 {
            return Ok(Orders { probe: self.probe.0.clone(), abandoned: passes, released: draining });
        }
        let released = {
            let mut membership = self.roster.lock();
            let member = membership.members.entry(worker.clone()).or_insert_with(|| {
                tracing::info!(?worker, "a worker joined");
                Member { slots: 0, draining, seen: Instant::now(), running: Default::default(), short_polls: 0 }
            });
            (member.draining, member.seen) = (draining, Instant::now());
            passes.retain(|pass| !membership.passes.contains(pass));
            draining && !membership.waves.values().any(|wave| wave.holders.contains(&worker))
        };
        if draining {
            // Tasks that waited for this worker are anyone's now.
            self.roster.work.notify_waiters();
        }
        if released {
            tracing::info!(?worker, "a worker drained and left");
            self.roster.lock().members.remove(&worker);
            self.dismiss(&worker).await;
        }
        Ok(Orders { probe: String::new(), abandoned: passes, released })
    }

    /// Has Ballista run the worker's tasks elsewhere. The worker may register again.
    pub async fn dismiss(&self, worker: &str) {
        let stopped = ExecutorStoppedParams { executor_id: worker.to_owned(), reason: String::new() };
        self.scheduler.executor_stopped(Request::new(stopped)).await.ok();
    }

    /// Notes a poll, and says whether the worker is idle and whether a message to or from it was lost.
    fn note(&self, worker: &str, slots: usize, poll: &PollWorkParams) -> Result<(bool, bool), Status> {
        let mut membership = self.roster.lock();
        let member = membership
            .members
            .get_mut(worker)
            .ok_or_else(|| Status::permission_denied("this worker has not been admitted"))?;
        (member.slots, member.seen) = (slots, Instant::now());
        for status in &poll.task_status {
            member.running.remove(&(status.job_id.clone(), status.task_id as usize));
            if matches!(&status.status, Some(task_status::Status::Failed(failure)) if failure.retryable) {
                unskew_telemetry::count("unskew.task.retries", 1, &[("cause", "storage")]);
            }
        }
        let is_short = member.running.len() + poll.num_free_vcores as usize > slots;
        member.short_polls = if is_short { member.short_polls + 1 } else { 0 };
        let is_lost = member.short_polls >= SHORT_POLLS_OF_A_LOSS;
        if is_lost {
            member.running.clear();
        }
        Ok((member.running.is_empty() && poll.num_free_vcores as usize == slots, is_lost))
    }

    async fn poll(self: Arc<Self>, request: Request<PollWorkParams>) -> Result<PollWorkResult, Status> {
        let (peer, mut poll) = (request.remote_addr(), request.into_inner());
        let registration = poll.metadata.as_mut().filter(|registration| registration.os_info.is_some());
        let (registration, peer) =
            registration.zip(peer).ok_or_else(|| Status::invalid_argument("the poll names no worker"))?;
        let specification: ballista_core::serde::scheduler::ExecutorSpecification = registration
            .specification
            .clone()
            .ok_or_else(|| Status::invalid_argument("the poll gives no slots"))?
            .into();
        registration.host.get_or_insert_with(|| match peer.ip().to_canonical() {
            std::net::IpAddr::V6(address) => format!("[{address}]"),
            address => address.to_string(),
        });
        let worker = registration.id.clone();
        let (is_idle, is_lost) = self.note(&worker, specification.vcores as usize, &poll)?;
        if is_lost {
            // Ballista has no time-out for a task, so it would wait for ever.
            tracing::warn!(?worker, "a message about a task was lost; its tasks will run again");
            self.dismiss(&worker).await;
            return Ok(PollWorkResult::default());
        }
        let (deadline, mut cleanups) = (tokio::time::Instant::now() + IDLE_HOLD, Vec::new());
        loop {
            let woken = self.roster.work.notified();
            let again = PollWorkParams { task_status: Vec::new(), metadata: poll.metadata.clone(), ..poll };
            // In a task of its own, so that a worker that hangs up cannot stop the scheduler half way.
            let (scheduler, request) = (self.scheduler.clone(), Request::new(std::mem::replace(&mut poll, again)));
            let polled = tokio::spawn(async move { scheduler.poll_work(request).await }).await;
            let PollWorkResult { tasks, jobs_to_clean } =
                polled.map_err(|error| Status::internal(error.to_string()))??.into_inner();
            cleanups.extend(jobs_to_clean);
            if !tasks.is_empty() || !is_idle || tokio::time::timeout_at(deadline, woken).await.is_err() {
                return Ok(PollWorkResult { tasks, jobs_to_clean: cleanups });
            }
        }
    }
}

/// One call of the gateway, in the shape that tonic wants.
struct Call<F>(Arc<Gateway>, F);

impl<In, Out, F, Reply> UnaryService<In> for Call<F>
where
    F: Fn(Arc<Gateway>, Request<In>) -> Reply,
    Reply: Future<Output = Result<Out, Status>> + Send + 'static,
{
    type Response = Out;
    type Future = BoxFuture<Response<Out>, Status>;

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let reply = self.1(self.0.clone(), request);
        Box::pin(async move { reply.await.map(Response::new) })
    }
}

#[derive(Clone)]
pub struct Port(pub Arc<Gateway>);

impl Service<http::Request<Body>> for Port {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let gateway = self.0.clone();
        Box::pin(async move {
            Ok(match request.uri().path() {
                CHECK_IN_PATH => {
                    Grpc::new(ProstCodec::default()).unary(Call(gateway, Gateway::check_in), request).await
                }
                POLL_PATH => {
                    let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(LARGEST_MESSAGE_BYTES);
                    grpc.unary(Call(gateway, Gateway::poll), request).await
                }
                _ => Status::permission_denied("this port is for workers; jobs go to the coordinator's --listen")
                    .into_http(),
            })
        })
    }
}
