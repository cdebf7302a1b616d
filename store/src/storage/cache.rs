//! What a process remembers of the files that it has read.

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;

use crate::{Object, Result, Rows};

/// What all the jobs of a process share: the cache of decoded shards.
#[derive(Clone)]
pub struct Storage {
    /// Weighed in KiB, because a weight has 32 bits.
    shards: Cache<u128, Rows>,
    parquet_footers: Cache<Object, ArrowReaderMetadata>,
}

impl Storage {
    pub fn new(cache_bytes: u64) -> Self {
        let weigh = |_: &u128, rows: &Rows| u32::try_from(rows.bytes() / 1024 + 1).unwrap_or(u32::MAX);
        let shards = Cache::builder().max_capacity(cache_bytes / 1024).weigher(weigh);
        let footers = Cache::builder().max_capacity(4);
        // What finished jobs read must not keep a new job's out, as it would under admission by frequency.
        Self {
            shards: shards.eviction_policy(EvictionPolicy::lru()).build(),
            parquet_footers: footers.eviction_policy(EvictionPolicy::lru()).build(),
        }
    }

    pub(crate) fn has_rows(&self, key: u128) -> bool {
        self.shards.contains_key(&key)
    }

    pub(crate) fn rows(&self, key: u128) -> Option<Rows> {
        self.shards.get(&key)
    }

    pub(crate) fn keep_rows(&self, key: u128, rows: Rows) -> Rows {
        self.shards.insert(key, rows.clone());
        // Eviction is otherwise put off, and shards are large.
        self.shards.run_pending_tasks();
        rows
    }

    pub(crate) fn parquet_footer(
        &self,
        file: &Object,
        read: impl FnOnce() -> Result<ArrowReaderMetadata>,
    ) -> Result<ArrowReaderMetadata> {
        if let Some(footer) = self.parquet_footers.get(file) {
            return Ok(footer);
        }
        let footer = read()?;
        self.parquet_footers.insert(file.clone(), footer.clone());
        Ok(footer)
    }
}
