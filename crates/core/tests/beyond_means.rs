//! The theorems of `spread`, `transport` and `counterfactual`, and of several attributes in one eraser.

use unskew_core::{Attributes, Column, Eraser, Method, Rows};
use unskew_math::vector::{cast, dot, norm};
use unskew_math::{Matrix, Rng};

const DIM: usize = 16;
const ROWS: usize = 30_000;
const NEW: [Method; 3] =
    [Method::Spread { rank: Some(2) }, Method::Transport { rank: None }, Method::Counterfactual { rank: Some(2) }];

/// Standard normal rows, each then changed.
fn rows(count: usize, dim: usize, mut change: impl FnMut(usize, &mut [f64])) -> Vec<f32> {
    let mut values = Rng::new(0, "rows").normals(count * dim);
    values.chunks_mut(dim).enumerate().for_each(|(index, row)| change(index, row));
    cast(&values)
}

fn column(name: &str, count: usize, value: impl Fn(usize) -> usize) -> Column {
    Column::of(name, (0..count).map(|row| value(row).to_string()))
}

fn fit(method: &Method, values: &[f32], dim: usize, attributes: Attributes) -> Eraser {
    method.fit(&Rows::new(values, dim).unwrap(), &attributes.all_train()).unwrap()
}

fn centred(values: &[f32], is_taken: impl Fn(usize) -> bool) -> Matrix {
    let taken = values.chunks(DIM).enumerate().filter(|&(index, _)| is_taken(index));
    let mut rows = Matrix::from_rows(DIM, taken.map(|(_, row)| cast(row)));
    rows.add_to_rows(-1.0, &rows.mean_row());
    rows
}

/// How far apart the covariances of two sets of rows are, beside the first's size.
fn covariance_gap(values: &[f32], first: impl Fn(usize) -> bool, second: impl Fn(usize) -> bool) -> f64 {
    let covariance = |rows: Matrix| rows.cross(&rows).scaled((rows.height() as f64).recip());
    let own = covariance(centred(values, first));
    let mut gap = covariance(centred(values, second));
    gap.add(-1.0, &own);
    norm(gap.values()) / norm(own.values())
}

#[test]
fn transport_gives_separated_gaussians_one_covariance() {
    let values = rows(ROWS, DIM, |index, row| {
        let class = index % 3;
        row[class] += 12.0;
        row[4 + class] *= 2.0;
        row[8] += 0.5 * class as f64 * row[9];
    });
    let gap = |values: &[f32], other| covariance_gap(values, |row| row % 3 == 0, |row| row % 3 == other);
    let erased =
        |method| fit(&method, &values, DIM, Attributes::new(column("", ROWS, |row| row % 3))).apply(&values).unwrap();
    let by_means = erased(Method::Mp);
    let moved = erased(Method::Transport { rank: None });
    for other in [1, 2] {
        // Shrinking each covariance toward the others' leaves about a twentieth of the gap.
        assert!(gap(&by_means, other) > 0.8 && gap(&moved, other) < 0.08, "{}", gap(&moved, other));
    }
}

#[test]
fn within_the_task_transport_evens_each_task_and_keeps_the_tasks_apart() {
    let task = |row: usize| row / 2 % 2;
    let values = rows(ROWS, DIM, |index, row| {
        row[0] += 12.0 * (index % 2) as f64;
        row[1] += 12.0 * task(index) as f64;
        // The wider class is another in each task, so over all rows the classes' spreads agree.
        row[5] *= if index % 2 == task(index) { 2.0 } else { 1.0 };
    });
    let attributes = Attributes::new(column("", ROWS, |row| row % 2)).task(column("job", ROWS, task)).within_task();
    let moved = fit(&Method::Transport { rank: None }, &values, DIM, attributes).apply(&values).unwrap();
    for first in [0, 2] {
        let gap = |values| covariance_gap(values, |row| row % 4 == first, |row| row % 4 == first + 1);
        assert!(gap(&values) > 0.5 && gap(&moved) < 0.08, "{}", gap(&moved));
    }
    assert!(moved.chunks(DIM).enumerate().all(|(index, row)| (row[1] > 6.0) == (task(index) == 1)));
}

#[test]
fn spread_finds_a_planted_direction_of_unequal_variance_and_not_the_widest() {
    let planted: Vec<f64> = (0..DIM).map(|column| if (2..6).contains(&column) { 0.5 } else { 0.0 }).collect();
    let values = rows(ROWS, DIM, |index, row| {
        let class = (index % 2) as f64;
        let along = dot(row, &planted);
        unskew_math::vector::add_scaled(row, class * along, &planted);
        row[0] += 3.0 * class;
        row[9] *= 3.0;
    });
    let eraser = fit(&Method::Spread { rank: None }, &values, DIM, Attributes::new(column("", ROWS, |row| row % 2)));
    assert_eq!(eraser.space().rank(), 2);
    assert!(norm(&eraser.apply(&planted).unwrap()) < 0.1);
}

#[test]
fn counterfactual_removes_what_differs_between_versions_and_leaves_the_rest() {
    let units = rows(3000, DIM, |_, _| {});
    // A unit's versions lie in different shards.
    let values = rows(6000, DIM, |index, row| {
        let noise = row[0];
        row.copy_from_slice(&cast(&units[index % 3000 * DIM..][..DIM]));
        row[3] += (index / 3000) as f64 * (1.0 + noise);
        row[7] += (index / 3000) as f64 * row[0];
    });
    let attributes = Attributes::new(column("", 6000, |row| row / 3000)).unit(column("pair", 6000, |row| row % 3000));
    let erased = fit(&Method::Counterfactual { rank: Some(5) }, &values, DIM, attributes).apply(&values).unwrap();
    for (index, (before, after)) in values.iter().zip(&erased).enumerate() {
        let wanted = if [3, 7].contains(&(index % DIM)) { 0.0 } else { *before };
        assert!((after - wanted).abs() < 1e-4);
    }
}

#[test]
fn dead_columns_become_zero_and_zero_rows_keep_their_bits_with_fewer_rows_than_columns_and_many_classes() {
    const WIDE: usize = 90;
    let mut values = rows(60, WIDE, |index, row| {
        row[index % 12] += 3.0;
        row[20] *= 1e-33;
        row[21] = -0.0;
    });
    values[..WIDE].fill(0.0);
    for method in NEW {
        let attributes = Attributes::new(column("", 60, |row| row % 12)).unit(column("", 60, |row| row / 2));
        let eraser = fit(&method, &values, WIDE, attributes);
        let erased = eraser.apply(&values).unwrap();
        for (index, (before, after)) in values.iter().zip(&erased).enumerate() {
            let is_kept = index < WIDE || index % WIDE == 21;
            assert!(index % WIDE != 20 || *after == 0.0, "{method:?} {index}");
            assert!(after.is_finite() && (before.to_bits() == after.to_bits()) == is_kept, "{method:?} {index}");
        }
        assert!(Eraser::from_bytes(&eraser.to_bytes().unwrap()).unwrap().apply(&values).unwrap() == erased);
    }
}

#[test]
fn with_a_number_and_two_attributes_of_classes_every_cross_covariance_is_zero() {
    let age = |row: usize| (row * 7919 % 60) as f64;
    let values = rows(ROWS, DIM, |index, row| {
        row[0] += (index % 2) as f64;
        row[1 + index % 3] += 2.0;
        row[0] += 0.02 * age(index);
        row[5] += 0.05 * age(index) + row[0];
        row[9] += (index % 7) as f64;
    });
    // Each attribute is missing from other rows.
    let has = |attribute: usize, row: usize| row % 11 != attribute;
    let text = |attribute, row, value: usize| if has(attribute, row) { value.to_string() } else { String::new() };
    let attributes = Attributes::new(Column::of("two", (0..ROWS).map(|row| text(0, row, row % 2))))
        .labels(Column::of("three", (0..ROWS).map(|row| text(1, row, row % 3))))
        .number(Column::of_numbers("born", (0..ROWS).map(|row| if has(2, row) { 1e9 - age(row) } else { f64::NAN })))
        .task(column("job", ROWS, |row| row % 7))
        .overall();
    let targets: [(usize, &dyn Fn(usize) -> f64); 4] = [
        (0, &|row| (row % 2) as f64),
        (1, &|row| f64::from(row % 3 == 1)),
        (1, &|row| f64::from(row % 3 == 2)),
        (2, &age),
    ];
    let cross_covariance = |values: &[f32], (attribute, target): (usize, &dyn Fn(usize) -> f64)| {
        let numbers: Vec<f64> = (0..ROWS).filter(|&row| has(attribute, row)).map(target).collect();
        norm(Matrix::from_values(1, &numbers).cross(&centred(values, |row| has(attribute, row))).values())
    };
    for method in [Method::Mp, Method::Leace, Method::Splince] {
        let eraser = fit(&method, &values, DIM, attributes.clone());
        assert_eq!(eraser.space().rank(), 4);
        let erased = eraser.apply(&values).unwrap();
        for target in targets {
            assert!(cross_covariance(&erased, target) < 1e-6 * cross_covariance(&values, target), "{method:?}");
        }
    }
}

#[test]
fn attributes_that_say_the_same_share_their_directions() {
    let values = rows(3000, DIM, |index, row| row[index % 4] += 2.0);
    let attributes = Attributes::new(column("country", 3000, |row| row % 4))
        .labels(column("continent", 3000, |row| row % 2))
        .number(column("population", 3000, |row| 5 * (row % 4).pow(2)));
    for method in [Method::Mp, Method::Leace] {
        assert_eq!(fit(&method, &values, DIM, attributes.clone()).space().rank(), 3);
    }
}
