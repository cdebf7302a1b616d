//! Mean Projection between similar rows, so that a male nurse is compared with female nurses and not with women at large.

use serde::{Deserialize, Serialize};
use unskew_math::matching::mutual_neighbours;
use unskew_math::vector::{is_zero, norm, wide_add_scaled};
use unskew_math::{Matrix, basis};

use super::{Fitted, Fitting, Recipe, centres};
use crate::exec::{Context, Task, register};
use crate::labels::{Labelled, Split};
use crate::message::{message, method};
use crate::passes::{Sampled, Scales, sample_classes};
use crate::{Error, Result};

pub(super) const RECIPE: Recipe = Recipe { contrasts_all_rows: false, ..Recipe::named("matched") };

/// Every two classes are matched, so the work grows with the square of this.
pub(crate) const MOST_CLASSES: usize = 64;
const ROWS_A_CLASS: usize = 5000;

/// Rows to match, sorted by group and class.
#[derive(Serialize, Deserialize)]
struct Matching {
    rows: Vec<Sampled>,
    classes: u32,
    dim: usize,
}

impl Matching {
    /// The mean difference over the mutual neighbours of two classes, within each group.
    fn difference(&self, classes: [u32; 2], context: &dyn Context) -> Result<Vec<f64>> {
        let mut sum = vec![0.0; self.dim];
        let mut pairs = 0.0_f64;
        for group in self.rows.chunk_by(|a, b| a.label.group == b.label.group) {
            context.proceed()?;
            let [first, second] = classes.map(|class| {
                let end = |class| group.partition_point(|sampled| sampled.label.class < class);
                &group[end(class)..end(class + 1)]
            });
            if first.is_empty() || second.is_empty() {
                continue;
            }
            let values = |rows: &[Sampled]| rows.iter().flat_map(|sampled| &sampled.row.vector).copied().collect();
            for (own, other) in mutual_neighbours(values(first), values(second), self.dim) {
                wide_add_scaled(&mut sum, 1.0, &first[own].row.vector);
                wide_add_scaled(&mut sum, -1.0, &second[other].row.vector);
                pairs += 1.0;
            }
        }
        Ok(sum.into_iter().map(|value| value / pairs.max(1.0)).collect())
    }
}

register!(Matching);

impl Task for Matching {
    const NAME: &'static str = "match rows";
    type Input = u32;
    /// Between that class and each later one.
    type Output = Vec<Vec<f64>>;

    fn run(&self, &class: &u32, context: &dyn Context) -> Result<Self::Output> {
        (class + 1..self.classes).map(|later| self.difference([class, later], context)).collect()
    }
}

/// For each two classes, in order, the mean difference between those of their `rows` that match.
pub(crate) fn differences(labelled: &Labelled, mut rows: Vec<Sampled>) -> Result<Matrix> {
    rows.retain(|sampled| !is_zero(&sampled.row.vector));
    rows.sort_by_key(|sampled| sampled.label.cell());
    let task = Matching { rows, classes: labelled.census.classes.len() as u32, dim: labelled.dim() };
    let found = labelled.train.driver.collect(&task, &(0..task.classes - 1).collect::<Vec<_>>())?;
    Ok(Matrix::from_rows(task.dim, found.iter().flatten()))
}

pub(super) fn fit(fitting: &Fitting) -> Result<Fitted> {
    let labelled = fitting.labelled()?;
    centres::check_groups(labelled)?;
    let classes = labelled.census.classes.len();
    if classes > MOST_CLASSES {
        let problem = format!("there are {classes} classes, over its limit of {MOST_CLASSES}");
        return Err(Error::input(problem).fix(message!["use ", method("mp")]));
    }
    let rows = sample_classes(labelled, Split::Train, fitting.seed, ROWS_A_CLASS)?;
    let row_length = rows.iter().map(|sampled| norm(&sampled.row.vector)).sum::<f64>() / rows.len() as f64;
    let scales = Scales::of(&labelled.train)?;
    let found = scales.cleared(differences(labelled, rows)?);
    let leading = basis(&centres::beyond_rounding(found.rows().map(<[f64]>::to_vec), row_length, fitting.dim()))?;
    let directions = Matrix::from_rows(fitting.dim(), leading.rows().take(classes - 1));
    Ok(Fitted::new(scales.projection(directions)?, &scales))
}
