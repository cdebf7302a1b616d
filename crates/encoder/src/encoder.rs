//! A sentence model, as sentence-transformers would run it.

use std::sync::Arc;

use unskew_math::{transformer::Activation, vector::normalize_rows};
use unskew_store::{Error, Result, Store};
use xxhash_rust::xxh3::xxh3_128;

use crate::layers::Linear;
use crate::modules::{DenseConfig, Module};
use crate::network::{Network, unsupported};
use crate::parts::{Parts, Step};
use crate::pooling::Pooling;
use crate::tokens::Tokens;
use crate::weights::Weights;
use crate::{Description, Folder};

/// Enough for products to run at full speed, and few enough for a layer's output to stay in the CPU's cache.
const BATCH_TOKENS: usize = 512;

fn dense(store: &Store, folder: &Folder, module: &Module, config: &DenseConfig) -> Result<Linear> {
    let activation = match config.activation_function.as_deref().and_then(|path| path.rsplit('.').next()) {
        None | Some("Tanh") => Activation::Tanh,
        Some("Identity") => Activation::Identity,
        Some("ReLU") => Activation::Relu,
        Some("GELU") => Activation::Gelu,
        Some(other) => return Err(unsupported(format!("a Dense module with the activation {other:?}"))),
    };
    let weights = Weights::open(store, folder, &module.path)?;
    Linear::load(&weights, &["linear".to_owned()], config.in_features, config.out_features, activation)
}

/// Some texts' vectors, end to end.
#[derive(Debug, Default)]
pub struct Embeddings {
    pub values: Vec<f32>,
    /// How many texts had more tokens than the model takes.
    pub cut: u64,
}

/// A model in memory. Any number of threads can use it, each for texts of its own.
pub struct Encoder {
    tokens: Tokens,
    network: Network,
    width: usize,
    pooling: Pooling,
    /// How many of a text's first tokens are not pooled.
    unpooled: usize,
    steps: Vec<Step<Linear>>,
}

impl Encoder {
    /// The model, which a process loads once, within its memory budget.
    pub fn cached(store: &Store, folder: &Folder, description: &Description) -> Result<Arc<Self>> {
        let key = xxh3_128(&unskew_core::exec::encode(folder)?);
        store
            .model(key, description.bytes, |store| Self::load(store, folder))
            .map_err(|error| error.about(&folder.location))
    }

    fn load(store: &Store, folder: &Folder) -> Result<Self> {
        let Parts { description, settings, config, pooling, steps, prompt } = Parts::if_runnable(store, folder)??;
        let longest = description.longest;
        let tokens = Tokens::load(store, folder, &settings, longest, prompt)?;
        let load = |step: &Step<(Module, DenseConfig)>| match step {
            Step::Dense((module, config)) => dense(store, folder, module, config).map(Step::Dense),
            Step::Normalize => Ok(Step::Normalize),
            Step::Truncate(kept) => Ok(Step::Truncate(*kept)),
        };
        Ok(Self {
            network: Network::load(&config, &mut Weights::open(store, folder, &settings.home)?, longest)?,
            width: config.width,
            unpooled: if pooling.includes_prompt { 0 } else { tokens.prompt_length()? },
            steps: steps.iter().map(load).collect::<Result<_>>()?,
            pooling,
            tokens,
        })
    }

    /// Computes on this thread alone, so the same texts give the same bytes. It stops if the job is cancelled.
    pub fn embed<'a>(&self, texts: impl IntoIterator<Item = &'a str>, store: &Store) -> Result<Embeddings> {
        let Embeddings { values, cut } = self.pool(texts, store)?;
        Ok(Embeddings { values: self.finished(values)?, cut })
    }

    /// The texts' vectors before the modules that follow the pooling.
    pub(crate) fn pool<'a>(&self, texts: impl IntoIterator<Item = &'a str>, store: &Store) -> Result<Embeddings> {
        let mut embedded = Embeddings::default();
        let mut texts = texts.into_iter().peekable();
        while texts.peek().is_some() {
            let mut batch = Vec::new();
            let mut size = 0;
            while let Some(text) = texts.next_if(|_| size < BATCH_TOKENS) {
                let (tokens, is_cut) = self.tokens.of(text)?;
                embedded.cut += u64::from(is_cut);
                size += tokens.len().max(1);
                batch.push(tokens);
            }
            embedded.values.extend(self.pooled(&batch, store)?);
        }
        Ok(embedded)
    }

    fn pooled(&self, batch: &[Vec<u32>], store: &Store) -> Result<Vec<f32>> {
        // A tokenizer without special tokens gives none for an empty text.
        if batch.iter().all(Vec::is_empty) {
            return Ok(vec![0.0; batch.len() * self.pooling.dim(self.width)]);
        }
        let hidden = self.network.apply(batch, store)?;
        let mut rows = hidden.as_slice();
        let mut pooled = Vec::new();
        for text in batch {
            let (own, rest) = rows.split_at(text.len() * self.width);
            self.pooling.apply(own, self.width, self.unpooled, &mut pooled);
            rows = rest;
        }
        Ok(pooled)
    }

    pub(crate) fn finished(&self, mut vectors: Vec<f32>) -> Result<Vec<f32>> {
        let mut dim = self.pooling.dim(self.width);
        for step in &self.steps {
            match step {
                Step::Normalize => normalize_rows(&mut vectors, dim),
                Step::Truncate(kept) => {
                    vectors = vectors.chunks_exact(dim).flat_map(|row| &row[..*kept]).copied().collect()
                }
                Step::Dense(linear) => {
                    dim = linear.outputs();
                    vectors = linear.apply(&vectors);
                }
            }
        }
        if vectors.iter().any(|value| !value.is_finite()) {
            return Err(Error::input("the model gives a value that is not finite").fix("check its weights"));
        }
        Ok(vectors)
    }
}
