//! The commands and their flags.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};
use unskew_pipeline::{family_names, method_names};

fn listed(names: impl Iterator<Item = &'static str>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

/// Remove a protected attribute, such as gender, from embeddings, and report how well that worked.
///
/// A SOURCE is a file, a folder of files, a model folder, hf://OWNER/MODEL, or an s3://, gs://, az:// or https:// URL.
/// unskew detects its format from the content. In a SOURCE, {latest} stands for the complete folder whose name sorts
/// last.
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
    /// Remove an attribute from embeddings, and write the new embeddings, the eraser and a report
    #[command(
        after_help = "Examples:\n  unskew debias --model hf://sentence-transformers/all-MiniLM-L6-v2 --out out\n  unskew debias glove.txt --out out\n  unskew debias table.parquet --label-column gender --method mp --method leace --out out"
    )]
    Debias {
        #[command(flatten)]
        measured: Measured,
        #[command(flatten)]
        erasing: Box<Erasing>,
    },
    /// Measure bias in embeddings without changing them, or test a saved eraser on them
    Evaluate {
        #[command(flatten)]
        measured: Measured,
        /// Test this saved eraser.safetensors on SOURCE. Repeat the flag to compare several erasers
        #[arg(long, value_name = "FILE", help_heading = "Evaluation")]
        eraser: Vec<String>,
    },
    /// Apply a saved eraser to other vectors, such as queries or new rows
    Apply {
        /// An eraser.safetensors file written by `unskew debias`
        eraser: String,
        #[command(flatten)]
        source: SourceFlags,
        /// The output file, whose extension selects the format. A trailing / writes a folder of Arrow files
        dest: String,
    },
    /// Convert embeddings to another format
    Convert {
        #[command(flatten)]
        source: SourceFlags,
        /// The output file, whose extension selects the format: .txt, .vec, .bin, .csv, .tsv, .jsonl, .npy,
        /// .safetensors, .arrow, .arrows or .parquet. A trailing / writes a folder of Arrow files
        dest: String,
    },
    /// Validate embeddings, and show their format, shape, number type and first tokens
    Inspect(SourceFlags),
    /// Find exact nearest neighbours by cosine similarity
    #[command(alias = "neighbors")]
    Neighbours {
        #[command(flatten)]
        source: SourceFlags,
        /// The queries: a file with one word per line, or embeddings in any format
        #[arg(long, value_name = "FILE")]
        queries: String,
        /// The number of neighbours to find for each query
        #[arg(short, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
        k: u32,
        /// Copy this column of SOURCE into the results. Can be repeated
        #[arg(long, value_name = "NAME")]
        column: Vec<String>,
        /// The output file, with the columns query, rank, token and score
        #[arg(long, value_name = "FILE.parquet")]
        out: String,
    },
    /// Compute embeddings for a table of texts
    Embed(Embed),
    /// Build a saved eraser into a sentence-transformers model of any architecture
    Fold {
        /// An eraser.safetensors fitted on this model's embeddings, by any method except transport and hard
        eraser: String,
        /// The model's folder, or hf://OWNER/MODEL
        model: String,
        /// The output folder for the new model
        dest: String,
    },
    /// Train GloVe, or debias a GloVe model by reweighting its training documents
    #[command(subcommand)]
    Glove(crate::glove::GloveCommand),
    /// Run a job described in JSON, as printed by --print-job
    Run {
        /// The JSON file, or - for standard input
        #[arg(value_name = "JOB.json")]
        job: PathBuf,
    },
}

#[derive(Debug, Subcommand)]
pub enum JobsCommand {
    /// List jobs, newest first
    List {
        /// The maximum number of jobs to show
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show a job, and its report if it has one
    Get(JobId),
    /// Wait for a job to finish, then show its report
    Watch(JobId),
    /// Stop a job, and remove what it wrote
    Cancel(JobId),
    /// Delete the record of a finished job. Its output files are kept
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
    /// Turn off formula escaping in CSV and TSV. By default, text that a spreadsheet would run, such as =1+1, is
    /// written with a leading apostrophe, which is removed on reading
    #[arg(long, global = true)]
    pub verbatim: bool,
    /// The random seed [default: 0]
    #[arg(long, global = true, value_name = "N")]
    pub seed: Option<u64>,
    /// The number of threads. It does not affect the result [default: one per core, but at most one per 128MiB of
    /// --memory]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// How much memory this process may use to hold rows, such as 512MB
    #[arg(long, global = true, value_name = "SIZE", default_value = unskew_pipeline::DEFAULT_MEMORY)]
    pub memory: ByteSize,
    /// The number of rows per shard, the batch that one thread works on [default: about 16 MB of rows]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub shard_rows: Option<u32>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print the job as JSON for `unskew run` or grpcurl, instead of running it
    #[arg(long, global = true)]
    pub print_job: bool,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// Run the job on the cluster with this coordinator, such as http://127.0.0.1:50051
    #[arg(long, global = true, value_name = "URL", env = "UNSKEW_COORDINATOR")]
    pub coordinator: Option<String>,
    /// A file containing the bearer token for the coordinator
    #[arg(long, global = true, value_name = "FILE", env = "UNSKEW_TOKEN_FILE")]
    pub token_file: Option<PathBuf>,
    /// The CA certificate used to verify the coordinator [default: the system's CAs]
    #[arg(long, global = true, value_name = "FILE", env = "UNSKEW_TLS_CA")]
    pub tls_ca: Option<PathBuf>,
    /// An idempotency key. Submitting it again waits for the first job instead of starting another
    #[arg(long, global = true, value_name = "ID")]
    pub request_id: Option<String>,
    /// Print the job's id and exit without waiting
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
    /// The column that holds each row's word or id [default: detected]
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub token_column: Option<String>,
    /// The column of vectors, the prefix of columns such as d0, d1, …, or a model's tensor [default: detected]
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub vector_column: Option<String>,
    /// The tokens for a .npy or .safetensors file: a file with one per line, or a tokenizer.json
    #[arg(long, value_name = "FILE", help_heading = "Reading")]
    pub vocab: Option<String>,
    /// The encoding of all input text files, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub encoding: Option<String>,
}

#[derive(Debug, Args)]
pub struct Measured {
    /// The embeddings: a file, a folder, hf://OWNER/MODEL or a URL. With --model, a table of texts
    #[arg(required_unless_present = "model")]
    pub source: Option<String>,
    /// The output folder for the report and each method's eraser and embeddings. {time} stands for the job's start time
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
    /// The sentence model that embeds SOURCE's texts: a folder, hf://OWNER/MODEL, or URL#NAME for an OpenAI-compatible
    /// endpoint (set its key in UNSKEW_MODEL_KEY). Except for an endpoint, debias also writes the model with the eraser
    /// built in. Without labels, unskew finds the attribute by swapping the --swap words in the texts. Without SOURCE,
    /// it uses built-in texts
    #[arg(long, value_name = "MODEL")]
    pub model: Option<String>,
    /// The column of texts [default: text]
    #[arg(long, value_name = "NAME")]
    pub text_column: Option<String>,
    /// The words that mark the attribute: `gender` for English words such as he, she and they, or a table with one
    /// column per class, whose file name is used as the attribute's name. With labels, this adds a test of how far
    /// swapping the words moves an embedding [default: gender]
    #[arg(long, value_name = "gender|FILE")]
    pub swap: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Labels")]
pub struct LabelFlags {
    /// Derive labels from two words: the rows nearest each word form two classes, and rows in between form a neutral
    /// class [default: he,she]
    #[arg(long, value_name = "WORD,WORD", value_delimiter = ',')]
    pub axis: Vec<String>,
    /// Like --axis, but with two lists of words, from a table with the columns `token` and `pole`
    #[arg(long, value_name = "FILE")]
    pub axis_words: Option<String>,
    /// Read labels from a table with the columns `token` and `label`, and optionally `split`, `group` and `task`
    #[arg(long, value_name = "FILE")]
    pub labels: Option<String>,
    /// The column that holds the attribute to erase. Unlabelled rows are erased too, but not used for fitting. Repeat
    /// the flag to erase several attributes
    #[arg(long, value_name = "NAME")]
    pub label_column: Vec<String>,
    /// Treat several labels as one class, named after the first, as in male,m,man. Repeat the flag for each class. Rows
    /// with any other label count as unlabelled
    #[arg(long, value_name = "NAME,SPELLING")]
    pub class: Vec<String>,
    /// A column that holds a numeric attribute to erase, such as age. Can be repeated
    #[arg(long, value_name = "NAME")]
    pub numeric_column: Vec<String>,
    /// The column that assigns each row to train, dev or test [default: split, if it has those values]
    #[arg(long, value_name = "NAME")]
    pub split_column: Option<String>,
    /// Ignore the `split` column, and split at random into 49% train, 21% dev and 30% test
    #[arg(long)]
    pub random_split: bool,
    /// Compare the classes separately within each value of this column, such as a language
    #[arg(long, value_name = "NAME")]
    pub group_column: Option<String>,
    /// The column of labels for a downstream task that erasure should preserve, such as profession. The classes are
    /// compared within each of its values
    #[arg(long, value_name = "NAME")]
    pub task_column: Option<String>,
    /// Keep rows that share a value of this column, such as a person's id, in the same split
    #[arg(long, value_name = "NAME")]
    pub unit_column: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Erasing")]
pub struct Erasing {
    #[arg(long, value_name = "METHOD", value_delimiter = ',')]
    #[arg(help = format!("The erasure method: one of {}. Repeat the flag to compare methods [default: mp, or tie and counterfactual for --model without labels]", listed(method_names())))]
    pub method: Vec<String>,
    #[command(flatten)]
    pub settings: crate::settings::Flags,
    /// For `hard`: word pairs that define the bias direction
    #[arg(long, value_name = "FILE")]
    pub pairs: Option<String>,
    /// For `hard`: word pairs to make symmetric about that direction
    #[arg(long, value_name = "FILE")]
    pub equalize: Option<String>,
    /// For `hard`: words to leave unchanged
    #[arg(long, value_name = "FILE")]
    pub keep: Option<String>,
    /// Erase within each value of the task, and fail if no task is given [default: on if a task is given]
    #[arg(long)]
    pub within_task: bool,
    /// Erase across all rows even though a task is given. This harms a task that correlates with the attribute
    #[arg(long)]
    pub overall: bool,
    /// After evaluation, refit the eraser on all labelled rows, and write that one
    #[arg(long)]
    pub refit: bool,
    /// Scale vectors to length 1 after erasing, for inner-product indexes [default: on if all input vectors have length
    /// 1]
    #[arg(long)]
    pub normalize: bool,
    /// Do not rescale vectors after erasing. A vector's length may then reveal the attribute
    #[arg(long)]
    pub no_normalize: bool,
    /// The output format, such as txt, txt.gz or parquet. Use arrow/ or parquet/ for a folder [default: the format of
    /// SOURCE]
    #[arg(long, value_name = "EXT")]
    pub output_format: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Evaluation")]
pub struct EvaluationFlags {
    #[arg(long, value_name = "FAMILY,...", value_delimiter = ',')]
    #[arg(help = format!("The families of metrics to compute: none, or any of {} [default: all that the inputs allow]", listed(family_names())))]
    pub metrics: Vec<String>,
    /// A JSON file of word embedding association tests. Add #ID to select one test. The built-in set `caliskan` is the
    /// default with --axis he,she
    #[arg(long, value_name = "FILE[#ID]")]
    pub weat: Vec<String>,
    /// A similarity benchmark with the columns `word1`, `word2` and `score`, or with --model, `sentence1`, `sentence2`
    /// and `score`
    #[arg(long, value_name = "FILE")]
    pub similarity: Vec<String>,
    /// An analogy benchmark with the columns `a`, `b`, `c` and `d`: a is to b as c is to d
    #[arg(long, value_name = "FILE")]
    pub analogies: Vec<String>,
    /// A list of professions, for the bias_by_neighbours metrics
    #[arg(long, value_name = "FILE")]
    pub professions: Vec<String>,
    /// A list of words whose nearest neighbours are compared before and after erasure [default: 40 common words]
    #[arg(long, alias = "neighbors", value_name = "FILE")]
    pub neighbours: Vec<String>,
    /// Search queries whose top 100 results are audited: embeddings in any format, one word per line, or texts with
    /// --model
    #[arg(long, value_name = "FILE")]
    pub queries: Option<String>,
    /// Relevance judgements for --queries, as a BEIR or TREC qrels file
    #[arg(long, value_name = "FILE")]
    pub relevance: Option<String>,
    /// Compare INLP with this many runs that remove random directions
    #[arg(long, value_name = "RUNS")]
    pub random_control: Option<u32>,
    /// A gate: exit with status 3 if this condition holds after erasure, as in 'leakage/strongest>0.6'
    #[arg(long, value_name = "METRIC>VALUE")]
    pub fail_if: Vec<String>,
    /// An earlier report to compare with, so that --fail-if can test delta(METRIC). {passed} in the path stands for the
    /// last run that passed its gates. #SPACE selects one of that report's results, such as #mp
    #[arg(long, value_name = "REPORT.json[#SPACE]")]
    pub baseline: Option<String>,
}

#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("encoder").required(true))]
pub struct Embed {
    /// A CSV, TSV, JSON Lines, Arrow or Parquet table, or a file with one text per line
    pub texts: String,
    /// The output file: the input table plus an `embedding` column. Its extension selects the format
    pub dest: String,
    /// Use a sentence model: a folder, hf://OWNER/MODEL, or URL#NAME for an OpenAI-compatible endpoint (set its key in
    /// UNSKEW_MODEL_KEY)
    #[arg(long, value_name = "MODEL", group = "encoder")]
    pub model: Option<String>,
    /// Embed each text as the mean of its words' vectors in this SOURCE
    #[arg(long, value_name = "SOURCE", group = "encoder")]
    pub vectors: Option<String>,
    /// Embed each text as a binary bag of the N most frequent words
    #[arg(long, value_name = "N", group = "encoder")]
    pub bag_of_words: Option<u32>,
    /// The column of texts [default: text]
    #[arg(long, value_name = "NAME")]
    pub text_column: Option<String>,
    #[command(flatten)]
    pub reading: ReadingFlags,
}
