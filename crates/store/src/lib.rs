//! URLs, file formats, datasets of shards and word lookup.
//!
//! Everything here blocks, as the decoders beneath it do: call it from a plain thread, not from an async task.

mod container;
mod context;
mod dataset;
mod delimited;
mod encoding;
pub mod endpoint;
mod error;
mod format;
mod json;
mod layout;
pub mod limits;
mod location;
mod manifest;
mod names;
mod number_type;
mod numbers;
mod object;
pub mod output;
mod path;
mod payload;
mod raw;
mod rows;
mod scratch;
pub mod sheet;
pub mod source;
mod spelling;
mod storage;
pub mod texts;
mod vocabulary;

pub use context::{Runner, with_shard};
pub use dataset::{ShardWriter, StoredDataset, StoredShard};
pub use layout::{ColumnRef, Layout};
pub use location::Location;
pub use number_type::Number;
pub use object::Object;
pub use payload::Payload;
pub use rows::DecodedRows;
pub use storage::{Access, Lease, Scratch, Storage, Store, make_private, private_temporary_folder, retrying};
pub use unskew_core::message::quoted;
pub use unskew_core::{Error, ErrorKind, Place, Result, RowKind, contain_panic};

/// The file formats, and how to read them.
pub mod formats {
    pub use crate::container::unpack;
    pub use crate::encoding::encoding;
    pub use crate::format::model::index as safetensors_index;
    pub use crate::format::open::holds_vectors;
    pub use crate::format::{Format, Options};
    pub use crate::source::Opened;
}
