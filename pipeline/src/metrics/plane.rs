//! Test rows in two dimensions, for the report's picture of the classes before and after.

use unskew::v1::{Point, Report};
use unskew_math::svm::project_out;
use unskew_math::vector::{add_scaled, set_length};
use unskew_math::{Matrix, Rng, basis};
use unskew_store::Result;

use super::Subject;
use crate::algebra;
use crate::labels::Labelled;
use crate::passes::{By, Sums, sample};

const POINTS: usize = 450;
const POWER_STEPS: usize = 20;

fn centred(mut rows: Matrix, center: &[f64]) -> Matrix {
    (0..rows.height()).for_each(|index| add_scaled(rows.row_mut(index), -1.0, center));
    rows
}

/// Plots each space in its own best plane: that of its dev rows' class means, which no eraser has seen.
/// The original's plane would show a single dot after MP, whatever was left.
pub fn plot(subject: &Subject, labelled: &Labelled, report: &mut Report) -> Result<()> {
    let (runner, dim) = (subject.runner, labelled.dim());
    let rows = sample(runner, &labelled.test.rows, POINTS)?;
    let guide = if labelled.dev.is_empty() { &labelled.train } else { &labelled.dev };
    for (space, reported) in subject.spaces.iter().zip(&mut report.spaces) {
        let means = runner.run(&guide.rows, Sums { space: space.clone(), ..Sums::original(By::Class) })?.means();
        let means = Matrix::from_rows(dim, means.values());
        let center = means.mean_row();
        let spread = basis(&centred(means, &center)).map_err(algebra)?;
        let vectors =
            centred(Matrix::from_values(dim, &space.vectors::<f64>(rows.iter().map(|(_, row)| row))), &center);
        let mut plane = Matrix::from_rows(dim, spread.rows().take(2));
        while plane.height() < 2 {
            plane.push(&widest_direction(&vectors, &plane, runner.seed));
        }
        let point = |((label, _), at): (&(crate::labels::Label, _), &[f64])| Point {
            x: at[0] as f32,
            y: at[1] as f32,
            class: label.class,
        };
        reported.points = rows.iter().zip(vectors.dots(&plane).rows()).map(point).collect();
    }
    Ok(())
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
