//! Passes, and the executors that run them.

mod registry;
mod threads;

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use unskew::v1::Progress;
use unskew_store::{Dataset, Error, Layout, Result, Rows, Shard, Store, contain_panic};
use unskew_telemetry::Span;

pub use self::registry::{Received, receive};
pub use self::threads::Threads;

/// What can travel to a worker and back.
pub(crate) trait Wire: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Wire for T {}

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::system)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::system(format!("a message is corrupt: {error}")))
}

/// Maps each shard to a partial result. Partials are taken in shard order, so the result is the same anywhere.
pub(crate) trait Pass: Wire {
    const NAME: &'static str;
    type Partial: Wire;

    fn map(&self, rows: &Rows, context: &Context) -> Result<Self::Partial>;
}

/// A pass whose partials merge into one.
pub(crate) trait Fold: Pass {
    /// How many shards are merged before a partial travels. It must depend only on the pass and the data.
    fn span(&self, _shards: usize) -> usize {
        1
    }

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial);
}

pub(crate) struct Context<'a> {
    pub store: &'a Store,
    pub layout: &'a Layout,
}

/// The same work on each of some inputs. A pass is the task whose inputs are shards.
pub(crate) trait Task: Wire {
    const NAME: &'static str;
    type Input: Wire;
    type Output: Wire;

    fn run(&self, input: &Self::Input, store: &Store) -> Result<Self::Output>;

    /// Inputs with the same key go to the same worker, whose cache may hold them.
    fn key(_input: &Self::Input, position: usize) -> u64 {
        position as u64
    }

    /// What to call an input that keeps killing workers.
    fn subject(_input: &Self::Input) -> Option<String> {
        None
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Mapped<P>(P, Arc<Layout>);

impl<P: Pass> Task for Mapped<P> {
    const NAME: &'static str = P::NAME;
    type Input = Shard;
    type Output = P::Partial;

    fn run(&self, shard: &Shard, store: &Store) -> Result<P::Partial> {
        let cache = if shard.is_cached(store, &self.1) { "hit" } else { "miss" };
        let rows = shard.load(store, &self.1)?;
        unskew_telemetry::count("unskew.shard.loads", 1, &[("cache", cache)]);
        unskew_telemetry::count("unskew.rows", rows.len() as u64, &[("pass", P::NAME)]);
        self.0.map(&rows, &Context { store, layout: &self.1 })
    }

    fn key(shard: &Shard, _: usize) -> u64 {
        shard.position
    }

    fn subject(shard: &Shard) -> Option<String> {
        Some(shard.object().name())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Folded<P>(Mapped<P>);

impl<P: Fold> Task for Folded<P> {
    const NAME: &'static str = P::NAME;
    type Input = Vec<Shard>;
    type Output = Option<P::Partial>;

    fn run(&self, span: &Vec<Shard>, store: &Store) -> Result<Self::Output> {
        span.iter().try_fold(None, |total, shard| Ok(self.fold(total, Some(self.0.run(shard, store)?))))
    }

    fn key(span: &Vec<Shard>, position: usize) -> u64 {
        if let [only] = &span[..] { only.position } else { position as u64 }
    }

    fn subject(span: &Vec<Shard>) -> Option<String> {
        span.first().and_then(Mapped::<P>::subject)
    }
}

impl<P: Fold> Folded<P> {
    fn fold(&self, total: Option<P::Partial>, next: Option<P::Partial>) -> Option<P::Partial> {
        total.into_iter().chain(next).reduce(|mut total, next| {
            self.0.0.merge(&mut total, next);
            total
        })
    }
}

/// A task and its inputs, as an executor sees them: to run here, or to send away.
pub trait Work: Sync {
    fn name(&self) -> &'static str;
    fn count(&self) -> usize;
    fn run(&self, index: usize, store: &Store) -> Result<Outcome>;
    /// The task, for [`receive`].
    fn request(&self) -> Result<Vec<u8>>;
    /// One input, for [`Received::run`].
    fn input(&self, index: usize) -> Result<Vec<u8>>;
    fn key(&self, index: usize) -> u64;
    fn subject(&self, index: usize) -> String;
}

/// The output for one input.
pub enum Outcome {
    Value(Box<dyn Any + Send>),
    Encoded(Bytes),
}

pub trait Executor: Sync {
    /// Computes each input's outcome, and delivers them in order, exactly once each.
    /// `waiting` is told when the work is, and is no longer, held up for want of workers.
    fn execute(
        &self,
        work: &dyn Work,
        store: &Store,
        deliver: &mut dyn FnMut(Outcome) -> Result<()>,
        waiting: &dyn Fn(bool),
    ) -> Result<()>;
}

struct Batch<'a, T: Task>(&'a T, &'a [T::Input]);

/// A panic fails the job that met it, and nothing else.
fn guarded<T: Task>(task: &T, input: &T::Input, store: &Store) -> Result<T::Output> {
    let outcome = contain_panic(Error::bug, || store.proceed().and_then(|()| task.run(input, store)));
    // The subject may be a scratch file, which means something to an operator only.
    outcome.map_err(|error| match T::subject(input) {
        Some(subject) if error.fault != unskew_store::Fault::Input => error.about(subject),
        _ => error,
    })
}

impl<T: Task> Work for Batch<'_, T> {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn count(&self) -> usize {
        self.1.len()
    }

    fn run(&self, index: usize, store: &Store) -> Result<Outcome> {
        Ok(Outcome::Value(Box::new(guarded(self.0, &self.1[index], store)?)))
    }

    fn request(&self) -> Result<Vec<u8>> {
        encode(&(T::NAME, self.0))
    }

    fn input(&self, index: usize) -> Result<Vec<u8>> {
        encode(&self.1[index])
    }

    fn key(&self, index: usize) -> u64 {
        T::key(&self.1[index], index)
    }

    fn subject(&self, index: usize) -> String {
        T::subject(&self.1[index]).unwrap_or_else(|| format!("input {index} of {}", T::NAME))
    }
}

/// What methods and metrics run passes with.
pub(crate) struct Runner<'a> {
    pub executor: &'a dyn Executor,
    pub store: &'a Store,
    pub seed: u64,
    pub progress: RefCell<Progress>,
    pub on_progress: &'a dyn Fn(&Progress),
}

impl Runner<'_> {
    pub fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.progress.borrow_mut());
        (self.on_progress)(&self.progress.borrow());
    }

    /// Runs a task on each input, and hands over the outputs in order.
    pub fn each<T: Task>(
        &self,
        task: &T,
        inputs: &[T::Input],
        mut take: impl FnMut(T::Output) -> Result<()>,
    ) -> Result<()> {
        let (span, start) =
            (Span::enter(&format!("pass {}", T::NAME)).with("unskew.shards", inputs.len() as i64), Instant::now());
        self.update(|progress| (progress.shards_done, progress.shards_total) = (0, inputs.len() as u64));
        let mut deliver = |outcome| {
            take(match outcome {
                Outcome::Value(value) => {
                    *value.downcast().map_err(|_| Error::system("an output has the wrong type"))?
                }
                Outcome::Encoded(bytes) => decode(&bytes)?,
            })?;
            self.update(|progress| progress.shards_done += 1);
            Ok(())
        };
        let waiting = |waiting| self.update(|progress| progress.waiting_for_workers = waiting);
        let outcome = self.executor.execute(&Batch(task, inputs), self.store, &mut deliver, &waiting);
        unskew_telemetry::seconds("unskew.pass.duration", start.elapsed(), &[("pass", T::NAME)]);
        span.end(outcome)
    }

    pub fn collect<T: Task>(&self, task: &T, inputs: &[T::Input]) -> Result<Vec<T::Output>> {
        let mut outputs = Vec::new();
        self.each(task, inputs, |output| {
            outputs.push(output);
            Ok(())
        })?;
        Ok(outputs)
    }

    /// Runs a pass, and hands over each shard's partial in order.
    pub fn stream<P: Pass>(
        &self,
        dataset: &Dataset,
        pass: P,
        take: impl FnMut(P::Partial) -> Result<()>,
    ) -> Result<()> {
        self.each(&Mapped(pass, dataset.layout.clone()), &dataset.shards, take)
    }

    /// Runs a pass over a dataset that has rows, and merges the partials.
    pub fn run<P: Fold>(&self, dataset: &Dataset, pass: P) -> Result<P::Partial> {
        let spans: Vec<Vec<Shard>> =
            dataset.shards.chunks(pass.span(dataset.shards.len()).max(1)).map(<[_]>::to_vec).collect();
        let (task, mut total) = (Folded(Mapped(pass, dataset.layout.clone())), None);
        self.each(&task, &spans, |next| {
            total = task.fold(total.take(), next);
            Ok(())
        })?;
        total.ok_or_else(|| Error::system(format!("the pass {} ran over no rows", P::NAME)))
    }
}

/// A span for passes whose partial is large: about 64 partials however many shards there are, up to a limit
/// that keeps a task short.
pub(crate) fn wide_span(shards: usize) -> usize {
    shards.div_ceil(64).min(64)
}
