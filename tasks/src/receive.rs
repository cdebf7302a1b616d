//! A worker's side: from a request's bytes to the work that it names.

use bytes::Bytes;
use unskew_core::exec::{self, AnyPass, AnyTask, decode, encode, split_request};
use unskew_store::{Error, Layout, Result, Shard, Store};

use crate::core_work::{CORE_PASS, run_span, with_cancel};
use crate::errors::failure;
use crate::task::{Task, run_guarded};
use crate::thin::Thin;
use crate::work::guarded;

/// A task that came over the wire.
pub trait Received: Send + Sync {
    fn name(&self) -> &'static str;
    /// From an encoded input to its encoded output.
    fn run(&self, input: &[u8], store: &Store) -> Result<Vec<u8>>;
}

struct ReceivedTask<T>(T);

impl<T: Task> Received for ReceivedTask<T> {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn run(&self, input: &[u8], store: &Store) -> Result<Vec<u8>> {
        let output = run_guarded(&self.0, &decode(input).map_err(failure)?, store)?;
        encode(&output).map_err(failure)
    }
}

struct CoreTask(Box<dyn AnyTask>);

impl Received for CoreTask {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn run(&self, input: &[u8], store: &Store) -> Result<Vec<u8>> {
        guarded(store, None, || store.with_room(|| with_cancel(store, |cancel| self.0.run_encoded(input, cancel))))
    }
}

struct CorePass {
    pass: Box<dyn AnyPass>,
    layout: Layout,
}

impl Received for CorePass {
    fn name(&self) -> &'static str {
        self.pass.name()
    }

    fn run(&self, input: &[u8], store: &Store) -> Result<Vec<u8>> {
        let span: Vec<Shard> = decode(input).map_err(failure)?;
        self.pass.encode(run_span(&*self.pass, &self.layout, &span, store)?).map_err(failure)
    }
}

/// The name of a task, and its decoder.
#[derive(Clone, Copy)]
pub struct Entry {
    pub name: &'static str,
    decode: fn(&[u8]) -> Result<Box<dyn Received>>,
}

impl Entry {
    pub const fn of<T: Task>() -> Self {
        Self { name: T::NAME, decode: |bytes| Ok(Box::new(ReceivedTask(decode::<T>(bytes).map_err(failure)?))) }
    }
}

/// Decodes what [`crate::Work::request`] made: work of the core, or one of `entries`.
pub fn receive(request: &[u8], entries: impl Iterator<Item = Entry>) -> Result<Box<dyn Received>> {
    let (name, encoded) = split_request(request).map_err(failure)?;
    if let Some(entry) = entries.chain([Entry::of::<Thin>()]).find(|entry| entry.name == name) {
        return (entry.decode)(encoded);
    }
    let unknown = |request| {
        let name = split_request(request).map_or("", |(name, _)| name);
        Error::system(format!("this worker has no pass called {name}"))
    };
    if name == CORE_PASS {
        let (layout, request): (Layout, Bytes) = decode(encoded).map_err(failure)?;
        return match unskew_core::registry::receive(&request).map_err(failure)? {
            Some(exec::Received::Pass(pass)) => Ok(Box::new(CorePass { pass, layout })),
            _ => Err(unknown(&request)),
        };
    }
    match unskew_core::registry::receive(request).map_err(failure)? {
        Some(exec::Received::Task(task)) => Ok(Box::new(CoreTask(task))),
        _ => Err(unknown(request)),
    }
}
