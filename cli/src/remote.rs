//! Jobs on a coordinator.

use std::path::Path;

use unskew::Client;
use unskew::v1::{JobState, ListJobsResponse, SubmitJobRequest};
use unskew_pipeline::{Error, Result};

use crate::args::{JobId, JobsCommand, Running};
use crate::failure::from_client;
use crate::progress::Bar;
use crate::show;

fn connect(running: &Running) -> Result<Client> {
    let cluster = &running.cluster;
    let missing = || Error::input("this needs a cluster").fix("give --coordinator URL, or set UNSKEW_COORDINATOR");
    let url = cluster.coordinator.as_deref().ok_or_else(missing)?;
    let read = |path: &Path| {
        std::fs::read_to_string(path).map_err(|error| Error::input(error.to_string()).about(path.display()))
    };
    let mut builder = Client::builder(url).trace_parent(unskew_telemetry::trace_parent());
    if let Some(path) = &cluster.token_file {
        builder = builder.token(&read(path)?);
    }
    if let Some(path) = &cluster.tls_ca {
        builder = builder.tls_ca(read(path)?.into_bytes());
    }
    builder.connect().map_err(from_client)
}

async fn follow(client: &Client, id: &str, as_json: bool) -> Result<u8> {
    let bar = Bar::new();
    let queued = unskew::v1::Progress { step: "queued".to_owned(), ..Default::default() };
    let report = tokio::select! {
        report = client.wait(id, |job| bar.show(job.progress.as_ref().unwrap_or(&queued))) => report.map_err(from_client)?,
        () = unskew_telemetry::interruption() => return Err(Error::system(format!("the job goes on; stop it with: unskew jobs cancel {id}"))),
    };
    drop(bar);
    show::report(&report, as_json)
}

pub async fn submit(request: SubmitJobRequest, running: &Running) -> Result<u8> {
    let client = connect(running)?;
    let request_id = Some(request.request_id.as_str()).filter(|id| !id.is_empty());
    let job = client.submit(request.spec.clone().unwrap_or_default(), request_id).await.map_err(from_client)?;
    if running.cluster.detach {
        show::json(&if running.json { unskew::json::to_full_json(&job).map_err(Error::system)? } else { job.id });
        return Ok(0);
    }
    show::note(&format!("job {}", job.id));
    follow(&client, &job.id, running.json).await
}

pub async fn manage(command: JobsCommand, running: &Running) -> Result<u8> {
    let client = connect(running)?;
    let (job, with_report) = match command {
        JobsCommand::Watch(JobId { id }) => return follow(&client, &id, running.json).await,
        JobsCommand::Delete(JobId { id }) => return client.delete(&id).await.map(|()| 0).map_err(from_client),
        JobsCommand::Get(JobId { id }) => (client.get(&id).await, true),
        JobsCommand::Cancel(JobId { id }) => (client.cancel(&id).await, false),
        JobsCommand::List { limit } => {
            let mut all = ListJobsResponse::default();
            while all.jobs.len() < limit && (all.jobs.is_empty() || !all.next_page_token.is_empty()) {
                let page = client.list((limit - all.jobs.len()).min(500) as i32, &all.next_page_token).await;
                let page = page.map_err(from_client)?;
                if page.jobs.is_empty() {
                    break;
                }
                all.jobs.extend(page.jobs);
                all.next_page_token = page.next_page_token;
            }
            if running.json {
                show::json(&unskew::json::to_full_json(&all).map_err(Error::system)?)
            } else {
                show::jobs(&all.jobs)
            }
            return Ok(0);
        }
    };
    let job = job.map_err(from_client)?;
    if running.json {
        show::json(&unskew::json::to_full_json(&job).map_err(Error::system)?);
        return Ok(0);
    }
    show::jobs(std::slice::from_ref(&job));
    if with_report && job.state() == JobState::Succeeded {
        show::report(&client.report(&job.id).await.map_err(from_client)?, false)?;
    }
    Ok(0)
}
