//! Writing: a [`Plan`] says which files there will be, [`Encoder`]s turn shards into parts on any core or worker,
//! and an [`Output`] makes the files appear whole or not at all.

mod encode;
mod plan;
mod publish;
mod sink;

pub use crate::formats::parquet::write_table;
pub use encode::{Encoder, Part};
pub use plan::{Parts, Plan, Target};
pub use publish::{Fence, Output};

/// Marks a folder that a job has claimed and not finished. Such a folder is not a source.
pub(crate) const INCOMPLETE: &str = "_unskew.incomplete";
