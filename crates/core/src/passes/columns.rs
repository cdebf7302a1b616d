//! Each column's mean and spread.

use serde::{Deserialize, Serialize};
use unskew_math::columns::{ColumnMoments, dead_columns};
use unskew_math::{Matrix, Projection};

use crate::exec::{Context, Dataset, OverShards, Pass, register};
use crate::labels::{Labelled, train_sets};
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

/// The columns that hardly vary. An eraser neither reads nor writes them: whatever it added to one, however small,
/// would be a copy of the erased score for anyone who standardises the columns.
#[derive(Debug, Clone, Default)]
pub(crate) struct DeadColumns(pub Vec<usize>);

impl DeadColumns {
    pub fn of(rows: &Dataset) -> Result<Self> {
        Ok(Self(dead_columns(&rows.run(ColumnStats(Space::default()))?.variances())))
    }

    /// Among the train rows of all of some attributes.
    pub fn of_train(attributes: &[Labelled]) -> Result<Self> {
        let mut total: Option<ColumnMoments> = None;
        for index in train_sets(attributes) {
            let columns = || ColumnStats(Space::default());
            total = Some(columns().merged(total, attributes[index].train.run(columns())?));
        }
        Ok(total.map_or_else(Self::default, |total| Self(dead_columns(&total.variances()))))
    }

    pub fn of_covariance(covariance: &Matrix) -> Self {
        Self(dead_columns(&covariance.diagonal().collect::<Vec<_>>()))
    }

    /// An eraser whose directions were cleared of these columns, without the rounding that factoring them left there.
    pub fn spared_by(&self, eraser: Projection) -> Projection {
        Projection { left: self.cleared(eraser.left), right: self.cleared(eraser.right), center: eraser.center }
    }

    /// The orthogonal projection that removes `directions`, and leaves these columns alone.
    pub fn projection(&self, directions: Matrix) -> Result<Projection> {
        Ok(self.spared_by(Projection::orthogonal(&self.cleared(directions))?))
    }

    /// The rows with zeros in these columns.
    pub fn cleared(&self, mut rows: Matrix) -> Matrix {
        for index in 0..rows.height() {
            for &column in &self.0 {
                rows.row_mut(index)[column] = 0.0;
            }
        }
        rows
    }
}
