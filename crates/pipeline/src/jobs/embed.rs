//! `embed`, and the paper's two simple encoders of text: the mean of word vectors, and a bag of words.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew::v1::{Embed, SourceSummary, embed};
use unskew_core::Space;
use unskew_core::exec::{Context, Task, register};
use unskew_core::findings::Notes;
use unskew_core::words::Lexicon;
use unskew_glove::words::{CountWords, Splitting, each_word_or_compound, is_compound};
use unskew_math::vector::{cast, wide_add_scaled};
use unskew_store::source::Source;
use unskew_store::texts::TextShard;
use unskew_store::{Error, Location, Number, Result, Runner, Store, StoredDataset};

use super::job::Job;
use super::text_table::with_vectors;
use super::write::Destination;
use super::{read, sentences};
use crate::spec::{Reading, TextsSpec};

#[derive(Serialize, Deserialize)]
enum Encoding {
    Mean(Lexicon),
    /// Each word's dimension.
    Bag(BTreeMap<String, usize>),
}

#[derive(Serialize, Deserialize)]
pub struct EmbedTexts {
    encoding: Encoding,
    splitting: Splitting,
    dim: usize,
}

impl EmbedTexts {
    /// `None` for a text with no known word.
    fn vector(&self, text: &str) -> Option<Vec<f32>> {
        let mut sum = vec![0.0; self.dim];
        let mut known = 0.0;
        match &self.encoding {
            Encoding::Mean(lexicon) => each_word_or_compound(
                text,
                |word| lexicon.get(word).is_some(),
                |word| {
                    if let Some(row) = lexicon.get(word) {
                        wide_add_scaled(&mut sum, 1.0, &row.vector);
                        known += 1.0;
                    }
                },
            ),
            Encoding::Bag(dimensions) => self.splitting.each_word(text, |word| {
                if let Some(&dimension) = dimensions.get(word) {
                    sum[dimension] = 1.0;
                    known = 1.0;
                }
            }),
        }
        for value in &mut sum {
            *value /= known;
        }
        (known > 0.0).then(|| cast(&sum))
    }
}

register!(EmbedTexts);

impl Task for EmbedTexts {
    const NAME: &'static str = "embed";
    type Input = TextShard;
    /// The rows, and how many of them had no known word.
    type Output = (StoredDataset, u64);

    fn run(&self, shard: &TextShard, context: &dyn Context) -> Result<Self::Output> {
        let store = Store::of(context)?;
        let (texts, table) = shard.load(store)?;
        let mut unknown = 0;
        let dataset = with_vectors(store, &table, shard.column, self.dim, |rows| {
            let mut values = Vec::new();
            for text in texts.slice(rows.start, rows.len()).iter() {
                let vector = self.vector(text.unwrap_or_default());
                unknown += u64::from(vector.is_none());
                values.extend(vector.unwrap_or_else(|| vec![0.0; self.dim]));
            }
            Ok(values)
        })?;
        Ok((dataset, unknown))
    }
}

/// What turns a text into a vector.
enum Encoder {
    Vectors(Box<Source>),
    BagOfWords(usize),
}

fn embed(runner: &Runner, shards: &[TextShard], encoder: &Encoder) -> Result<(StoredDataset, Notes)> {
    let is_bag = matches!(encoder, Encoder::BagOfWords(_));
    let splitting = Splitting { unicode: true, lower_case: is_bag, with_compounds: !is_bag };
    let ranked = CountWords { splitting, lengths: 0..=usize::MAX }.ranked(runner, shards)?;
    let words: Vec<String> = ranked.into_iter().map(|(word, _)| word).collect();
    let mut notes = Notes::default();
    let task = match encoder {
        Encoder::Vectors(source) => {
            let lexicon = Lexicon::new(&runner.table(source)?, &words)?;
            lexicon.note(&mut notes, "texts", words.iter().filter(|word| !is_compound(word)));
            // These are words of the user's texts, so only the count of the missing ones is reported.
            for lookup in &mut notes.lookups {
                lookup.missing.clear();
                lookup.fallbacks.clear();
            }
            EmbedTexts { encoding: Encoding::Mean(lexicon), splitting, dim: source.content.dataset.dim() }
        }
        &Encoder::BagOfWords(size) => {
            let dim = size.min(words.len()).max(1);
            EmbedTexts { encoding: Encoding::Bag(words.into_iter().zip(0..size).collect()), splitting, dim }
        }
    };
    let (parts, unknown): (Vec<StoredDataset>, Vec<u64>) = runner.collect(&task, shards)?.into_iter().unzip();
    let dataset = StoredDataset::concat(parts)?;
    let unknown: u64 = unknown.iter().sum();
    if unknown == dataset.rows() {
        return Err(Error::input("no text has a known word"));
    } else if unknown > 0 {
        notes.warn(format!("{unknown} text(s) have no known word, and get a zero vector"));
    }
    Ok((dataset, notes))
}

fn by_words(job: &mut Job, texts: &TextsSpec, encoder: &Encoder) -> Result<Source> {
    let runner = job.runner;
    let location = Location::parse(&texts.url)?;
    let shards = super::texts::read(job, "read texts", texts)?;
    let (dataset, notes) =
        runner.step("embed", || embed(runner, &shards, encoder).map_err(|error| error.about(&location)))?;
    job.add_notes(&notes);
    Ok(Source::derived(location, dataset))
}

pub fn run(job: &mut Job, asked: &Embed) -> Result<()> {
    let destination = Destination::claim(job, &asked.dest)?;
    let texts = TextsSpec::new(&asked.texts, &asked.text_column, &asked.encoding);
    let source = match &asked.model {
        Some(embed::Model::SentenceModel(url)) => sentences::embed(job, url, &texts)?,
        Some(embed::Model::Vectors(vectors)) => {
            let vectors = read::source(job, &Reading::new(Some(vectors)), Vec::new())?.source;
            by_words(job, &texts, &Encoder::Vectors(Box::new(vectors)))?
        }
        Some(embed::Model::BagOfWords(size)) => by_words(job, &texts, &Encoder::BagOfWords(*size as usize))?,
        None => return Err(Error::system("the job names no model")),
    };
    job.report.source = Some(SourceSummary {
        format: "texts".to_owned(),
        rows: source.content.dataset.rows(),
        dimensions: source.content.dataset.dim() as u32,
        number_type: Number::F32.name().to_owned(),
        ..SourceSummary::default()
    });
    destination.write(job, &source, &Space::default())
}
