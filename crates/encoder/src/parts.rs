//! A model's settings, checked against each other.

use serde::{Deserialize, Serialize};
use unskew_store::{Error, ErrorKind, Result, Store, limits};

use crate::folder::inside;
use crate::modules::{DENSE, DenseConfig, LIST, ModelSettings, Module, NORMALIZE, POOLING, TRANSFORMER};
use crate::network::{Config, unsupported};
use crate::pooling::Pooling;
use crate::settings::{Settings, refuse_reranker};
use crate::weights::Weights;
use crate::{Folder, tokenizer};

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
    /// Whether they have length 1.
    pub normalizes: bool,
    /// `mean` or `cls`, if a vector is just that pooling of the transformer's output for the text, length aside.
    pub plain_pooling: Option<String>,
    /// Longer texts are cut to this many tokens.
    pub longest: usize,
    /// About how many multiplications a token takes.
    pub work: u64,
    /// About how much memory it takes.
    pub bytes: u64,
}

impl Description {
    /// Fails unless the model is one that can be run.
    pub fn read(store: &Store, folder: &Folder) -> Result<Self> {
        Self::if_runnable(store, folder)?
    }

    /// Fails unless it is a model of text vectors. The inner error says why it cannot be run.
    pub fn if_runnable(store: &Store, folder: &Folder) -> Result<Result<Self>> {
        let about = |error: Error| error.about(&folder.location);
        Ok(Parts::if_runnable(store, folder).map_err(about)?.map(|parts| parts.description).map_err(about))
    }
}

/// What is done after the pooling.
pub enum Step<D> {
    Dense(D),
    Normalize,
    /// Keeps so many of the first values.
    Truncate(usize),
}

pub struct Parts {
    pub description: Description,
    pub settings: Settings,
    pub config: Config,
    pub pooling: Pooling,
    pub steps: Vec<Step<(Module, DenseConfig)>>,
    pub prompt: String,
}

impl Parts {
    /// As [`Description::if_runnable`].
    pub fn if_runnable(store: &Store, folder: &Folder) -> Result<Result<Self>> {
        let whole = ModelSettings::read(store, folder)?;
        let modules: Option<Vec<Module>> = folder.optional_json(store, LIST)?;
        if modules.is_none() {
            refuse_reranker(store, folder)?;
        }
        match Self::read(store, folder, modules.as_deref(), &whole) {
            Err(error) if error.kind != ErrorKind::Input => Err(error),
            outcome => Ok(outcome),
        }
    }

    fn read(store: &Store, folder: &Folder, modules: Option<&[Module]>, whole: &ModelSettings) -> Result<Self> {
        let (pooling, rest) = match modules {
            None => (Pooling::usual(false), &[][..]),
            Some([first, second, rest @ ..]) if first.kind() == TRANSFORMER && second.kind() == POOLING => {
                (Pooling::new(&folder.json(store, &second.config())?)?, rest)
            }
            Some(others) => {
                let kinds: Vec<&str> = others.iter().map(Module::kind).collect();
                return Err(unsupported(format!("the modules {kinds:?}")));
            }
        };
        let settings = Settings::read(store, folder, modules)?;
        let config = Config::new(&folder.json(store, &inside(&settings.home, "config.json"))?)?;
        settings.check_runnable()?;
        let mut dim = pooling.dim(config.width);
        let mut bytes = Weights::open(store, folder, &settings.home)?.bytes();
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
        if let Some(kept) = whole.truncate_dim.filter(|&kept| kept < dim) {
            steps.push(Step::Truncate(kept));
            dim = kept;
        }
        if !(1..=limits::DIMENSIONS).contains(&dim) {
            let problem =
                format!("the model's vectors have {dim} dimensions, where the limit is {}", limits::DIMENSIONS);
            return Err(Error::input(problem));
        }
        let prompt = whole.prompt().unwrap_or_default();
        if prompt.len() > MOST_PROMPT_BYTES {
            let problem = format!("the model's default prompt has {} bytes, over the limit of 16 KiB", prompt.len());
            return Err(Error::input(problem).fix("shorten it in config_sentence_transformers.json"));
        }
        let tokenizer =
            folder.file(&inside(&settings.home, tokenizer::FILE)).ok_or_else(|| tokenizer::lacking(folder))?;
        let is_plain =
            only_normalizes(&steps) && prompt.is_empty() && !settings.is_lower_case() && settings.home.is_empty();
        let description = Description {
            architecture: config.architecture.to_owned(),
            dim,
            normalizes: matches!(steps.last(), Some(Step::Normalize)),
            plain_pooling: pooling.plain_name().filter(|_| is_plain).map(str::to_owned),
            longest: settings.longest().map_or(config.longest, |asked| config.longest.min(asked)),
            work: config.work(),
            bytes: bytes + TOKENIZER_GROWTH * tokenizer.size,
        };
        Ok(Self { description, settings, config, pooling, steps, prompt })
    }

    /// Whether an affine map of each token's vector is that map of the text's vector, its length aside.
    pub fn is_affine_after_last_layer(&self) -> bool {
        self.pooling.is_average() && only_normalizes(&self.steps)
    }
}

fn only_normalizes<D>(steps: &[Step<D>]) -> bool {
    steps.iter().all(|step| matches!(step, Step::Normalize))
}
