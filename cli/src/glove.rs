//! The flags of `glove train` and `glove debias`, and their specs.

use clap::{Args, Subcommand, value_parser};
use unskew::v1::{self, JobSpec};
use unskew_pipeline::{Result, sets};

#[derive(Debug, Subcommand)]
pub enum GloveCommand {
    /// Train GloVe vectors on a corpus
    Train(Train),
    /// Trace a bias to documents, and re-embed words as if those had counted for less (SC-GloVe)
    Debias(Debias),
}

#[derive(Debug, Args)]
pub struct Corpus {
    /// Text with a document on each line, a folder of text files, or JSON Lines or Parquet
    corpus: String,
    /// The column of texts in a table [default: text]
    #[arg(long, value_name = "NAME")]
    text_column: Option<String>,
    /// The encoding of the text if it is not UTF-8
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Lower-case, and split words by Unicode's rules [default: split on white space]
    #[arg(long)]
    tokenize: bool,
    /// Drop documents of fewer words
    #[arg(long, value_name = "N")]
    min_length: Option<u64>,
    /// Drop documents of more words
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_length: Option<u64>,
}

#[derive(Debug, Args)]
pub struct Train {
    #[command(flatten)]
    corpus: Corpus,
    /// The folder for vocab.txt, vectors.bin and vectors.txt
    #[arg(long, value_name = "DIR")]
    out: String,
    /// The vectors' length
    #[arg(long, value_name = "N", default_value_t = 75, value_parser = value_parser!(u32).range(1..))]
    dim: u32,
    /// How far apart two words may be and still count
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u32).range(1..))]
    window: u32,
    /// The count at which a pair has its full weight
    #[arg(long, value_name = "X", default_value_t = 100.0, value_parser = positive)]
    x_max: f64,
    /// Drop rarer words
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u64).range(1..))]
    min_count: u64,
    /// Passes over the pairs
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = value_parser!(u32).range(1..))]
    epochs: u32,
    /// Use another model's vocab.txt in place of counting one
    #[arg(long, value_name = "FILE")]
    vocab: Option<String>,
}

#[derive(Debug, Args)]
pub struct Debias {
    #[command(flatten)]
    corpus: Corpus,
    /// A folder with vocab.txt and vectors.bin, from `glove train` or from Stanford's GloVe
    #[arg(long, value_name = "DIR")]
    model: String,
    /// The folder for the corrected model, documents.parquet and the report
    #[arg(long, value_name = "DIR")]
    out: String,
    /// The tests to correct, such as caliskan#weat8. Repeat it to correct several together
    #[arg(long, value_name = "FILE[#ID]", required = true)]
    weat: Vec<String>,
    /// Train again on the weighted counts, which corrects the whole model
    #[arg(long)]
    retrain: bool,
    /// Repeat over this many training seeds, for a mean and an interval
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    trials: Option<u32>,
    /// As trained, for a model that does not record it
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    window: Option<u32>,
    /// As trained, for a model that does not record it
    #[arg(long, value_name = "X", value_parser = positive)]
    x_max: Option<f64>,
    /// Epochs of any new training [default: the model's own, or else 300]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    epochs: Option<u32>,
    /// Tests to measure and not to fit [default: caliskan]
    #[arg(long, value_name = "FILE[#ID]")]
    check_weat: Vec<String>,
    /// A table of `a`, `b`, `c` and `d`, to measure before and after
    #[arg(long, value_name = "FILE")]
    analogies: Vec<String>,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| *value > 0.0).ok_or("it must be a positive number")
}

impl From<Corpus> for Option<v1::Corpus> {
    fn from(flags: Corpus) -> Self {
        Some(v1::Corpus {
            url: flags.corpus,
            text_column: flags.text_column.unwrap_or_default(),
            encoding: flags.encoding.unwrap_or_default(),
            tokenize: flags.tokenize,
            min_length: flags.min_length.unwrap_or_default(),
            max_length: flags.max_length.unwrap_or_default(),
        })
    }
}

impl GloveCommand {
    pub fn spec(self) -> Result<JobSpec> {
        Ok(match self {
            Self::Train(Train { corpus, out, dim, window, x_max, min_count, epochs, vocab }) => {
                let vocab = vocab.unwrap_or_default();
                v1::GloveTrain { corpus: corpus.into(), out, dim, window, x_max, min_count, epochs, vocab }.into()
            }
            Self::Debias(flags) => {
                let encoding = flags.corpus.encoding.as_deref();
                v1::GloveDebias {
                    weats: sets::read_all(&flags.weat, encoding, sets::weats)?.concat(),
                    check_weats: sets::read_all(&flags.check_weat, encoding, sets::weats)?.concat(),
                    analogies: sets::read_all(&flags.analogies, encoding, sets::analogies)?,
                    corpus: flags.corpus.into(),
                    model: flags.model,
                    out: flags.out,
                    retrain: flags.retrain,
                    trials: flags.trials.unwrap_or_default(),
                    window: flags.window.unwrap_or_default(),
                    x_max: flags.x_max.unwrap_or_default(),
                    epochs: flags.epochs.unwrap_or_default(),
                }
                .into()
            }
        })
    }
}
