//! The commands and their flags.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};
use unskew_pipeline::{family_names, method_names};

fn listed(names: impl Iterator<Item = &'static str>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

/// Erase a protected attribute from embeddings, and see what that did and what it left.
///
/// A SOURCE is a file, a folder of parts, a model's folder, hf://OWNER/MODEL, or an s3://, gs://, az:// or
/// https:// URL. Its format is told from its content. {latest} in it is the last complete folder by name.
#[derive(Debug, Parser)]
#[command(
    name = "unskew",
    version,
    after_help = "Exit status: 0 done, 1 failed, 2 bad usage or input, 3 a gate tripped."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub running: Running,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    #[command(flatten)]
    Job(Box<JobCommand>),
    /// List, follow, cancel or delete a coordinator's jobs
    #[command(subcommand)]
    Jobs(JobsCommand),
}

#[derive(Debug, Subcommand)]
pub enum JobCommand {
    /// Fit erasers, rewrite every row, and report before and after
    #[command(
        after_help = "Examples:\n  unskew debias --model hf://sentence-transformers/all-MiniLM-L6-v2 --out out\n  unskew debias glove.txt --out out\n  unskew debias table.parquet --label-column gender --method mp --method leace --out out"
    )]
    Debias {
        #[command(flatten)]
        measured: Measured,
        #[command(flatten)]
        erasing: Box<Erasing>,
    },
    /// Report on embeddings without changing them, or check a saved eraser on them
    Evaluate {
        #[command(flatten)]
        measured: Measured,
        /// An eraser.safetensors to measure on these rows, without fitting. Repeat it to compare several
        #[arg(long, value_name = "FILE", help_heading = "Evaluation")]
        eraser: Vec<String>,
    },
    /// Apply a saved eraser to other vectors, such as queries or new rows
    Apply {
        /// An eraser.safetensors from `unskew debias`
        eraser: String,
        #[command(flatten)]
        source: SourceFlags,
        /// Where to write. Its ending picks the format; DEST/ is a folder of Arrow shards
        dest: String,
    },
    /// Write embeddings in another format
    Convert {
        #[command(flatten)]
        source: SourceFlags,
        /// Ends in .txt, .vec, .bin, .csv, .tsv, .jsonl, .npy, .safetensors, .arrow, .arrows or .parquet;
        /// DEST/ is a folder of Arrow shards
        dest: String,
    },
    /// Check every row, and show the format, shape, type, warnings and first tokens
    Inspect(SourceFlags),
    /// Find exact nearest neighbours by cosine
    #[command(alias = "neighbors")]
    Neighbours {
        #[command(flatten)]
        source: SourceFlags,
        /// A word on each line, or embeddings in any format
        #[arg(long, value_name = "FILE")]
        queries: String,
        /// Neighbours for each query
        #[arg(short, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
        k: u32,
        /// A column of SOURCE to give beside each neighbour. Repeat it for more
        #[arg(long, value_name = "NAME")]
        column: Vec<String>,
        /// Where to write the columns query, rank, token and score
        #[arg(long, value_name = "FILE.parquet")]
        out: String,
    },
    /// Turn a table of texts into a table of embeddings
    Embed(Embed),
    /// Put a saved eraser in a sentence-transformers model of any architecture
    Fold {
        /// An eraser.safetensors that was fitted on the model's vectors, by any method but transport
        eraser: String,
        /// The model's folder, or hf://OWNER/MODEL
        model: String,
        /// The folder to write the model to
        dest: String,
    },
    /// Train GloVe, or correct a model by reweighting its documents
    #[command(subcommand)]
    Glove(crate::glove::GloveCommand),
    /// Run a job from the JSON that --print-job shows and grpcurl takes
    Run {
        /// The file, or - for standard input
        #[arg(value_name = "JOB.json")]
        job: PathBuf,
    },
}

#[derive(Debug, Subcommand)]
pub enum JobsCommand {
    /// List jobs, newest first
    List {
        /// Show at most this many
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show a job, and its report if it has one
    Get(JobId),
    /// Follow a job to its end, and show its report
    Watch(JobId),
    /// Stop a job, and remove what it wrote
    Cancel(JobId),
    /// Forget a job that has ended. Its output stays
    Delete(JobId),
}

#[derive(Debug, Args)]
pub struct JobId {
    /// The job's id, from `unskew jobs list`
    pub id: String,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// Replace the output if it exists. Only files that unskew wrote are removed
    #[arg(long, global = true)]
    pub overwrite: bool,
    /// Write CSV and TSV cells as they are, even those that a spreadsheet would run, and read the source's as they
    /// are. Otherwise text such as =1+1 gets an apostrophe before it, which reading takes off
    #[arg(long, global = true)]
    pub verbatim: bool,
    /// Seeds every random choice [default: 0]
    #[arg(long, global = true, value_name = "N")]
    pub seed: Option<u64>,
    /// Threads in this process. The result does not depend on it [default: one for each core, as far as
    /// --memory has 128MiB for each]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Memory for rows in this process, such as 512MB
    #[arg(long, global = true, value_name = "SIZE", default_value = unskew_pipeline::DEFAULT_MEMORY)]
    pub memory: ByteSize,
    /// Rows in a shard [default: about 16 MB]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub shard_rows: Option<u32>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print the job as JSON for `unskew run` or grpcurl, and do not run it
    #[arg(long, global = true)]
    pub print_job: bool,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// Send the job to a coordinator, such as http://127.0.0.1:50051
    #[arg(long, global = true, value_name = "URL", env = "UNSKEW_COORDINATOR")]
    pub coordinator: Option<String>,
    /// A file with the coordinator's bearer token
    #[arg(long, global = true, value_name = "FILE", env = "UNSKEW_TOKEN_FILE")]
    pub token_file: Option<PathBuf>,
    /// The certificate of the authority that signed the coordinator's [default: the system's]
    #[arg(long, global = true, value_name = "FILE", env = "UNSKEW_TLS_CA")]
    pub tls_ca: Option<PathBuf>,
    /// Submitting the same id again follows the first job, and starts no other
    #[arg(long, global = true, value_name = "ID")]
    pub request_id: Option<String>,
    /// Print the job's id, and do not wait for it
    #[arg(long, global = true)]
    pub detach: bool,
}

#[derive(Debug, Args)]
pub struct SourceFlags {
    /// The embeddings: a file, a folder, hf://OWNER/MODEL or a URL
    pub source: String,
    #[command(flatten)]
    pub reading: ReadingFlags,
}

#[derive(Debug, Args)]
pub struct ReadingFlags {
    /// The column that names the rows, where a table is ambiguous
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub token_column: Option<String>,
    /// The column of vectors, the stem of columns such as d0, d1, …, or a model's tensor
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub vector_column: Option<String>,
    /// The tokens of a .npy or .safetensors file: one on each line, or a tokenizer.json
    #[arg(long, value_name = "FILE", help_heading = "Reading")]
    pub vocab: Option<String>,
    /// The encoding of the job's text files if it is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub encoding: Option<String>,
}

#[derive(Debug, Args)]
pub struct Measured {
    /// The embeddings: a file, a folder, hf://OWNER/MODEL or a URL. With --model, the texts
    #[arg(required_unless_present = "model")]
    pub source: Option<String>,
    /// The folder for the report and, for each method, its eraser and embeddings. {time} in it is the job's start
    #[arg(long, value_name = "DIR")]
    pub out: String,
    #[command(flatten)]
    pub sentences: Sentences,
    #[command(flatten)]
    pub reading: ReadingFlags,
    #[command(flatten)]
    pub labels: LabelFlags,
    #[command(flatten)]
    pub evaluation: EvaluationFlags,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Sentence models")]
pub struct Sentences {
    /// A folder or hf://OWNER/MODEL that embeds SOURCE's texts, and is written with each eraser in it; or URL#NAME, an OpenAI-compatible endpoint whose key is in UNSKEW_MODEL_KEY. With no labels, gender words are swapped in those texts, or without SOURCE in built-in ones
    #[arg(long, value_name = "MODEL")]
    pub model: Option<String>,
    /// The column of texts [default: text]
    #[arg(long, value_name = "NAME")]
    pub text_column: Option<String>,
    /// The words to swap or tie: gender for English he, she and they, or a table with a column for each class, whose name names the attribute. With labels, the report also shows how far swapping moves a text [default: gender]
    #[arg(long, value_name = "gender|FILE")]
    pub swap: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Labels")]
pub struct LabelFlags {
    /// Label the rows nearest each of two words, and a neutral class [default: he,she]
    #[arg(long, value_name = "WORD,WORD", value_delimiter = ',')]
    pub axis: Vec<String>,
    /// The same, from a table of `token` and `pole`
    #[arg(long, value_name = "FILE")]
    pub axis_words: Option<String>,
    /// A table of `token` and `label`, and optionally `split`, `group` and `task`
    #[arg(long, value_name = "FILE")]
    pub labels: Option<String>,
    /// SOURCE's own column of labels. A row with an empty one is rewritten, but not fitted on. Repeat it to erase several attributes at once
    #[arg(long, value_name = "NAME")]
    pub label_column: Vec<String>,
    /// The spellings of one class, its name first, as in male,m,man. Repeat it for each class. A row with any other label is unlabelled
    #[arg(long, value_name = "NAME,SPELLING")]
    pub class: Vec<String>,
    /// SOURCE's column of an attribute that is a number, such as age. It can be repeated too
    #[arg(long, value_name = "NAME")]
    pub numeric_column: Vec<String>,
    /// SOURCE's column of train, dev or test [default: split, if it holds those]
    #[arg(long, value_name = "NAME")]
    pub split_column: Option<String>,
    /// Split 49%, 21% and 30% at random, as for a SOURCE with no column named split
    #[arg(long)]
    pub random_split: bool,
    /// SOURCE's column of groups, within each of which the classes are contrasted
    #[arg(long, value_name = "NAME")]
    pub group_column: Option<String>,
    /// SOURCE's column of the task that should survive. The classes are contrasted within each of its values
    #[arg(long, value_name = "NAME")]
    pub task_column: Option<String>,
    /// SOURCE's column of units: rows that belong together, such as one person's, and stay in one split
    #[arg(long, value_name = "NAME")]
    pub unit_column: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Erasing")]
pub struct Erasing {
    #[arg(long, value_name = "METHOD", value_delimiter = ',')]
    #[arg(help = format!("One of {}. Repeat it to compare them [default: mp, or tie and counterfactual for --model without labels]", listed(method_names())))]
    pub method: Vec<String>,
    #[command(flatten)]
    pub settings: crate::settings::Flags,
    /// For `hard`: pairs of words that define the direction
    #[arg(long, value_name = "FILE")]
    pub pairs: Option<String>,
    /// For `hard`: pairs of words to make symmetric
    #[arg(long, value_name = "FILE")]
    pub equalize: Option<String>,
    /// For `hard`: words to leave as they are
    #[arg(long, value_name = "FILE")]
    pub keep: Option<String>,
    /// Contrast the classes within each value of the task, and fail if there is none [default: whenever there is one]
    #[arg(long)]
    pub within_task: bool,
    /// Make the classes alike overall, although a task is given. That harms a task that goes with the attribute
    #[arg(long)]
    pub overall: bool,
    /// After measuring, fit the eraser that is written on all labelled rows
    #[arg(long)]
    pub refit: bool,
    /// Scale rows to unit length after erasing, for inner-product indexes [default: if they all had it]
    #[arg(long)]
    pub normalize: bool,
    /// Do not restore unit length. A row's length may then give the attribute away
    #[arg(long)]
    pub no_normalize: bool,
    /// Such as txt, txt.gz or parquet; arrow/ or parquet/ for a folder [default: the source's own]
    #[arg(long, value_name = "EXT")]
    pub output_format: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Evaluation")]
pub struct EvaluationFlags {
    #[arg(long, value_name = "FAMILY,...", value_delimiter = ',')]
    #[arg(help = format!("none, or any of {} [default: all that the inputs allow]", listed(family_names())))]
    pub metrics: Vec<String>,
    /// Association tests in JSON; #ID picks one. The file `caliskan` is built in, and is the default with he,she
    #[arg(long, value_name = "FILE[#ID]")]
    pub weat: Vec<String>,
    /// A table of `word1`, `word2` and `score`; with --model, of `sentence1`, `sentence2` and `score`
    #[arg(long, value_name = "FILE")]
    pub similarity: Vec<String>,
    /// A table of `a`, `b`, `c` and `d`
    #[arg(long, value_name = "FILE")]
    pub analogies: Vec<String>,
    /// A list of professions, for bias by neighbours
    #[arg(long, value_name = "FILE")]
    pub professions: Vec<String>,
    /// A list of words whose neighbours are compared [default: 40 common words]
    #[arg(long, alias = "neighbors", value_name = "FILE")]
    pub neighbours: Vec<String>,
    /// Embeddings in any format, a word on each line or, with --model, texts, whose hundred nearest rows are audited
    #[arg(long, value_name = "FILE")]
    pub queries: Option<String>,
    /// Which rows are relevant to which of --queries, by their ids: BEIR's or TREC's qrels
    #[arg(long, value_name = "FILE")]
    pub relevance: Option<String>,
    /// Compare INLP with removing random directions, over this many runs
    #[arg(long, value_name = "RUNS")]
    pub random_control: Option<u32>,
    /// Exit with 3 if this holds in an erased space, such as 'leakage/strongest>0.6'
    #[arg(long, value_name = "METRIC>VALUE")]
    pub fail_if: Vec<String>,
    /// An earlier report, whose changes gates read as delta(METRIC). {passed} in it is the last run whose gates passed, and #SPACE names the space to compare with
    #[arg(long, value_name = "REPORT.json[#SPACE]")]
    pub baseline: Option<String>,
}

#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("encoder").required(true))]
pub struct Embed {
    /// A CSV, TSV, JSON Lines or Parquet table, or a text on each line
    pub texts: String,
    /// Where to write the table with an `embedding` column. Its ending picks the format
    pub dest: String,
    /// Use a sentence model: a folder, hf://OWNER/MODEL, or URL#NAME of an OpenAI-compatible endpoint whose key is in UNSKEW_MODEL_KEY
    #[arg(long, value_name = "MODEL", group = "encoder")]
    pub model: Option<String>,
    /// Average the vectors of each text's words
    #[arg(long, value_name = "SOURCE", group = "encoder")]
    pub vectors: Option<String>,
    /// Mark which of the N commonest words each text has
    #[arg(long, value_name = "N", group = "encoder")]
    pub bag_of_words: Option<u32>,
    /// The column of texts [default: text]
    #[arg(long, value_name = "NAME")]
    pub text_column: Option<String>,
    #[command(flatten)]
    pub reading: ReadingFlags,
}
