//! Shards over the caller's rows. A shard of labelled rows is copied only while a pass reads it.

use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::{rows::Vectors, session::Session};
use crate::exec::{Context, ShardList, decode, encode};
use crate::{LabelColumns, Result, RowNumbers, Shard, ShardLabels};

/// 16 MB, as a file's shards have.
const SHARD_VALUES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
enum Address {
    Consecutive(std::ops::Range<usize>),
    /// A position in [`MemoryShards::labelled`].
    Labelled(usize),
}

pub(super) struct MemoryShards<'a> {
    pub session: &'a Session,
    pub rows: Box<dyn Vectors + 'a>,
    pub labelled: Mutex<Vec<Arc<ShardLabels>>>,
}

impl MemoryShards<'_> {
    pub fn all_rows(&self) -> Result<ShardList> {
        let mut list = ShardList::default();
        let length = (SHARD_VALUES / self.rows.dim()).max(1);
        for first in (0..self.rows.count()).step_by(length) {
            let range = first..self.rows.count().min(first + length);
            list.push(encode(&Address::Consecutive(range.clone()))?.into(), None, range.len() as u64);
        }
        Ok(list)
    }

    pub fn list(&self, shards: impl IntoIterator<Item = ShardLabels>) -> Result<ShardList> {
        let mut labelled = self.labelled.lock().unwrap_or_else(PoisonError::into_inner);
        let mut list = ShardList::default();
        for labels in shards.into_iter().filter(|labels| !labels.numbers.is_empty()) {
            list.push(encode(&Address::Labelled(labelled.len()))?.into(), None, labels.numbers.len() as u64);
            labelled.push(labels.into());
        }
        Ok(list)
    }
}

impl Context for MemoryShards<'_> {
    fn proceed(&self) -> Result<()> {
        self.session.proceed()
    }

    fn visit(&self, _: &[u8], address: &[u8], _: &str, visit: &mut dyn FnMut(&Shard) -> Result<()>) -> Result<()> {
        let dim = self.rows.dim();
        match decode(address)? {
            Address::Consecutive(range) => {
                let numbers = RowNumbers::From(range.start as u64);
                let values = &self.rows.read_checked(range)?;
                visit(&Shard { dim, values, numbers, names: None, labels: LabelColumns::default() })
            }
            Address::Labelled(position) => {
                let labels = self.labelled.lock().unwrap_or_else(PoisonError::into_inner)[position].clone();
                let mut values = Vec::with_capacity(labels.numbers.len() * dim);
                for &number in &labels.numbers {
                    values.extend_from_slice(&self.rows.read_checked(number as usize..number as usize + 1)?);
                }
                visit(&labels.shard(&values, dim))
            }
        }
    }

    fn keep(&self, labels: ShardLabels, _: Vec<f32>, _: usize) -> Result<ShardList> {
        self.list([labels])
    }
}
