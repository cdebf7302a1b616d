//! Each column's mean and spread.

use serde::{Deserialize, Serialize};
use unskew_math::columns::ColumnMoments;

use crate::exec::{Context, OverShards, Pass, register};
use crate::{Result, Shard, Space};

#[derive(Serialize, Deserialize)]
pub(crate) struct ColumnStats(pub Space);

register!(OverShards<ColumnStats>);

impl Pass for ColumnStats {
    const NAME: &'static str = "column moments";
    const HAS_LARGE_PARTIAL: bool = true;
    type Partial = ColumnMoments;

    fn map(&self, shard: &Shard, _: &dyn Context) -> Result<ColumnMoments> {
        Ok(ColumnMoments::of(&self.0.values(shard), shard.dim))
    }

    fn merge(&self, total: &mut ColumnMoments, next: ColumnMoments) {
        total.merge(&next);
    }
}
