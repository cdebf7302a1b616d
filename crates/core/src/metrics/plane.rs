//! Test rows in two dimensions, for the report's picture of the classes before and after.

use unskew_math::{Matrix, Rng, basis, svm::project_out, vector::set_length};

use super::Subject;
use crate::Result;
use crate::findings::Point;
use crate::labels::Labelled;
use crate::passes::{By, Sampled, Sums, sample};

const POINTS: usize = 450;
const POWER_STEPS: usize = 20;

fn centred(mut rows: Matrix, center: &[f64]) -> Matrix {
    rows.add_to_rows(-1.0, center);
    rows
}

/// The points of each space, in its own best plane: that of its dev rows' class means, which no eraser has seen.
/// The original's plane would show a single dot after MP, whatever was left.
pub(super) fn points(subject: &Subject, labelled: &Labelled) -> Result<Vec<Vec<Point>>> {
    let dim = labelled.dim();
    let rows = sample(&labelled.test, subject.seed, POINTS)?;
    let reference = labelled.rows(labelled.dev_or_train());
    let mut by_space = Vec::new();
    for space in subject.spaces() {
        let vectors = Matrix::from_values(dim, &space.vectors::<f64>(rows.iter().map(|sampled| &sampled.row)));
        let means =
            Matrix::from_rows(dim, reference.run(Sums { space, ..Sums::original(By::Class) })?.means().values());
        let center = means.mean_row();
        let vectors = centred(vectors, &center);
        let mut plane = Matrix::from_rows(dim, basis(&centred(means, &center))?.rows().take(2));
        while plane.height() < 2 {
            plane.push(&widest_direction(&vectors, &plane, subject.seed));
        }
        let point =
            |(sampled, at): (&Sampled, &[f64])| Point { x: at[0] as f32, y: at[1] as f32, class: sampled.label.class };
        by_space.push(rows.iter().zip(vectors.dots(&plane).rows()).map(point).collect());
    }
    Ok(by_space)
}

/// The rows' first principal component outside `taken`, by power iteration.
fn widest_direction(rows: &Matrix, taken: &Matrix, seed: u64) -> Vec<f64> {
    let mut direction = Matrix::from_values(rows.width(), &Rng::new(seed, "plane").normals(rows.width()));
    for _ in 0..POWER_STEPS {
        direction = direction.dots(rows).times(rows);
        project_out(direction.row_mut(0), taken);
        set_length(direction.row_mut(0), 1.0);
    }
    direction.row(0).to_vec()
}
