//! The `Jobs` service, and who may call it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures::Stream;
use subtle::ConstantTimeEq;
use tonic::service::Interceptor;
use tonic::{Request, Response, Status};
use unskew::v1::jobs_server::Jobs;
use unskew::v1::{
    CancelJobRequest, DeleteJobRequest, DeleteJobResponse, GetJobRequest, GetReportRequest, Job, ListJobsRequest,
    ListJobsResponse, Report, SubmitJobRequest, WatchJobRequest,
};
use unskew_store::{Error, Result};

use crate::queue::Queue;
use crate::status::refusal;

const LONGEST_REQUEST_ID: usize = 128;
const SHORTEST_TOKEN: usize = 16;
/// Progress changes with every shard, far faster than anyone reads it.
const BETWEEN_UPDATES: Duration = Duration::from_millis(50);
/// How long a cancel waits, so that it can usually return the job as cancelled.
const CANCEL_WAIT: Duration = Duration::from_secs(5);

fn header<'a, T>(request: &'a Request<T>, name: &str) -> Option<&'a str> {
    request.metadata().get(name)?.to_str().ok()
}

pub struct Service(pub Arc<Queue>);

impl Service {
    async fn blocking<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Arc<Queue>) -> Result<T, Status> + Send + 'static,
    ) -> Result<Response<T>, Status> {
        let queue = self.0.clone();
        tokio::task::spawn_blocking(move || call(&queue))
            .await
            .map_err(|error| Status::internal(error.to_string()))?
            .map(Response::new)
    }
}

#[tonic::async_trait]
impl Jobs for Service {
    type WatchJobStream = Pin<Box<dyn Stream<Item = Result<Job, Status>> + Send>>;

    async fn submit_job(&self, request: Request<SubmitJobRequest>) -> Result<Response<Job>, Status> {
        let trace_parent = header(&request, "traceparent").filter(|value| value.len() < 100).map(str::to_owned);
        let SubmitJobRequest { spec, request_id } = request.into_inner();
        if request_id.len() > LONGEST_REQUEST_ID {
            return Err(refusal(
                Error::input(format!("it is over the limit of {LONGEST_REQUEST_ID} bytes")).about("request_id"),
            ));
        }
        self.blocking(|queue| queue.submit(spec, request_id, trace_parent)).await
    }

    async fn get_job(&self, request: Request<GetJobRequest>) -> Result<Response<Job>, Status> {
        self.0.get(&request.get_ref().id).map(Response::new)
    }

    async fn watch_job(&self, request: Request<WatchJobRequest>) -> Result<Response<Self::WatchJobStream>, Status> {
        let states = futures::stream::unfold(Some((self.0.watch(&request.get_ref().id)?, true)), |watching| async {
            let (mut changes, is_first) = watching?;
            if !is_first {
                tokio::time::timeout(BETWEEN_UPDATES, changes.clone().wait_for(|job| job.state().has_ended()))
                    .await
                    .ok();
                changes.changed().await.ok()?;
            }
            let job = Job { spec: None, ..changes.borrow_and_update().clone() };
            let next = (!job.state().has_ended()).then_some((changes, false));
            Some((Ok(job), next))
        });
        Ok(Response::new(Box::pin(states)))
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Result<Response<ListJobsResponse>, Status> {
        let ListJobsRequest { page_size, page_token } = request.into_inner();
        let size = match page_size {
            ..0 => return Err(Status::invalid_argument("page_size: it is negative")),
            0 => 50,
            size => size.min(500) as usize,
        };
        let after = Some(page_token.as_str()).filter(|token| !token.is_empty());
        if after.is_some_and(|token| uuid::Uuid::try_parse(token).is_err()) {
            return Err(Status::invalid_argument("page_token: it is not from an earlier page"));
        }
        let mut jobs = self.0.list(after, size + 1);
        let next_page_token = if jobs.len() > size { jobs[size - 1].id.clone() } else { String::new() };
        jobs.truncate(size);
        Ok(Response::new(ListJobsResponse { jobs, next_page_token }))
    }

    async fn cancel_job(&self, request: Request<CancelJobRequest>) -> Result<Response<Job>, Status> {
        let id = request.into_inner().id;
        let mut changes = self.0.watch(&id)?;
        self.blocking(move |queue| queue.cancel(&id)).await?;
        tokio::time::timeout(CANCEL_WAIT, changes.wait_for(|job| job.state().has_ended())).await.ok();
        Ok(Response::new(changes.borrow().clone()))
    }

    async fn delete_job(&self, request: Request<DeleteJobRequest>) -> Result<Response<DeleteJobResponse>, Status> {
        self.blocking(move |queue| queue.delete(&request.get_ref().id).map(|()| DeleteJobResponse {})).await
    }

    async fn get_report(&self, request: Request<GetReportRequest>) -> Result<Response<Report>, Status> {
        self.blocking(move |queue| queue.report(&request.get_ref().id)).await
    }
}

/// The bearer tokens that are accepted. With none, everyone is.
#[derive(Clone, Default)]
pub struct BearerTokens(Arc<Vec<String>>);

impl BearerTokens {
    pub fn read(path: &std::path::Path) -> Result<Self> {
        let text = unskew_engine::read_secret(path)?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let tokens: Vec<String> = lines.filter(|line| !line.is_empty()).map(str::to_owned).collect();
        if tokens.is_empty() || tokens.iter().any(|token| token.len() < SHORTEST_TOKEN) {
            let problem = format!("it needs a token of {SHORTEST_TOKEN} or more characters on each line");
            return Err(Error::input(problem).about(path.display()).fix("make one with: openssl rand -hex 32"));
        }
        Ok(Self(Arc::new(tokens)))
    }
}

impl Interceptor for BearerTokens {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        let offered = match header(&request, "authorization").and_then(|value| value.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token,
            _ => "",
        };
        let is_known =
            self.0.iter().fold(false, |known, token| known | bool::from(token.as_bytes().ct_eq(offered.as_bytes())));
        if is_known || self.0.is_empty() {
            Ok(request)
        } else {
            Err(Status::unauthenticated("a valid bearer token is needed"))
        }
    }
}
