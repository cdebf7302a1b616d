//! Writing: a [`FilePlan`] says which files there will be, [`RowEncoder`]s turn shards into parts on any core or worker,
//! and an [`Output`] makes the files appear whole or not at all.

mod body;
mod claim;
mod commit;
mod compression;
mod encode;
mod losses;
mod order;
mod plan;
mod publish;
mod shape;
mod sink;
mod target;
mod together;

pub use body::{Delegate, Frame, Parts, PlannedFile};
pub use claim::Fence;
pub use encode::{EncodedShard, RowEncoder};
pub use order::Order;
pub use plan::FilePlan;
pub use publish::Output;
pub use target::Target;

pub use crate::format::parquet::write_table;
pub use crate::storage::Draft;
