//! An affine eraser as two Dense modules, from d values to d − k and back.
//!
//! One square matrix would do in f32, but rounding to half precision gives it full rank again. Here the first module
//! gives all but k of the erased values, and the second works out those k from the rest, so k dimensions are gone for good.

use std::io::Write;

use safetensors::Dtype;
use unskew_math::vector::{add_scaled, argmax, cast, dot};
use unskew_math::{Matrix, Projection};
use unskew_store::{Object, Result, Store};

use crate::modules::DenseConfig;
use crate::weights::header;

/// Gauss–Jordan elimination with pivoting. Each row ends with 1 in its own pivot column, and 0 in the others'.
fn reduced(mut rows: Matrix) -> (Matrix, Vec<usize>) {
    let mut pivots = Vec::new();
    for index in 0..rows.height() {
        let pivot = argmax(&rows.row(index).iter().map(|value| value.abs()).collect::<Vec<_>>());
        let unit: Vec<f64> = rows.row(index).iter().map(|value| value / rows.row(index)[pivot]).collect();
        for row in rows.values_mut().chunks_exact_mut(unit.len()) {
            let factor = -row[pivot];
            add_scaled(row, factor, &unit);
        }
        rows.row_mut(index).copy_from_slice(&unit);
        pivots.push(pivot);
    }
    (rows, pivots)
}

/// A module's settings, and its weights in scratch. They are made a row at a time, since a model can be very wide.
fn module(
    store: &Store,
    inputs: usize,
    bias: &[f64],
    row: impl Fn(usize) -> Vec<f64>,
) -> Result<(DenseConfig, Object)> {
    let outputs = bias.len();
    let mut out = store.create_scratch()?;
    out.write_all(&header([
        ("linear.bias", Dtype::F32, vec![outputs]),
        ("linear.weight", Dtype::F32, vec![outputs, inputs]),
    ])?)?;
    for values in [bias.to_vec()].into_iter().chain((0..outputs).map(row)) {
        store.proceed()?;
        out.write_all(bytemuck::cast_slice(&cast::<f64, f32>(&values)))?;
    }
    let config = DenseConfig {
        in_features: inputs,
        out_features: outputs,
        bias: Some(true),
        activation_function: Some("torch.nn.modules.linear.Identity".to_owned()),
        use_residual: false,
    };
    Ok((config, out.finish()?))
}

/// The two modules. The first takes `inputs` values, and ignores those past the eraser's, as `truncate_dim` does.
pub fn modules(store: &Store, eraser: &Projection, inputs: usize) -> Result<[(DenseConfig, Object); 2]> {
    let dim = eraser.dim();
    // Every erased vector x has constraints · x = constraints · center.
    let (constraints, pivots) = reduced(eraser.right.clone());
    let kept: Vec<usize> = (0..dim).filter(|column| !pivots.contains(column)).collect();
    let offset = Matrix::from_values(dim, &eraser.center).dots(&eraser.right).times(&eraser.left);

    let down_bias: Vec<f64> = kept.iter().map(|&column| offset.values()[column]).collect();
    let down = module(store, inputs, &down_bias, |output| {
        let mut row = vec![0.0; inputs];
        row[kept[output]] = 1.0;
        for (left, right) in eraser.left.rows().zip(eraser.right.rows()) {
            add_scaled(&mut row[..dim], -left[kept[output]], right);
        }
        row
    })?;

    let constraint =
        |column: usize| pivots.iter().position(|&pivot| pivot == column).map(|index| constraints.row(index));
    let up_bias: Vec<f64> =
        (0..dim).map(|column| constraint(column).map_or(0.0, |row| dot(row, &eraser.center))).collect();
    let up = module(store, kept.len(), &up_bias, |output| match constraint(output) {
        Some(row) => kept.iter().map(|&column| -row[column]).collect(),
        None => kept.iter().map(|&column| f64::from(column == output)).collect(),
    })?;
    Ok([down, up])
}
