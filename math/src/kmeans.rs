//! Lloyd's k-means from k-means++ starts (Arthur and Vassilvitskii 2007).

use crate::vector::{add_scaled, argmax, dot, squared_distance};
use crate::{Matrix, Rng};

/// Erased spaces have near-tied optima, and ten starts missed the best on GloVe one time in ten.
const STARTS: usize = 30;
const MOST_STEPS: usize = 100;

/// Each row's cluster, from the start that ends tightest.
pub fn cluster(rows: &Matrix, k: usize, rng: &mut Rng) -> Vec<u32> {
    if rows.height() == 0 {
        return Vec::new();
    }
    let runs = (0..STARTS).map(|_| refine(rows, spread_centres(rows, k, rng)));
    runs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, clusters)| clusters).unwrap_or_default()
}

fn spread_centres(rows: &Matrix, k: usize, rng: &mut Rng) -> Matrix {
    let mut centres = Matrix::zeros(0, rows.width());
    let mut distances = vec![f64::INFINITY; rows.height()];
    let mut pick = rng.below(rows.height());
    for _ in 0..k {
        centres.push(rows.row(pick));
        for (distance, row) in distances.iter_mut().zip(rows.rows()) {
            *distance = distance.min(squared_distance(row, rows.row(pick)));
        }
        let mut left = rng.uniform() * distances.iter().sum::<f64>();
        let reached = distances.iter().position(|distance| {
            left -= distance;
            left < 0.0
        });
        pick = reached.unwrap_or(0);
    }
    centres
}

/// The sum of squared distances and the clusters, once they settle.
fn refine(rows: &Matrix, mut centres: Matrix) -> (f64, Vec<u32>) {
    let mut clusters = Vec::new();
    for _ in 0..MOST_STEPS {
        let half_squares: Vec<f64> = centres.rows().map(|centre| dot(centre, centre) / 2.0).collect();
        let mut closeness = rows.dots(&centres);
        (0..rows.height()).for_each(|index| add_scaled(closeness.row_mut(index), -1.0, &half_squares));
        let nearest: Vec<u32> = closeness.rows().map(|row| argmax(row) as u32).collect();
        if nearest == clusters {
            break;
        }
        clusters = nearest;
        let mut counts = vec![0.0f64; centres.height()];
        let mut sums = Matrix::zeros(centres.height(), rows.width());
        for (row, &cluster) in rows.rows().zip(&clusters) {
            counts[cluster as usize] += 1.0;
            add_scaled(sums.row_mut(cluster as usize), 1.0, row);
        }
        centres = sums.scaled_rows(|cluster| counts[cluster].max(1.0).recip());
    }
    let spread = rows.rows().zip(&clusters).map(|(row, &cluster)| squared_distance(row, centres.row(cluster as usize)));
    (spread.sum(), clusters)
}
