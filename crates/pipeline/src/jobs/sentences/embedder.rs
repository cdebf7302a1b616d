//! What turns texts into vectors: a model that a worker runs, or one behind an endpoint.

use serde::{Deserialize, Serialize};
use unskew::v1::EncoderSummary;
use unskew_core::ModelId;
use unskew_core::exec::{Context, Task, register};
use unskew_encoder::{Description, Encoder, Folder};
use unskew_store::endpoint::{Endpoint, TEXTS_AT_ONCE};
use unskew_store::{Error, Result, Runner, Store};

use crate::jobs::job::Job;

/// Multiplications: about a second or two on one core.
const WORK_A_RUN: u64 = 50_000_000_000;
const FEWEST_TOKENS: u64 = 1024;
const MOST_TOKENS: u64 = 16_384;

/// A model that can be run.
#[derive(Clone, Serialize, Deserialize)]
pub struct SentenceModel {
    pub folder: Folder,
    pub description: Description,
    pub id: ModelId,
}

/// A model that cannot, and why.
#[derive(Serialize, Deserialize)]
pub struct Unrunnable {
    pub folder: Folder,
    pub reason: Error,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Embedder {
    Local(Box<SentenceModel>),
    Remote { endpoint: Endpoint, dim: usize },
}

/// How many texts a task embeds.
#[derive(Serialize, Deserialize)]
pub struct RunSize {
    pub tokens: usize,
    /// No text counts for more.
    pub longest: usize,
}

/// Asks an endpoint for its dimension. Only workers have its key.
#[derive(Serialize, Deserialize)]
struct Probe;

register!(Probe);

impl Task for Probe {
    const NAME: &'static str = "probe endpoint";
    type Input = Endpoint;
    type Output = usize;

    fn run(&self, endpoint: &Endpoint, context: &dyn Context) -> Result<usize> {
        endpoint.dim(Store::of(context)?)
    }
}

impl Embedder {
    fn find(runner: &Runner, url: &str) -> Result<Result<Self, Unrunnable>> {
        if let Some(endpoint) = Endpoint::parse(url)? {
            return Ok(Ok(Self::Remote { dim: runner.one(&Probe, endpoint.clone())?, endpoint }));
        }
        let folder = Folder::locate(runner.store, url)?;
        Ok(match Description::if_runnable(runner.store, &folder)? {
            Ok(description) => {
                Ok(Self::Local(Box::new(SentenceModel { id: folder.id(runner.store)?, folder, description })))
            }
            Err(reason) => Err(Unrunnable { folder, reason }),
        })
    }

    pub fn open(job: &mut Job, url: &str) -> Result<Result<Self, Unrunnable>> {
        let opened = job.runner.step("read model", || Self::find(job.runner, url))?;
        job.report.encoder = opened.as_ref().ok().map(|embedder| EncoderSummary {
            architecture: embedder.local().map_or("endpoint", |model| &model.description.architecture).to_owned(),
            longest: embedder.local().map_or(0, |model| model.description.longest as u32),
            ..EncoderSummary::default()
        });
        Ok(opened)
    }

    /// The model, if its weights are at hand.
    pub fn local(&self) -> Option<&SentenceModel> {
        if let Self::Local(model) = self { Some(model) } else { None }
    }

    pub fn id(&self) -> ModelId {
        match self {
            Self::Local(model) => model.id.clone(),
            Self::Remote { endpoint, .. } => ModelId { fingerprint: String::new(), name: endpoint.name.clone() },
        }
    }

    pub fn dim(&self) -> usize {
        match self {
            Self::Local(model) => model.description.dim,
            Self::Remote { dim, .. } => *dim,
        }
    }

    pub fn run_size(&self) -> RunSize {
        match self.local().map(|model| &model.description) {
            Some(model) => RunSize {
                tokens: (WORK_A_RUN / model.work).clamp(FEWEST_TOKENS, MOST_TOKENS) as usize,
                longest: model.longest,
            },
            None => RunSize { tokens: TEXTS_AT_ONCE, longest: 1 },
        }
    }

    /// The vectors, and how many texts are known to have been cut. `first` is the number of the first text in its table.
    pub fn embed(&self, store: &Store, texts: &[&str], first: u64) -> Result<(Vec<f32>, u64)> {
        match self {
            Self::Local(model) => {
                let embedded = Encoder::cached(store, &model.folder, &model.description)?
                    .embed(texts.iter().copied(), store)
                    .map_err(|error| error.about(&model.folder.location))?;
                Ok((embedded.values, embedded.cut))
            }
            Self::Remote { endpoint, dim } => Ok((endpoint.embed(store, texts, first, *dim)?, 0)),
        }
    }
}
