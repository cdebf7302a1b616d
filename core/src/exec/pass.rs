//! A computation over shards.

use super::{Cancel, Outcome, Wire, encode};
use crate::{Result, Shard};

/// Maps each shard to a partial result. Partials merge in shard order, so the result is the same anywhere.
pub(crate) trait Pass: Wire {
    const NAME: &'static str;
    type Partial: Wire;

    fn map(&self, shard: &Shard, cancel: Cancel) -> Result<Self::Partial>;

    fn merge(&self, total: &mut Self::Partial, next: Self::Partial);

    /// How many shards are merged before a partial travels. It must depend only on the pass and the data.
    fn span(&self, _shards: usize) -> usize {
        1
    }

    fn merged(&self, total: Option<Self::Partial>, next: Self::Partial) -> Self::Partial {
        let Some(mut total) = total else { return next };
        self.merge(&mut total, next);
        total
    }
}

/// A span for passes whose partial is large: about 64 partials however many shards there are, up to a limit
/// that keeps a task short.
pub(crate) fn wide_span(shards: usize) -> usize {
    shards.div_ceil(64).min(64)
}

/// A pass, as a host sees it.
pub trait AnyPass: Send + Sync {
    /// Its name in traces.
    fn name(&self) -> &'static str;
    /// The pass, for [`crate::registry::receive`].
    fn request(&self) -> Result<Vec<u8>>;
    /// The partial of some shards and then one more.
    fn add(&self, total: Option<Outcome>, shard: &Shard, cancel: Cancel) -> Result<Outcome>;
    /// A partial as it travels.
    fn encode(&self, partial: Outcome) -> Result<Vec<u8>>;
}

impl<P: Pass> AnyPass for P {
    fn name(&self) -> &'static str {
        P::NAME
    }

    fn request(&self) -> Result<Vec<u8>> {
        encode(&(P::NAME, self))
    }

    fn add(&self, total: Option<Outcome>, shard: &Shard, cancel: Cancel) -> Result<Outcome> {
        cancel.check()?;
        let total = total.map(Outcome::into_value).transpose()?;
        Ok(Outcome::Value(Box::new(self.merged(total, self.map(shard, cancel)?))))
    }

    fn encode(&self, partial: Outcome) -> Result<Vec<u8>> {
        encode(&partial.into_value::<P::Partial>()?)
    }
}
