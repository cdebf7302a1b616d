//! A worker's side: from a request's bytes to the pass or task that it names.

use crate::exec::{Entry, Received, decode, split_request};
use crate::labels::{POOLED_PASS, PooledPass};
use crate::{Method, Result, linear, metrics, passes, words};

/// Every pass and task. A method or a metric lists its own beside its code.
fn entries() -> impl Iterator<Item = &'static Entry> {
    let shared = [passes::WORK, linear::WORK, words::WORK];
    let of_methods = Method::all().into_iter().map(|method| method.recipe().work);
    let of_metrics = metrics::METRICS.iter().map(|metric| metric.work);
    shared.into_iter().chain(of_methods).chain(of_metrics).flatten()
}

/// The name of every pass and task.
pub fn names() -> impl Iterator<Item = &'static str> {
    entries().map(|entry| entry.name)
}

/// Decodes a request, or gives `None` if it names no work of this crate.
pub fn receive(request: &[u8]) -> Result<Option<Received>> {
    let (name, work) = split_request(request)?;
    if name == POOLED_PASS {
        let (offsets, inner): (_, Vec<u8>) = decode(work)?;
        let Some(Received::Pass(inner)) = receive(&inner)? else { return Ok(None) };
        return Ok(Some(Received::Pass(Box::new(PooledPass { inner, offsets }))));
    }
    entries().find(|entry| entry.name == name).map(|entry| (entry.decode)(work)).transpose()
}
