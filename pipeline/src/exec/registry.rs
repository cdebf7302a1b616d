//! The worker's side: from a request's bytes to the task that it names.

use unskew_store::{Error, Result, Store};

use super::{Folded, Mapped, Task, decode, encode, guarded};
use crate::{glove, jobs, labels, lexicon, linear, methods, metrics, passes, words};

/// A task that came over the wire.
pub trait Received: Send + Sync {
    fn name(&self) -> &'static str;
    /// From an encoded input to its encoded output.
    fn run(&self, input: &[u8], store: &Store) -> Result<Vec<u8>>;
}

struct Decoded<T>(T);

impl<T: Task> Received for Decoded<T> {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn run(&self, input: &[u8], store: &Store) -> Result<Vec<u8>> {
        encode(&guarded(&self.0, &decode(input)?, store)?)
    }
}

type Decoder = fn(&[u8]) -> Result<Box<dyn Received>>;

const fn entry<T: Task>() -> (&'static str, Decoder) {
    (T::NAME, |bytes| Ok(Box::new(Decoded(decode::<T>(bytes)?))))
}

/// Every task. A new pass is added here.
const TASKS: &[(&str, Decoder)] = &[
    entry::<jobs::read::Open>(),
    entry::<Mapped<jobs::read::Scan>>(),
    entry::<Mapped<jobs::write::Encode>>(),
    entry::<words::CountWords>(),
    entry::<jobs::embed::EmbedTexts>(),
    entry::<Folded<lexicon::Find>>(),
    entry::<Folded<labels::axis::Rank>>(),
    entry::<Mapped<labels::gather::Gather>>(),
    entry::<Folded<passes::Fetch>>(),
    entry::<Folded<passes::Sample>>(),
    entry::<Folded<passes::Sums>>(),
    entry::<Folded<passes::Moments>>(),
    entry::<Folded<passes::Nearest>>(),
    entry::<Folded<linear::SvmTerms>>(),
    entry::<Folded<linear::CrossEntropy>>(),
    entry::<Folded<linear::Score>>(),
    entry::<Folded<methods::tukey::Pull>>(),
    entry::<Folded<methods::tukey::Occupy>>(),
    entry::<Folded<metrics::change::Displacement>>(),
    entry::<Folded<metrics::analogy::Challenge>>(),
    entry::<metrics::probes::MlpProbe>(),
    entry::<metrics::clustering::KMeans>(),
    entry::<metrics::control::RandomRuns>(),
    entry::<glove::counts::CountPairs>(),
    entry::<glove::counts::MergePairs>(),
    entry::<glove::train::Epochs>(),
    entry::<glove::influence::ExtractCounts>(),
    entry::<glove::influence::DifferentialBias>(),
    entry::<glove::influence::Reweigh>(),
    entry::<glove::influence::Reembed>(),
];

/// Decodes what [`super::Work::request`] made.
pub fn receive(request: &[u8]) -> Result<Box<dyn Received>> {
    let (name, task): (&str, _) = postcard::take_from_bytes(request).map_err(Error::system)?;
    let known = TASKS.iter().find(|(known, _)| *known == name);
    known.ok_or_else(|| Error::system(format!("this worker has no pass called {name}")))?.1(task)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_tasks_share_a_name() {
        let names: std::collections::BTreeSet<&str> = super::TASKS.iter().map(|(name, _)| *name).collect();
        assert_eq!(names.len(), super::TASKS.len());
    }
}
