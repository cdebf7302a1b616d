//! A sentence model, as sentence-transformers would run it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use unskew_math::{transformer::Activation, vector::normalize_rows};
use unskew_store::{Error, Result, Store, limits};

use crate::Folder;
use crate::folder::inside;
use crate::layers::Linear;
use crate::modules::{DENSE, DenseConfig, LIST, ModelSettings, Module, NORMALIZE, POOLING, TRANSFORMER};
use crate::network::{Config, Network, unsupported};
use crate::pooling::Pooling;
use crate::tokens::Tokens;
use crate::weights::Weights;

/// Enough for products to run at full speed, and few enough for a layer's output to stay in the CPU's cache.
const BATCH_TOKENS: usize = 512;
/// About how much a tokenizer grows from its file, while it is parsed.
const TOKENIZER_GROWTH: u64 = 16;
/// A default prompt is tokenised again with every text. Real ones are a sentence or two.
const MOST_PROMPT_BYTES: usize = 16 << 10;

/// What a model's settings tell, before its weights are read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    /// Such as `BERT`.
    pub architecture: String,
    /// The length of its vectors.
    pub dim: usize,
    /// Whether its last module scales them to length 1.
    pub normalizes: bool,
    /// Longer texts are cut to this many tokens.
    pub longest: usize,
    /// About how many multiplications a token takes.
    pub work: u64,
    /// About how much memory it takes.
    pub bytes: u64,
}

/// A module after the pooling.
enum Step<D> {
    Dense(D),
    Normalize,
}

/// A model's settings, checked against each other.
struct Parts {
    description: Description,
    home: String,
    config: Config,
    pooling: Pooling,
    /// Without a last Normalize.
    steps: Vec<Step<(Module, DenseConfig)>>,
    prompt: String,
    is_lower_case: bool,
}

impl Parts {
    fn read(store: &Store, folder: &Folder) -> Result<Self> {
        let modules: Option<Vec<Module>> = folder.optional_json(store, LIST)?;
        let (home, pooling, mut rest) = match modules.as_deref() {
            None => (String::new(), Value::Null, &[][..]),
            Some([first, second, rest @ ..]) if first.kind() == TRANSFORMER && second.kind() == POOLING => {
                (first.path.clone(), folder.json(store, &second.config())?, rest)
            }
            Some(others) => {
                let kinds: Vec<&str> = others.iter().map(Module::kind).collect();
                return Err(unsupported(format!("the modules {kinds:?}")));
            }
        };
        let config = Config::new(folder.json(store, &inside(&home, "config.json"))?)?;
        let pooling = Pooling::new(&pooling)?;
        let normalizes = rest.last().is_some_and(|last| last.kind() == NORMALIZE);
        rest = &rest[..rest.len() - usize::from(normalizes)];
        let mut dim = pooling.dim(config.width);
        let mut bytes = Weights::open(store, folder, &home)?.bytes();
        let mut steps = Vec::new();
        for module in rest {
            steps.push(match module.kind() {
                NORMALIZE => Step::Normalize,
                DENSE => {
                    let dense: DenseConfig = folder.json(store, &module.config())?;
                    if dim != dense.in_features || dense.use_residual {
                        return Err(unsupported("a Dense module with a residual, or that does not fit the one before"));
                    }
                    dim = dense.out_features;
                    bytes += Weights::open(store, folder, &module.path)?.bytes();
                    Step::Dense((module.clone(), dense))
                }
                other => return Err(unsupported(format!("the module {other:?}"))),
            });
        }
        if !(1..=limits::DIMENSIONS).contains(&dim) {
            let problem =
                format!("the model's vectors have {dim} dimensions, where the limit is {}", limits::DIMENSIONS);
            return Err(Error::input(problem));
        }
        let tokenizer = folder.file(&inside(&home, "tokenizer.json"));
        let tokenizer =
            tokenizer.ok_or_else(|| folder.lacks("tokenizer.json").fix("save its fast tokenizer into the folder"))?;
        let optional = |name| folder.optional_json::<Value>(store, &inside(&home, name)).map(Option::unwrap_or_default);
        let own = optional("sentence_bert_config.json")?;
        let asked = own["max_seq_length"].as_f64().or(optional("tokenizer_config.json")?["model_max_length"].as_f64());
        let description = Description {
            architecture: config.architecture.to_owned(),
            dim,
            normalizes,
            longest: asked.map_or(config.longest, |asked| config.longest.min(asked as usize)),
            work: config.work(),
            bytes: bytes + TOKENIZER_GROWTH * tokenizer.size,
        };
        let prompt = ModelSettings::read(store, folder)?.prompt().unwrap_or_default();
        if prompt.len() > MOST_PROMPT_BYTES {
            let problem = format!("the model's default prompt has {} bytes, over the limit of 16 KiB", prompt.len());
            return Err(Error::input(problem).fix("shorten it in config_sentence_transformers.json"));
        }
        Ok(Self { description, home, config, pooling, steps, prompt, is_lower_case: own["do_lower_case"] == true })
    }
}

impl Description {
    /// Fails unless the model is one that can be run.
    pub fn read(store: &Store, folder: &Folder) -> Result<Self> {
        Parts::read(store, folder).map(|parts| parts.description).map_err(|error| error.about(&folder.location))
    }
}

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
    /// As they are before a last Normalize, which is where an eraser goes.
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
    pub fn load(store: &Store, folder: &Folder) -> Result<Self> {
        let Parts { description, home, config, pooling, steps, prompt, is_lower_case } = Parts::read(store, folder)?;
        let longest = description.longest;
        let tokens = Tokens::load(store, folder, &inside(&home, "tokenizer.json"), longest, prompt, is_lower_case)?;
        let load = |step: &Step<(Module, DenseConfig)>| match step {
            Step::Dense((module, config)) => dense(store, folder, module, config).map(Step::Dense),
            Step::Normalize => Ok(Step::Normalize),
        };
        Ok(Self {
            network: Network::load(&config, &mut Weights::open(store, folder, &home)?, longest)?,
            width: config.width,
            unpooled: if pooling.includes_prompt { 0 } else { tokens.prompt_length()? },
            steps: steps.iter().map(load).collect::<Result<_>>()?,
            pooling,
            tokens,
        })
    }

    /// Computes on this thread alone, so the same texts give the same bytes. It stops if the job is cancelled.
    pub fn embed<'a>(&self, texts: impl IntoIterator<Item = &'a str>, store: &Store) -> Result<Embeddings> {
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
            embedded.values.extend(self.finished(self.pooled(&batch, store)?));
        }
        if embedded.values.iter().any(|value| !value.is_finite()) {
            return Err(Error::input("the model gives a value that is not finite").fix("check its weights"));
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

    fn finished(&self, mut vectors: Vec<f32>) -> Vec<f32> {
        let mut dim = self.pooling.dim(self.width);
        for step in &self.steps {
            match step {
                Step::Normalize => normalize_rows(&mut vectors, dim),
                Step::Dense(linear) => {
                    dim = linear.outputs();
                    vectors = linear.apply(&vectors);
                }
            }
        }
        vectors
    }
}
