//! What a process remembers of the files that it has read.

use std::any::Any;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use moka::{policy::EvictionPolicy, sync::Cache};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use unskew_core::message::{argument, message};

use crate::{DecodedRows, Error, Object, Result, Store};

/// A model that no task has asked for in so long gives its room back.
const MODEL_IDLE: Duration = Duration::from_secs(120);

/// What a task that trains on a sample of rows may hold.
const LARGE_TASK_BYTES: u64 = 256 << 20;

/// With its size in KiB.
type Model = (Arc<dyn Any + Send + Sync>, u32);

/// What all the jobs of a process share: the cache of decoded shards, and loaded models, which take room from it.
#[derive(Clone)]
pub struct Storage {
    /// Weighed in KiB, because a weight has 32 bits.
    shards: Cache<u128, DecodedRows>,
    parquet_footers: Cache<Object, ArrowReaderMetadata>,
    models: Cache<u128, Model>,
    cache_bytes: u64,
    /// How many are running, and a signal when one ends.
    large_tasks: Arc<(Mutex<u64>, Condvar)>,
}

pub(crate) struct LargeTask(Storage);

impl Drop for LargeTask {
    fn drop(&mut self) {
        let (running, ended) = &*self.0.large_tasks;
        *running.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        ended.notify_one();
    }
}

/// The cache is half of a process's memory. A model may take three quarters, since its tasks hold few rows.
fn model_room(cache_bytes: u64) -> u64 {
    cache_bytes / 2 * 3
}

impl Store {
    /// Waits until memory has room for a task that trains on a sample. The cache gives way.
    pub(crate) fn start_large_task(&self) -> LargeTask {
        let storage = &self.storage;
        let most = (2 * storage.cache_bytes / LARGE_TASK_BYTES).max(1);
        let (running, ended) = &*storage.large_tasks;
        let running = running.lock().unwrap_or_else(PoisonError::into_inner);
        let mut running = ended.wait_while(running, |running| *running >= most).unwrap_or_else(PoisonError::into_inner);
        *running += 1;
        let needed = (*running * LARGE_TASK_BYTES).saturating_sub(storage.cache_bytes);
        drop(running);
        storage.make_room(needed);
        LargeTask(storage.clone())
    }

    /// The model of this `key`, which takes about `bytes`. It is loaded once for all of a process's threads.
    pub fn model<T: Send + Sync + 'static>(
        &self,
        key: u128,
        bytes: u64,
        load: impl FnOnce(&Store) -> Result<T>,
    ) -> Result<Arc<T>> {
        let storage = &self.storage;
        if bytes >= model_room(storage.cache_bytes) {
            let needed = (bytes / 3 * 4 / (64 << 20) + 1) * 64;
            let problem = format!("the model takes {} MiB, which is over three quarters of ", bytes >> 20);
            return Err(Error::input(message![problem, argument("memory")])
                .fix(format!("give each process that runs it {needed}MiB or more")));
        }
        let loaded = storage.models.try_get_with(key, || {
            storage.make_room(bytes);
            // Other jobs may be waiting for it.
            let model = if self.shared { load(&self.uncancelled()) } else { load(self) }?;
            Ok::<Model, Error>((Arc::new(model), u32::try_from(bytes / 1024).unwrap_or(u32::MAX)))
        });
        let (model, _) = loaded.map_err(Arc::unwrap_or_clone)?;
        model.downcast().map_err(|_| Error::system("two kinds of model have one key"))
    }
}

impl Storage {
    pub fn new(cache_bytes: u64) -> Self {
        let weigh = |_: &u128, rows: &DecodedRows| u32::try_from(rows.bytes() / 1024 + 1).unwrap_or(u32::MAX);
        let shards = Cache::builder().max_capacity(cache_bytes / 1024).weigher(weigh);
        let footers = Cache::builder().max_capacity(4);
        let models =
            Cache::builder().max_capacity(model_room(cache_bytes) / 1024).weigher(|_: &u128, model: &Model| model.1);
        // What finished jobs read must not keep a new job's out, as it would under admission by frequency.
        Self {
            shards: shards.eviction_policy(EvictionPolicy::lru()).build(),
            parquet_footers: footers.eviction_policy(EvictionPolicy::lru()).build(),
            models: models.time_to_idle(MODEL_IDLE).eviction_policy(EvictionPolicy::lru()).build(),
            cache_bytes,
            large_tasks: Arc::default(),
        }
    }

    /// The half of a process's memory that is not the cache.
    pub(crate) fn working_bytes(&self) -> u64 {
        self.cache_bytes
    }

    pub(crate) fn has_rows(&self, key: u128) -> bool {
        self.shards.contains_key(&key)
    }

    pub(crate) fn rows(&self, key: u128) -> Option<DecodedRows> {
        self.shards.get(&key)
    }

    /// Forgets shards until so many more bytes fit beside the rest and the models.
    fn make_room(&self, bytes: u64) {
        self.models.run_pending_tasks();
        let mut excess = ((self.shards.weighted_size() + self.models.weighted_size()) * 1024 + bytes)
            .saturating_sub(self.cache_bytes);
        for (key, rows) in &self.shards {
            if excess == 0 {
                break;
            }
            self.shards.invalidate(&*key);
            excess = excess.saturating_sub(rows.bytes() as u64);
        }
        self.shards.run_pending_tasks();
    }

    pub(crate) fn keep_rows(&self, key: u128, rows: DecodedRows) -> DecodedRows {
        self.models.run_pending_tasks();
        if self.models.entry_count() > 0 {
            self.make_room(rows.bytes() as u64);
        }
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
