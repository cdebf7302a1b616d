//! URLs, file formats, datasets of shards and word lookup.
//!
//! Everything here blocks, as the decoders beneath it do: call it from a plain thread, not from an async task.

mod dataset;
mod error;
pub mod formats;
mod layout;
pub mod limits;
pub mod output;
mod rows;
pub mod sheet;
pub mod source;
mod storage;
pub mod texts;
pub mod vocabulary;

pub use dataset::{Dataset, Shard, ShardWriter};
pub use error::{Error, Fault, Place, Result, contain_panic, quoted};
pub use layout::{Layout, Number};
pub use rows::{Kind, Rows};
pub use storage::{Access, Location, Object, Storage, Store};
