//! Lloyd's k-means from k-means++ starts (Arthur and Vassilvitskii 2007).

use crate::vector::{add_scaled, argmax, dot, squared_distance};
use crate::{Matrix, Rng};

/// Erased spaces have near-tied optima, and ten starts missed the best on GloVe one time in ten.
const STARTS: usize = 30;
const MOST_STEPS: usize = 100;

/// Where one start ends.
#[derive(Debug)]
pub struct Clustering {
    /// The sum of squared distances to the centres.
    spread: f64,
    /// Each row's.
    pub clusters: Vec<u32>,
    /// False if rows were still changing clusters at the last step.
    pub converged: bool,
}

/// Each row's cluster, from the start that ends tightest.
pub fn cluster(rows: &Matrix, k: usize, rng: &mut Rng) -> Vec<u32> {
    let Ok(found) = tightest(rows, k, rng, || Ok::<_, std::convert::Infallible>(()));
    found.map(|run| run.clusters).unwrap_or_default()
}

/// The start that ends tightest, if there are rows. It asks `proceed` before each step.
pub fn tightest<E>(
    rows: &Matrix,
    k: usize,
    rng: &mut Rng,
    proceed: impl Fn() -> Result<(), E>,
) -> Result<Option<Clustering>, E> {
    let starts = if rows.height() == 0 { 0 } else { STARTS };
    let mut runs = Vec::new();
    for _ in 0..starts {
        runs.push(refine(rows, spread_centres(rows, k, rng, &proceed)?, &proceed)?);
    }
    Ok(runs.into_iter().min_by(|a, b| a.spread.total_cmp(&b.spread)))
}

fn spread_centres<E>(rows: &Matrix, k: usize, rng: &mut Rng, proceed: impl Fn() -> Result<(), E>) -> Result<Matrix, E> {
    let mut centres = Matrix::zeros(0, rows.width());
    let mut distances = vec![f64::INFINITY; rows.height()];
    let mut pick = rng.below(rows.height());
    for _ in 0..k {
        proceed()?;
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
    Ok(centres)
}

/// Takes Lloyd's steps until the clusters settle.
fn refine<E>(rows: &Matrix, mut centres: Matrix, proceed: impl Fn() -> Result<(), E>) -> Result<Clustering, E> {
    let mut clusters = Vec::new();
    let mut converged = false;
    for _ in 0..MOST_STEPS {
        proceed()?;
        let half_squares: Vec<f64> = centres.rows().map(|centre| dot(centre, centre) / 2.0).collect();
        let mut closeness = rows.dots(&centres);
        closeness.add_to_rows(-1.0, &half_squares);
        let nearest: Vec<u32> = closeness.rows().map(|row| argmax(row) as u32).collect();
        converged = nearest == clusters;
        if converged {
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
    Ok(Clustering { spread: spread.sum(), clusters, converged })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::v_measure;
    use crate::testing::assert_close;

    fn go_on() -> Result<(), ()> {
        Ok(())
    }

    #[test]
    fn planted_clusters_of_unequal_sizes_are_found() {
        let mut rng = Rng::new(1, "planted");
        let planted: Vec<u32> = [vec![0; 100], vec![1; 30], vec![2; 10], vec![3; 5]].concat();
        // The centres lie on one ray, where the largest dot product would always choose the furthest.
        let rows = Matrix::from_fn(planted.len(), 3, |row, _| 10.0 * f64::from(planted[row]) + rng.normal());
        assert_close(&[v_measure(&planted, &cluster(&rows, 4, &mut rng))], &[1.0], 1e-12);
    }

    #[test]
    fn once_settled_each_row_is_nearest_the_mean_of_its_own_cluster() {
        const K: usize = 4;
        let mut rng = Rng::new(2, "noise");
        // Away from the origin, the centres' lengths matter to which is nearest.
        let rows = Matrix::from_fn(200, 3, |_, _| 5.0 + rng.normal());
        let Clustering { spread, clusters, .. } =
            refine(&rows, spread_centres(&rows, K, &mut rng, go_on).unwrap(), go_on).unwrap();
        let mean = |cluster: u32| {
            let members = rows.rows().zip(&clusters).filter(|&(_, &own)| own == cluster);
            Matrix::from_rows(rows.width(), members.map(|(row, _)| row)).mean_row()
        };
        let means: Vec<Vec<f64>> = (0..K as u32).map(mean).collect();
        let mut expected_spread = 0.0;
        for (row, &cluster) in rows.rows().zip(&clusters) {
            let own = squared_distance(row, &means[cluster as usize]);
            assert!(means.iter().all(|mean| own <= squared_distance(row, mean)));
            expected_spread += own;
        }
        assert_close(&[spread], &[expected_spread], 1e-9);
    }

    #[test]
    fn the_tightest_start_wins() {
        // Top against bottom is stable too, and about a fifth of the starts end there.
        let corners = Matrix::from_values(2, &[0.0, 0.0, 0.0, 1.0, 1.1, 0.0, 1.1, 1.0]);
        for seed in 0..20 {
            let clusters = cluster(&corners, 2, &mut Rng::new(seed, "starts"));
            assert!(clusters == [0, 0, 1, 1] || clusters == [1, 1, 0, 0], "{clusters:?}");
        }
    }

    #[test]
    fn a_start_never_repeats_a_point_while_another_is_left() {
        let rows = Matrix::from_values(1, &[vec![0.0; 50], vec![1.0, 5.0]].concat());
        for seed in 0..20 {
            let mut centres = spread_centres(&rows, 3, &mut Rng::new(seed, "starts"), go_on).unwrap();
            centres.values_mut().sort_by(f64::total_cmp);
            assert_eq!(centres.values(), [0.0, 1.0, 5.0]);
        }
    }

    #[test]
    fn there_may_be_fewer_distinct_rows_than_clusters() {
        let mut rng = Rng::new(3, "few");
        assert!(cluster(&Matrix::zeros(0, 2), 3, &mut rng).is_empty());
        let clusters = cluster(&Matrix::from_values(1, &[4.0, 4.0, 7.0]), 5, &mut rng);
        assert!(clusters[0] == clusters[1] && clusters[1] != clusters[2], "{clusters:?}");
    }
}
