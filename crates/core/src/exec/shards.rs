//! Where shards are, in terms that only their host understands.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// What a host needs to find one shard.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShardHandle {
    /// In the host's own encoding.
    pub address: Bytes,
    /// The name of its file, for errors.
    pub name: Option<Arc<str>>,
    /// Its position among all the shards of its list.
    pub position: u64,
    /// The position of its first row.
    pub first_row: u64,
    /// How many rows it has.
    pub rows: u64,
}

/// Shards in order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ShardList {
    /// What they have in common, in the host's own encoding.
    pub layout: Bytes,
    pub(super) shards: Vec<ShardHandle>,
}

impl ShardList {
    /// With no shards yet.
    pub fn new(layout: Bytes) -> Self {
        Self { layout, shards: Vec::new() }
    }

    /// Adds a shard at the end.
    pub fn push(&mut self, address: Bytes, name: Option<Arc<str>>, rows: u64) {
        let first_row = self.shards.last().map_or(0, |last| last.first_row + last.rows);
        self.shards.push(ShardHandle { address, name, position: self.shards.len() as u64, first_row, rows });
    }
}
