//! Each document's differential bias, and where the test words go when documents count for less.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use unskew_core::exec::{Context, Task, register};
use unskew_math::influence::WordLoss;
use unskew_math::vector::{add_scaled, dot, unit};
use unskew_math::weat::Associations;
use unskew_math::{Cholesky, Matrix};
use unskew_store::texts::TextShard;
use unskew_store::{Error, Object, Result, Runner, Store, quoted};

use crate::corpus::{COUNT_UNIT, CorpusReader, add_up, key, reduce, unkey};
use crate::model::GloveModel;

/// How often one document has a test word with one context.
struct Entry {
    /// Its position in its shard.
    document: usize,
    slot: usize,
    context: u32,
    count: f64,
}

/// An [`Entry`] in scratch, with the count in two halves.
type StoredEntry = [u32; 5];

impl From<StoredEntry> for Entry {
    fn from([document, slot, context, high, low]: StoredEntry) -> Self {
        Self { document: document as usize, slot: slot as usize, context, count: key(high, low) as f64 * COUNT_UNIT }
    }
}

/// One shard's counts of the test words, document by document, in scratch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Extract {
    object: Object,
    first: usize,
    documents: usize,
}

impl Extract {
    fn entries(&self, store: &Store) -> Result<Vec<Entry>> {
        let stored: Vec<StoredEntry> = bytemuck::pod_collect_to_vec(&store.read(&self.object, 0..self.object.size)?);
        Ok(stored.into_iter().map(Entry::from).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub struct ExtractCounts {
    reader: CorpusReader,
    /// For each word of the vocabulary, its slot if it is a test word.
    slots: Vec<Option<u32>>,
}

register!(ExtractCounts);

impl Task for ExtractCounts {
    const NAME: &'static str = "test words' counts";
    type Input = TextShard;
    /// With the shard's totals, by slot and context.
    type Output = (Extract, Vec<(u64, u64)>);

    fn run(&self, shard: &TextShard, context: &dyn Context) -> Result<Self::Output> {
        let store = Store::of(context)?;
        let increments = self.reader.increments(1.0);
        let mut entries: Vec<StoredEntry> = Vec::new();
        let mut totals = Vec::new();
        self.reader.each_document(shard, store, |position, words| {
            let mut counts = Vec::new();
            for (at, slot) in words.iter().enumerate().filter_map(|(at, &word)| Some((at, self.slots[word as usize]?)))
            {
                let around = words[..at].iter().rev().zip(&increments).chain(words[at + 1..].iter().zip(&increments));
                counts.extend(around.map(|(&context, &increment)| (key(slot, context), increment)));
            }
            reduce(&mut counts);
            for &(key, count) in &counts {
                let (slot, context) = unkey(key);
                let (high, low) = unkey(count);
                entries.push([position as u32, slot, context, high, low]);
            }
            totals.extend(counts);
            Ok(())
        })?;
        reduce(&mut totals);
        let object = store.put_scratch(bytemuck::cast_slice(&entries))?;
        Ok((Extract { object, first: shard.first as usize, documents: shard.documents as usize }, totals))
    }
}

/// The test words' losses, and the tests over them.
#[derive(Serialize, Deserialize)]
pub struct Problem {
    /// By slot.
    losses: Vec<WordLoss>,
    contexts: Matrix,
    /// The slots of X, Y, A and B.
    tests: Vec<[Vec<usize>; 4]>,
}

impl Problem {
    /// From unit vectors by slot.
    fn effect_sizes(&self, units: &[Vec<f64>]) -> Vec<f64> {
        let effect_size = |[x, y, a, b]: &[Vec<usize>; 4]| {
            let mut contrast = vec![0.0; units[0].len()];
            for (sign, set) in [(1.0, a), (-1.0, b)] {
                for &slot in set {
                    add_scaled(&mut contrast, sign / set.len() as f64, &units[slot]);
                }
            }
            let scores = x.iter().chain(y).map(|&slot| dot(&units[slot], &contrast)).collect();
            Associations { scores, x_count: x.len() }.effect_size()
        };
        self.tests.iter().map(effect_size).collect()
    }

    fn units(&self) -> Vec<Vec<f64>> {
        self.losses.iter().map(|loss| unit(&loss.vector)).collect()
    }
}

fn position(contexts: &[u32], context: u32) -> usize {
    contexts.partition_point(|&own| own < context)
}

#[derive(Serialize, Deserialize)]
pub struct DifferentialBias {
    problem: Arc<Problem>,
    /// Factored once a word.
    #[serde(skip)]
    hessians: OnceLock<Result<Vec<Cholesky>>>,
}

register!(DifferentialBias);

impl Task for DifferentialBias {
    const NAME: &'static str = "differential bias";
    type Input = Extract;
    /// A row for each document, and a column for each test.
    type Output = Matrix;

    fn run(&self, extract: &Extract, context: &dyn Context) -> Result<Matrix> {
        let store = Store::of(context)?;
        let Problem { losses, contexts, tests } = &*self.problem;
        let factor = || losses.iter().map(|loss| Ok(loss.hessian(contexts, &loss.counts)?)).collect();
        let hessians = self.hessians.get_or_init(factor).as_ref().map_err(Clone::clone)?;
        let units = self.problem.units();
        let now = self.problem.effect_sizes(&units);
        let mut biases = Matrix::zeros(extract.documents, tests.len());
        for document in extract.entries(store)?.chunk_by(|a, b| a.document == b.document) {
            let mut without = units.clone();
            for entries in document.chunk_by(|a, b| a.slot == b.slot) {
                let slot = entries[0].slot;
                let loss = &losses[slot];
                let remaining = entries.iter().map(|entry| {
                    let at = position(&loss.contexts, entry.context);
                    (at, loss.counts[at] - entry.count)
                });
                without[slot] = unit(&loss.moved(contexts, &hessians[slot], remaining));
            }
            let then = self.problem.effect_sizes(&without);
            biases.row_mut(document[0].document).copy_from_slice(&unskew_math::vector::difference(&now, &then));
        }
        Ok(biases)
    }
}

/// Sums the weighted counts, for several weightings at once.
#[derive(Serialize, Deserialize)]
pub struct Reweigh {
    /// Each slot's contexts.
    contexts: Vec<Vec<u32>>,
}

register!(Reweigh);

impl Task for Reweigh {
    const NAME: &'static str = "reweigh";
    /// With a row of weights for each of its documents.
    type Input = (Extract, Matrix);
    /// A row of counts for each slot's contexts in turn.
    type Output = Matrix;

    fn run(&self, (extract, weights): &Self::Input, context: &dyn Context) -> Result<Matrix> {
        let store = Store::of(context)?;
        let mut starts = Vec::new();
        let mut total = 0;
        for contexts in &self.contexts {
            starts.push(total);
            total += contexts.len();
        }
        let mut counts = Matrix::zeros(total, weights.width());
        for entry in extract.entries(store)? {
            let row = starts[entry.slot] + position(&self.contexts[entry.slot], entry.context);
            add_scaled(counts.row_mut(row), entry.count, weights.row(entry.document));
        }
        Ok(counts)
    }
}

/// The test words' vectors under some counts, and the tests' effect sizes there.
#[derive(Serialize, Deserialize)]
pub struct Reembed(Arc<Problem>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reembedded {
    pub vectors: Vec<Vec<f64>>,
    pub effect_sizes: Vec<f64>,
}

register!(Reembed);

impl Task for Reembed {
    const NAME: &'static str = "re-embed";
    type Input = Vec<f64>;
    type Output = Reembedded;

    fn run(&self, counts: &Vec<f64>, _: &dyn Context) -> Result<Reembedded> {
        let Problem { losses, contexts, .. } = &*self.0;
        let mut rest = &counts[..];
        let mut vectors = Vec::new();
        for loss in losses {
            let own = rest.split_off(..loss.counts.len()).unwrap_or_default();
            vectors.push(loss.moved(contexts, &loss.hessian(contexts, own)?, own.iter().copied().enumerate()));
        }
        let units: Vec<_> = vectors.iter().map(|vector| unit(vector)).collect();
        Ok(Reembedded { effect_sizes: self.0.effect_sizes(&units), vectors })
    }
}

/// A model and its corpus, ready to be asked what documents did.
pub struct Influence<'a> {
    runner: &'a Runner<'a>,
    problem: Arc<Problem>,
    extracts: Vec<Extract>,
    /// Each slot's word.
    pub words: Vec<usize>,
}

impl<'a> Influence<'a> {
    /// `tests` are the words of X, Y, A and B, as rows of the model.
    pub fn new(
        runner: &'a Runner,
        shards: &[TextShard],
        model: &GloveModel,
        tests: &[[Vec<usize>; 4]],
    ) -> Result<Self> {
        let words: Vec<usize> =
            tests.iter().flatten().flatten().copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        let slot: BTreeMap<usize, usize> = words.iter().copied().zip(0..).collect();
        let slots = (0..model.vocabulary.len()).map(|word| slot.get(&word).map(|&slot| slot as u32)).collect();
        let mut extracts = Vec::new();
        let mut totals = Vec::new();
        let task = ExtractCounts { reader: CorpusReader::new(&model.settings, &model.vocabulary), slots };
        runner.each(&task, shards, |(extract, counts)| {
            extracts.push(extract);
            totals.extend(counts);
            totals.sort_by_key(|&(key, _)| key);
            add_up(&mut totals);
            Ok(())
        })?;
        let mut losses = Vec::new();
        for (slot, &word) in (0..).zip(&words) {
            let own = &totals[totals.partition_point(|entry| entry.0 < key(slot, 0))
                ..totals.partition_point(|entry| entry.0 < key(slot + 1, 0))];
            if own.is_empty() {
                let problem = format!("the model's word {} is not in this corpus", quoted(&model.vocabulary[word].0));
                return Err(Error::input(problem).fix("give the corpus that the model was trained on"));
            }
            let (contexts, counts) = own.iter().map(|&(key, count)| (unkey(key).1, count as f64 * COUNT_UNIT)).unzip();
            losses.push(WordLoss::new(model.words.row(word), &model.contexts, contexts, counts, model.settings.x_max));
        }
        let tests =
            tests.iter().map(|sets| sets.each_ref().map(|set| set.iter().map(|word| slot[word]).collect())).collect();
        let problem = Arc::new(Problem { losses, contexts: model.contexts.clone(), tests });
        Ok(Self { runner, problem, extracts, words })
    }

    /// The model as it is.
    pub fn unchanged(&self) -> Reembedded {
        let vectors = self.problem.losses.iter().map(|loss| loss.vector.clone()).collect();
        Reembedded { vectors, effect_sizes: self.problem.effect_sizes(&self.problem.units()) }
    }

    /// For each document and test, the effect size now less that without the document.
    pub fn differential_biases(&self) -> Result<Matrix> {
        let task = DifferentialBias { problem: self.problem.clone(), hessians: OnceLock::new() };
        let shards = self.runner.collect(&task, &self.extracts)?;
        Ok(Matrix::from_rows(self.problem.tests.len(), shards.iter().flat_map(Matrix::rows)))
    }

    /// The outcome of each weighting of the documents. All are applied at once, so their order cannot matter.
    pub fn reembed(&self, weightings: &[Vec<f64>]) -> Result<Vec<Reembedded>> {
        let weighted = |extract: &Extract| {
            let weight = |document: usize, weighting: usize| weightings[weighting][extract.first + document];
            (extract.clone(), Matrix::from_fn(extract.documents, weightings.len(), weight))
        };
        let task = Reweigh { contexts: self.problem.losses.iter().map(|loss| loss.contexts.clone()).collect() };
        let mut counts = Matrix::zeros(task.contexts.iter().map(Vec::len).sum(), weightings.len());
        self.runner.each(&task, &self.extracts.iter().map(weighted).collect::<Vec<_>>(), |more| {
            counts.add(1.0, &more);
            Ok(())
        })?;
        let by_weighting: Vec<Vec<f64>> = counts.transposed().rows().map(<[f64]>::to_vec).collect();
        self.runner.collect(&Reembed(self.problem.clone()), &by_weighting)
    }
}
