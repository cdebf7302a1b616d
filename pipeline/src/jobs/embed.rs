//! `embed`: the paper's two simple encoders of text, the mean of word vectors and a bag of words.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unskew::v1::{Embed, SourceSummary, embed};
use unskew_math::vector::{cast, wide_add_scaled};
use unskew_store::source::Source;
use unskew_store::texts::{self, TextShard};
use unskew_store::{Dataset, Error, Layout, Location, Number, Result, ShardWriter, Store};

use super::write::Destination;
use super::{Job, read};
use crate::exec::Task;
use crate::findings::Findings;
use crate::lexicon::Lexicon;
use crate::space::Space;
use crate::spec::given;
use crate::words::{CountWords, Splitting};

const VALUES_A_SHARD: usize = 4 << 20;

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
        let (mut sum, mut known) = (vec![0.0; self.dim], 0.0);
        self.splitting.each_word(text, |word| match &self.encoding {
            Encoding::Mean(lexicon) => lexicon.get(word).into_iter().for_each(|row| {
                wide_add_scaled(&mut sum, 1.0, &row.vector);
                known += 1.0;
            }),
            Encoding::Bag(dimensions) => {
                dimensions.get(word).into_iter().for_each(|&dimension| (sum[dimension], known) = (1.0, 1.0))
            }
        });
        sum.iter_mut().for_each(|value| *value /= known);
        (known > 0.0).then(|| cast(&sum))
    }
}

impl Task for EmbedTexts {
    const NAME: &'static str = "embed";
    type Input = TextShard;
    /// The rows, and how many of them had no known word.
    type Output = (Dataset, u64);

    fn run(&self, shard: &TextShard, store: &Store) -> Result<Self::Output> {
        let (texts, table) = shard.load(store)?;
        if table.column_by_name("embedding").is_some() {
            return Err(Error::input("the table of texts already has a column \"embedding\"").fix("rename or drop it"));
        }
        let fields: Vec<_> = table.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
        let mut shards = ShardWriter::new(store, Layout::of_texts(fields, shard.column, self.dim, Number::F32));
        let (step, mut unknown) = (VALUES_A_SHARD / self.dim, 0);
        for start in (0..table.num_rows()).step_by(step) {
            let (count, mut values) = (step.min(table.num_rows() - start), Vec::new());
            for text in texts.slice(start, count).iter() {
                let vector = self.vector(text.unwrap_or_default());
                unknown += u64::from(vector.is_none());
                values.extend(vector.unwrap_or_else(|| vec![0.0; self.dim]));
            }
            shards.write(values, table.slice(start, count).columns().to_vec())?;
        }
        Ok((shards.finish(), unknown))
    }
}

pub fn run(job: &mut Job, asked: &Embed) -> Result<()> {
    let destination = Destination::claim(job, &asked.dest)?;
    let (vectors, bag_size) = match &asked.model {
        Some(embed::Model::Vectors(vectors)) => (Some(read::source(job, Some(vectors), None)?), 0),
        Some(embed::Model::BagOfWords(size)) => (None, *size as usize),
        None => (None, 0),
    };
    let (column, shard_rows) = (given(&asked.text_column).unwrap_or("text"), job.shard_rows());
    let shards = job.step("read texts", |runner, _| {
        texts::read(runner.store, &asked.texts, column, given(&asked.encoding), true, shard_rows)
    })?;
    let dataset = job.step("embed", |runner, report| {
        let splitting = Splitting { unicode: true, lower_case: vectors.is_none() };
        let words: Vec<String> = CountWords { splitting, lengths: 0..=usize::MAX }
            .ranked(runner, &shards)?
            .into_iter()
            .map(|(word, _)| word)
            .collect();
        let (encoding, dim) = match &vectors {
            Some(source) => (Encoding::Mean(Lexicon::new(runner, source, &words)?), source.content.dataset.dim()),
            None => (Encoding::Bag(words.iter().cloned().zip(0..bag_size).collect()), bag_size.min(words.len()).max(1)),
        };
        if let Encoding::Mean(lexicon) = &encoding {
            lexicon.note(report, "texts", &words);
        }
        let (parts, unknown): (Vec<Dataset>, Vec<u64>) =
            runner.collect(&EmbedTexts { encoding, splitting, dim }, &shards)?.into_iter().unzip();
        let (dataset, unknown) = (Dataset::concat(parts)?, unknown.iter().sum::<u64>());
        if unknown == dataset.rows() {
            return Err(Error::input("no text has a known word").about(Location::parse(&asked.texts)?));
        } else if unknown > 0 {
            report.warn(format!("{unknown} text(s) have no known word, and get a zero vector"));
        }
        let (format, number_type) = ("texts".to_owned(), Number::F32.name().to_owned());
        report.source = Some(SourceSummary {
            format,
            rows: dataset.rows(),
            dimensions: dim as u32,
            number_type,
            ..SourceSummary::default()
        });
        Ok(dataset)
    })?;
    destination.write(job, &Source::derived(Location::parse(&asked.texts)?, dataset), &Space::default())
}
