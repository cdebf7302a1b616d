//! The coordinator's engine port. Ballista's scheduler would run any plan for any caller, and checks only its own
//! protocol's number. So only two calls get in: a worker's check-in, and an admitted worker's poll.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{PollWorkParams, PollWorkResult};
use futures::TryFutureExt;
use tokio::sync::Notify;
use tonic::body::Body;
use tonic::codegen::http;
use tonic::server::Grpc;
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;
use tower::service_fn;
use unskew::flag;

use crate::attempt::Ballista;
use crate::board::{GRACE, Member};
use crate::messages::{CHECK_IN_PATH, CheckIn, Orders};
use crate::{EXCHANGE_VERSION, LARGEST_MESSAGE_BYTES};

const POLL_PATH: &str = "/ballista.protobuf.SchedulerGrpc/PollWork";
/// A check-in is held until there are orders for its worker, or for this long.
const HOLD: Duration = Duration::from_secs(1);

pub struct Gateway {
    pub ballista: Arc<Ballista>,
    /// A file in the coordinator's state folder, and what it holds.
    pub probe: (unskew_store::Location, Vec<u8>),
}

impl Gateway {
    /// Answers one request on the port.
    pub async fn route(self: Arc<Self>, request: http::Request<Body>) -> Result<http::Response<Body>, Infallible> {
        Ok(match request.uri().path() {
            CHECK_IN_PATH => {
                let check_in =
                    service_fn(move |call: Request<CheckIn>| self.clone().check_in(call).map_ok(Response::new));
                Grpc::new(ProstCodec::default()).unary(check_in, request).await
            }
            POLL_PATH => {
                let poll =
                    service_fn(move |call: Request<PollWorkParams>| self.clone().poll(call).map_ok(Response::new));
                let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(LARGEST_MESSAGE_BYTES);
                grpc.unary(poll, request).await
            }
            _ => {
                let listen = flag("listen", None);
                Status::permission_denied(format!("this port is for workers; jobs go to the coordinator's {listen}"))
                    .into_http()
            }
        })
    }

    async fn check_in(self: Arc<Self>, request: Request<CheckIn>) -> Result<Orders, Status> {
        let call = request.into_inner();
        let CheckIn { version, worker, trouble, .. } = &call;
        if version != EXCHANGE_VERSION {
            tracing::warn!(?worker, ?version, "turned away a worker of another version");
            return Err(Status::failed_precondition(format!(
                "the worker is version {version} and the coordinator {EXCHANGE_VERSION}; build both from the same source"
            )));
        } else if !trouble.is_empty() {
            let state = flag("state", None);
            tracing::warn!(?worker, ?trouble, "turned away a worker that cannot reach {state}");
            return Err(Status::failed_precondition(format!(
                "a worker must read and write the coordinator's {state}, and this one cannot: {trouble}"
            )));
        } else if call.proof != self.probe.1 {
            return Ok(Orders { probe: self.probe.0.to_string(), released: call.draining, ..Orders::default() });
        }
        let (wake, hold) = self.arrive(&call);
        tokio::time::timeout(hold, wake.notified()).await.ok();
        Ok(self.orders(call))
    }

    /// Notes a call, and says how to hold it.
    fn arrive(&self, call: &CheckIn) -> (Arc<Notify>, Duration) {
        let now = Instant::now();
        let board = &mut *self.ballista.board.lock();
        board.confirm(&call.worker, &call.running, self.ballista.worker_timeout, now);
        let mut hold = HOLD;
        // Ballista cannot report the loss of a worker that died before its first poll.
        board.members.retain(|_, member| now < member.due + 6 * self.ballista.worker_timeout);
        let workers = board.members.len();
        let member = board.members.entry(call.worker.clone()).or_insert_with(|| {
            tracing::info!(worker = ?call.worker, "a worker joined");
            unskew_telemetry::gauge("unskew.workers", (workers + 1) as f64, &[]);
            hold = Duration::ZERO;
            Member {
                threads: call.threads.max(1) as usize,
                is_draining: false,
                called: now,
                due: now,
                lags_until: now,
                wake: Arc::default(),
            }
        });
        if board.pending > 0 && now > member.due {
            member.distrust(now);
        }
        member.is_draining = call.draining;
        member.called = now;
        member.due = now + hold + GRACE;
        (member.wake.clone(), hold)
    }

    fn orders(&self, call: CheckIn) -> Orders {
        let now = Instant::now();
        let CheckIn { worker, running, finished, draining, .. } = call;
        let board = &mut *self.ballista.board.lock();
        board.members.entry(worker.clone()).and_modify(|member| member.due = now + GRACE);
        let released = draining && board.held_by(&worker).next().is_none();
        if released && board.remove(&worker) {
            tracing::info!(?worker, "a worker drained and left");
            unskew_telemetry::gauge("unskew.workers", board.members.len() as f64, &[]);
        }
        let abandoned = running.into_iter().chain(finished).filter(|id| !board.attempts.contains_key(id)).collect();
        Orders { probe: String::new(), abandoned, released, has_work: board.next_for(&worker, now, |_| true).is_some() }
    }

    async fn poll(self: Arc<Self>, request: Request<PollWorkParams>) -> Result<PollWorkResult, Status> {
        let peer = request.remote_addr();
        let mut poll = request.into_inner();
        let registration = poll.metadata.as_mut().filter(|own| own.os_info.is_some() && own.specification.is_some());
        let (registration, peer) =
            registration.zip(peer).ok_or_else(|| Status::invalid_argument("the poll names no worker"))?;
        registration.host.get_or_insert_with(|| match peer.ip().to_canonical() {
            std::net::IpAddr::V6(address) => format!("[{address}]"),
            address => address.to_string(),
        });
        {
            let mut board = self.ballista.board.lock();
            if !board.members.contains_key(&registration.id) {
                return Err(Status::permission_denied("this worker has not been admitted"));
            }
            for (id, holder, _) in board.held_by(&registration.id) {
                holder.is_done |= poll.task_status.iter().any(|status| status.job_id == *id);
            }
        }
        // In a task of its own, so that a worker that hangs up cannot stop the scheduler half way.
        let polled = tokio::spawn(async move {
            let reply = self.ballista.scheduler.poll_work(Request::new(poll)).await?.into_inner();
            if !reply.tasks.is_empty() {
                // What waited for this worker may now be anyone's.
                self.ballista.board.lock().wake_workers(Instant::now());
            }
            Ok(reply)
        });
        polled.await.map_err(|error| Status::internal(error.to_string()))?
    }
}
