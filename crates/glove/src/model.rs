//! A model's folder, in Stanford GloVe's layouts, with our settings beside them.

use std::sync::Arc;

use arrow_array::StringArray;
use serde::{Deserialize, Serialize};
use unskew_math::Matrix;
use unskew_store::output::Output;
use unskew_store::source::{Source, pin_verified, resolve_latest};
use unskew_store::{
    Error, Layout, Location, Number, Object, Place, Result, ShardWriter, Store, formats, limits, sheet,
};

use crate::words::{CountWords, Splitting};

const FORMAT_VERSION: u32 = 1;
/// Holds w + u, and is written like any source.
pub const TEXT_FILE: &str = "vectors.txt";
pub const FILES: [&str; 4] = ["vocab.txt", "vectors.bin", TEXT_FILE, "model.json"];
const SHARD_WORDS: usize = 8192;

/// Each word and its count, in order of row.
pub type WordCounts = Vec<(String, u64)>;

/// `model.json`. A model that was trained elsewhere has 0 epochs, since its seed and epochs are not known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrainingSettings {
    pub format_version: u32,
    pub dim: u32,
    pub window: u32,
    pub x_max: f64,
    pub min_count: u64,
    pub epochs: u32,
    pub seed: u64,
    pub tokenize: bool,
    pub min_length: u64,
    /// With 0, no limit.
    pub max_length: u64,
    /// Whether it came from `glove debias`, and so no longer fits the plain counts.
    pub debiased: bool,
}

impl TrainingSettings {
    pub fn new() -> Self {
        Self { format_version: FORMAT_VERSION, ..Self::default() }
    }

    pub fn counter(&self) -> CountWords {
        let longest = if self.max_length == 0 { usize::MAX } else { self.max_length as usize };
        CountWords {
            splitting: Splitting { unicode: self.tokenize, lower_case: self.tokenize, with_compounds: false },
            lengths: self.min_length as usize..=longest,
        }
    }
}

#[derive(Clone)]
pub struct GloveModel {
    pub vocabulary: WordCounts,
    pub settings: TrainingSettings,
    /// Each w with its b.
    pub words: Matrix,
    /// Each u with its c.
    pub contexts: Matrix,
}

pub fn read_vocabulary(store: &Store, object: &Object) -> Result<WordCounts> {
    let text = sheet::read_text(store, object, None)?;
    let entry = |(line, text): (u64, &str)| {
        let entry = text
            .trim_ascii()
            .rsplit_once([' ', '\t'])
            .and_then(|(word, count)| Some((word.to_owned(), count.parse().ok()?)));
        entry.ok_or_else(|| Error::input("this is not a word and its count").about(object.name()).at(Place::Line(line)))
    };
    (1..).zip(text.lines()).filter(|(_, text)| !text.trim_ascii().is_empty()).map(entry).collect()
}

fn read_settings(store: &Store, object: &Object) -> Result<TrainingSettings> {
    let is_valid = |settings: &TrainingSettings| {
        settings.format_version == FORMAT_VERSION && (1..=1000).contains(&settings.window) && settings.x_max > 0.0
    };
    let settings = serde_json::from_slice(&store.read_all(object)?).ok().filter(is_valid);
    settings
        .ok_or_else(|| Error::input("these are not settings that this version of unskew wrote").about(object.name()))
}

/// A model's files, pinned.
#[derive(Serialize, Deserialize)]
pub struct StoredModel {
    pub location: Location,
    vocabulary: Object,
    vectors: Object,
    pub settings: Option<TrainingSettings>,
}

impl StoredModel {
    pub fn find(store: &Store, url: &str) -> Result<Self> {
        let location = Location::parse(&resolve_latest(store, url)?)?;
        let pin = |name: &str| pin_verified(store, &location.join(name)?);
        let Some(vectors) = pin("vectors.bin")?.map_or_else(|| pin("vectors.bin.gz"), |found| Ok(Some(found)))? else {
            let problem = match pin("vectors.txt")?.is_some() || store.pin(&location)?.is_some() {
                true => "a text-only model lacks the context vectors and biases",
                false => "there is no vectors.bin here",
            };
            return Err(Error::input(problem)
                .about(location)
                .fix("give a folder with vocab.txt and vectors.bin, as from Stanford's -binary 2"));
        };
        let vocabulary =
            pin("vocab.txt")?.ok_or_else(|| Error::input("there is no vocab.txt here").about(&location))?;
        let settings = pin("model.json")?.map(|object| read_settings(store, &object)).transpose()?;
        // Raw floats can start like any compressed file, so only the name says that they are one.
        let vectors = if vectors.name().ends_with(".gz") { formats::unpack(store, &vectors)? } else { vectors };
        Ok(Self { location, vocabulary, vectors, settings })
    }

    pub fn load(&self, store: &Store, settings: TrainingSettings) -> Result<GloveModel> {
        let vocabulary = read_vocabulary(store, &self.vocabulary)?;
        let size = self.vectors.size as usize;
        let width = size
            .checked_div(16 * vocabulary.len())
            .filter(|&width| width * 16 * vocabulary.len() == size && (2..=limits::DIMENSIONS).contains(&width));
        let refusal = |problem: String| Error::input(problem).about(self.vectors.name());
        let width = width.ok_or_else(|| {
            refusal(format!("its size is not that of two rows of f64 for each of the {} words", vocabulary.len()))
        })?;
        let bytes = store.read(&self.vectors, 0..self.vectors.size)?;
        let values: Vec<f64> = bytes.as_chunks().0.iter().map(|&value| f64::from_le_bytes(value)).collect();
        drop(bytes);
        if !values.iter().all(|value| value.abs() < 1e6) {
            return Err(refusal("a value is NaN or huge, so these are not GloVe's parameters".to_owned()));
        }
        let (words, contexts) = values.split_at(values.len() / 2);
        let settings = TrainingSettings { dim: width as u32 - 1, ..settings };
        Ok(GloveModel {
            vocabulary,
            settings,
            words: Matrix::from_values(width, words),
            contexts: Matrix::from_values(width, contexts),
        })
    }
}

impl GloveModel {
    /// The word vectors alone, or with `summed` w + u, as a source.
    pub fn source(&self, store: &Store, summed: bool) -> Result<Source> {
        let dim = self.settings.dim as usize;
        let mut shards = ShardWriter::new(store, Layout::of_words(dim, Number::F32));
        for (shard, entries) in self.vocabulary.chunks(SHARD_WORDS).enumerate() {
            let vector = |word: usize| {
                self.words.row(word)[..dim]
                    .iter()
                    .zip(self.contexts.row(word))
                    .map(move |(w, u)| if summed { w + u } else { *w } as f32)
            };
            let tokens = StringArray::from_iter_values(entries.iter().map(|(word, _)| word));
            let values = (shard * SHARD_WORDS..).take(entries.len()).flat_map(vector).collect();
            shards.write(values, vec![Arc::new(tokens)])?;
        }
        Ok(Source::derived(Location::Local("vectors.txt".into()), shards.finish()))
    }

    /// Writes all of [`FILES`] but [`TEXT_FILE`].
    pub fn write(&self, output: &Output) -> Result<()> {
        let [vocab, binary, _, settings] = FILES;
        let lines: String = self.vocabulary.iter().map(|(word, count)| format!("{word} {count}\n")).collect();
        output.put(vocab, lines.as_bytes())?;
        output.stream(binary, |out| {
            let mut rows = self.words.rows().chain(self.contexts.rows());
            Ok(rows.try_for_each(|row| {
                out.write_all(row.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().as_flattened())
            })?)
        })?;
        output.put(settings, (serde_json::to_string_pretty(&self.settings).map_err(Error::system)? + "\n").as_bytes())
    }
}
