//! A client that rides out a coordinator's restart.

use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use futures::TryFutureExt;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Request, Response, Status};
use tonic_types::StatusExt;

use crate::v1::jobs_client::JobsClient;
use crate::v1::{
    CancelJobRequest, DeleteJobRequest, GetJobRequest, GetReportRequest, Job, JobSpec, JobState, ListJobsRequest,
    ListJobsResponse, Report, SubmitJobRequest, WatchJobRequest,
};

const LARGEST_REPLY_BYTES: usize = 256 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The client's own settings are wrong.
    #[error("{0}")]
    Settings(String),
    /// `field` is its path, such as `spec.debias.methods`, if one field is at fault.
    #[error("{message}")]
    InvalidSpec { field: Option<String>, message: String },
    #[error("{0}")]
    Unauthenticated(String),
    /// A URL is outside what the coordinator allows.
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    NotFound(String),
    /// The request id or the output belongs to another job, or the job is not in a state for this.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    QueueFull(String),
    #[error("cannot reach the coordinator: {0}")]
    Unavailable(String),
    /// `bad_input` says that running it again would not help.
    #[error("{message}")]
    JobFailed { message: String, bad_input: bool },
    #[error("the job was cancelled")]
    JobCancelled,
    #[error("{}", .0.message())]
    Other(Box<Status>),
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let message = status.message().to_owned();
        // Only the transport's own failures have a source.
        let cause = std::iter::successors(std::error::Error::source(&status), |cause| cause.source()).last();
        match (status.code(), cause) {
            (_, Some(cause)) => Self::Unavailable(cause.to_string()),
            (Code::Unavailable, _) => Self::Unavailable(message),
            (Code::InvalidArgument | Code::OutOfRange, _) => {
                let violation =
                    status.get_details_bad_request().and_then(|details| details.field_violations.into_iter().next());
                Self::InvalidSpec { field: violation.map(|violation| violation.field), message }
            }
            (Code::Unauthenticated, _) => Self::Unauthenticated(message),
            (Code::PermissionDenied, _) => Self::Denied(message),
            (Code::NotFound, _) => Self::NotFound(message),
            (Code::AlreadyExists | Code::FailedPrecondition, _) => Self::Conflict(message),
            (Code::ResourceExhausted, _) => Self::QueueFull(message),
            _ => Self::Other(Box::new(status)),
        }
    }
}

/// How to reach a coordinator.
#[derive(Clone)]
pub struct ClientBuilder {
    url: String,
    token: Option<String>,
    authority_pem: Option<Vec<u8>>,
    trace_parent: Option<String>,
    patience: Duration,
}

impl ClientBuilder {
    /// The bearer token to send.
    pub fn token(self, token: &str) -> Self {
        Self { token: Some(token.trim().to_owned()), ..self }
    }

    /// Trusts this certificate authority in place of the system's.
    pub fn tls_ca(self, pem: Vec<u8>) -> Self {
        Self { authority_pem: Some(pem), ..self }
    }

    /// A W3C `traceparent`, so that a job's spans join the caller's trace.
    pub fn trace_parent(self, trace_parent: Option<String>) -> Self {
        Self { trace_parent, ..self }
    }

    /// How long [`Client::wait`] keeps trying a coordinator that has gone away. Five minutes by default.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Call it inside a Tokio runtime. The connection is made at the first request.
    pub fn connect(self) -> Result<Client, Error> {
        let scheme = if self.authority_pem.is_some() { "https" } else { "http" };
        let url = if self.url.contains("://") { self.url } else { format!("{scheme}://{}", self.url) };
        let settings = |what: &str| Error::Settings(format!("{what} is not valid"));
        let mut endpoint = Endpoint::from_shared(url.clone()).map_err(|_| settings("the coordinator's URL"))?;
        if url.starts_with("https://") {
            let tls = match self.authority_pem {
                Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            endpoint = endpoint.tls_config(tls).map_err(|_| settings("the certificate authority"))?;
        } else if scheme == "https" {
            return Err(Error::Settings(
                "a certificate authority was given, so the URL must start with https://".into(),
            ));
        }
        let pings = Duration::from_secs(10);
        let channel =
            endpoint.connect_timeout(pings).http2_keep_alive_interval(pings).keep_alive_timeout(pings).connect_lazy();
        let mut headers = Vec::new();
        for (name, value) in
            [("authorization", self.token.map(|token| format!("Bearer {token}"))), ("traceparent", self.trace_parent)]
        {
            let Some(value) = value else { continue };
            let mut value: AsciiMetadataValue = value.parse().map_err(|_| settings(&format!("the {name} header")))?;
            value.set_sensitive(name == "authorization");
            headers.push((name, value));
        }
        Ok(Client {
            jobs: JobsClient::new(channel).max_decoding_message_size(LARGEST_REPLY_BYTES),
            headers,
            patience: self.patience,
        })
    }
}

#[derive(Debug, Clone)]
pub struct Client {
    jobs: JobsClient<Channel>,
    headers: Vec<(&'static str, AsciiMetadataValue)>,
    patience: Duration,
}

impl Client {
    /// `url` is `http://HOST:PORT` or `https://HOST:PORT`.
    pub fn builder(url: &str) -> ClientBuilder {
        ClientBuilder {
            url: url.to_owned(),
            token: None,
            authority_pem: None,
            trace_parent: None,
            patience: Duration::from_secs(300),
        }
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        self.headers.iter().for_each(|(name, value)| drop(request.metadata_mut().insert(*name, value.clone())));
        request
    }

    /// Repeats a call that is safe to repeat, for as long as `patience`.
    async fn retry<T, F>(&self, patience: Duration, call: impl Fn(JobsClient<Channel>) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        let start = Instant::now();
        let attempt = || call(self.jobs.clone()).map_ok(Response::into_inner).map_err(Error::from);
        let pauses = ConstantBuilder::new().with_delay(RETRY_PAUSE).with_jitter().without_max_times();
        attempt.retry(pauses).when(|error| matches!(error, Error::Unavailable(_)) && start.elapsed() < patience).await
    }

    /// Submits a job once, even if the reply is lost: without a `request_id`, one is made up for the retries.
    pub async fn submit(&self, spec: JobSpec, request_id: Option<&str>) -> Result<Job, Error> {
        let request_id = request_id.map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned);
        let message = &SubmitJobRequest { spec: Some(spec), request_id };
        let patience = self.patience.min(Duration::from_secs(10));
        self.retry(patience, |mut jobs| async move { jobs.submit_job(self.request(message.clone())).await }).await
    }

    pub async fn get(&self, id: &str) -> Result<Job, Error> {
        Ok(self.jobs.clone().get_job(self.request(GetJobRequest { id: id.to_owned() })).await?.into_inner())
    }

    /// A page of jobs, newest first. The first page's token is empty.
    pub async fn list(&self, page_size: i32, page_token: &str) -> Result<ListJobsResponse, Error> {
        let request = self.request(ListJobsRequest { page_size, page_token: page_token.to_owned() });
        Ok(self.jobs.clone().list_jobs(request).await?.into_inner())
    }

    pub async fn cancel(&self, id: &str) -> Result<Job, Error> {
        Ok(self.jobs.clone().cancel_job(self.request(CancelJobRequest { id: id.to_owned() })).await?.into_inner())
    }

    pub async fn delete(&self, id: &str) -> Result<(), Error> {
        self.jobs.clone().delete_job(self.request(DeleteJobRequest { id: id.to_owned() })).await?;
        Ok(())
    }

    pub async fn report(&self, id: &str) -> Result<Report, Error> {
        let request = || self.request(GetReportRequest { id: id.to_owned() });
        self.retry(self.patience, |mut jobs| async move { jobs.get_report(request()).await }).await
    }

    /// Follows a job to its end, calling `on_change` with each state, and returns its report.
    pub async fn wait(&self, id: &str, mut on_change: impl FnMut(&Job)) -> Result<Report, Error> {
        let request = || self.request(WatchJobRequest { id: id.to_owned() });
        loop {
            let mut changes =
                self.retry(self.patience, |mut jobs| async move { jobs.watch_job(request()).await }).await?;
            while let Ok(Some(job)) = changes.message().await {
                on_change(&job);
                match (job.state(), job.error.unwrap_or_default()) {
                    (JobState::Succeeded, _) => return self.report(id).await,
                    (JobState::Cancelled, _) => return Err(Error::JobCancelled),
                    (JobState::Failed, error) => {
                        return Err(Error::JobFailed { message: error.message, bad_input: error.bad_input });
                    }
                    _ => {}
                }
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}
