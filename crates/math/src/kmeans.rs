//! Lloyd's k-means from k-means++ starts (Arthur and Vassilvitskii 2007). The starts go side by side, and so share each
//! product with the rows.

use crate::matrix::{product, view};
use crate::vector::{dot, largest, simd, wide_add_scaled};
use crate::{Matrix, Rng};

/// Erased spaces have near-tied optima, and ten starts missed the best on GloVe one time in ten.
const MOST_STARTS: usize = 30;
/// With many clusters, their luck averages out within a start. So the starts have about this many centres in all.
const CENTRES: usize = 300;
const FEWEST_STARTS: usize = 3;
const MOST_STEPS: usize = 100;
const BLOCK_ROWS: usize = 512;

/// Where one start ends.
#[derive(Debug)]
pub struct Clustering {
    /// The sum of squared distances to the centres, less what is the same for every start.
    inertia: f64,
    /// Each row's.
    pub clusters: Vec<u32>,
    /// False if rows were still changing clusters at the last step.
    pub converged: bool,
}

/// The clustering of the start that ends with the least inertia, if there are rows. It asks `proceed` before each step.
pub fn fit<E>(
    rows: &Matrix,
    k: usize,
    rng: &mut Rng,
    proceed: impl Fn() -> Result<(), E>,
) -> Result<Option<Clustering>, E> {
    if rows.height() == 0 || k == 0 {
        return Ok(None);
    }
    let points = Points::new(rows);
    let picks = points.spread_picks(k, (CENTRES / k).clamp(FEWEST_STARTS, MOST_STARTS), rng, &proceed)?;
    let mut runs: Vec<Run> = picks.iter().map(|picks| Run::new(&points, picks)).collect();
    for _ in 0..MOST_STEPS {
        proceed()?;
        points.step(runs.iter_mut().filter(|run| !run.is_settled).collect(), k);
    }
    Ok(runs.into_iter().map(Run::finish).min_by(|a, b| a.inertia.total_cmp(&b.inertia)))
}

/// Rows about their mean and at most 1 in size, which f32 holds well enough to tell the nearest centre.
struct Points {
    values: Vec<f32>,
    dim: usize,
}

impl Points {
    fn new(rows: &Matrix) -> Self {
        let mean = rows.mean_row();
        let centred = || rows.rows().flat_map(|row| row.iter().zip(&mean).map(|(value, mean)| value - mean));
        let size = centred().fold(f64::MIN_POSITIVE, |size, value| size.max(value.abs()));
        Self { values: centred().map(|value| (value / size) as f32).collect(), dim: rows.width() }
    }

    fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.dim..][..self.dim]
    }

    /// For each start, the rows that are its first centres.
    fn spread_picks<E>(
        &self,
        k: usize,
        starts: usize,
        rng: &mut Rng,
        proceed: impl Fn() -> Result<(), E>,
    ) -> Result<Vec<Vec<usize>>, E> {
        let squares: Vec<f32> = self.values.chunks_exact(self.dim).map(|row| dot(row, row)).collect();
        let count = squares.len();
        let draw = |_| (vec![rng.below(count)], (0..k).map(|_| rng.uniform()).collect::<Vec<f64>>());
        let (mut picks, draws): (Vec<Vec<usize>>, Vec<_>) = (0..starts).map(draw).unzip();
        let mut distances = vec![f32::INFINITY; starts * count];
        let mut products = vec![0.0; starts * count];
        for round in 0..k - 1 {
            proceed()?;
            let latest: Vec<&[f32]> = picks.iter().map(|picks| self.row(picks[round])).collect();
            product(&mut products, view(&latest.concat(), self.dim), view(&self.values, self.dim).transpose());
            for (start, (distances, products)) in
                distances.chunks_exact_mut(count).zip(products.chunks_exact(count)).enumerate()
            {
                let own = squares[picks[start][round]];
                for ((distance, product), square) in distances.iter_mut().zip(products).zip(&squares) {
                    *distance = distance.min((square + own - 2.0 * product).max(0.0));
                }
                let mut left = draws[start][round] * distances.iter().map(|&distance| f64::from(distance)).sum::<f64>();
                let reached = distances.iter().position(|&distance| {
                    left -= f64::from(distance);
                    left < 0.0
                });
                picks[start].push(reached.unwrap_or(0));
            }
        }
        Ok(picks)
    }

    /// Moves each row to its nearest centre, in each of some runs.
    fn step(&self, mut runs: Vec<&mut Run>, k: usize) {
        if runs.is_empty() {
            return;
        }
        let centres: Vec<f32> = runs.iter_mut().flat_map(|run| run.next_centres()).collect();
        let half_squares: Vec<f32> = centres.chunks_exact(self.dim).map(|centre| dot(centre, centre) / 2.0).collect();
        let mut closeness = vec![0.0; BLOCK_ROWS * half_squares.len()];
        for (block, first) in self.values.chunks(BLOCK_ROWS * self.dim).zip((0..).step_by(BLOCK_ROWS)) {
            let closeness = &mut closeness[..block.len() / self.dim * half_squares.len()];
            product(closeness, view(block, self.dim), view(&centres, self.dim).transpose());
            simd!({
                for (index, closeness) in (first..).zip(closeness.chunks_exact_mut(half_squares.len())) {
                    closeness.iter_mut().zip(&half_squares).for_each(|(value, half)| *value -= half);
                    for (run, own) in runs.iter_mut().zip(closeness.chunks_exact(k)) {
                        let top = if k > 2 { largest(own, f32::MIN, |value| value) } else { own[0].max(own[k - 1]) };
                        run.place(index, own.iter().position(|&value| value == top).unwrap_or(0), self.row(index));
                    }
                }
            });
        }
    }
}

/// One start under way. Only the rows that change clusters change its sums.
struct Run {
    clusters: Vec<Option<u32>>,
    sums: Matrix,
    counts: Vec<f64>,
    /// Until the first step.
    first_centres: Option<Vec<f32>>,
    is_settled: bool,
}

impl Run {
    fn new(points: &Points, picks: &[usize]) -> Self {
        Self {
            clusters: vec![None; points.values.len() / points.dim],
            sums: Matrix::zeros(picks.len(), points.dim),
            counts: vec![0.0; picks.len()],
            first_centres: Some(picks.iter().flat_map(|&pick| points.row(pick)).copied().collect()),
            is_settled: false,
        }
    }

    /// Begins a step.
    fn next_centres(&mut self) -> Vec<f32> {
        self.is_settled = true;
        let clusters = self.sums.rows().zip(&self.counts);
        let means = clusters.flat_map(|(sum, count)| sum.iter().map(|value| (value / count.max(1.0)) as f32));
        self.first_centres.take().unwrap_or_else(|| means.collect())
    }

    #[inline(always)]
    fn place(&mut self, index: usize, cluster: usize, row: &[f32]) {
        let before = self.clusters[index].replace(cluster as u32).map(|before| before as usize);
        if before == Some(cluster) {
            return;
        }
        self.is_settled = false;
        if let Some(before) = before {
            wide_add_scaled(self.sums.row_mut(before), -1.0, row);
            self.counts[before] -= 1.0;
        }
        wide_add_scaled(self.sums.row_mut(cluster), 1.0, row);
        self.counts[cluster] += 1.0;
    }

    fn finish(self) -> Clustering {
        let explained = self.sums.rows().zip(&self.counts).map(|(sum, count)| dot(sum, sum) / count.max(1.0));
        Clustering {
            inertia: -explained.sum::<f64>(),
            clusters: self.clusters.into_iter().flatten().collect(),
            converged: self.is_settled,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::v_measure;
    use crate::testing::assert_close;
    use crate::vector::squared_distance;

    fn go_on() -> Result<(), ()> {
        Ok(())
    }

    #[test]
    fn planted_clusters_of_unequal_sizes_are_found() {
        let mut rng = Rng::new(1, "planted");
        let planted: Vec<u32> = [vec![0; 100], vec![1; 30], vec![2; 10], vec![3; 5]].concat();
        // The centres lie on one ray, where the largest dot product would always choose the furthest.
        let rows = Matrix::from_fn(planted.len(), 3, |row, _| 10.0 * f64::from(planted[row]) + rng.normal());
        assert_close(&[v_measure(&planted, &fit(&rows, 4, &mut rng, go_on).unwrap().unwrap().clusters)], &[1.0], 1e-12);
    }

    #[test]
    fn once_settled_each_row_is_nearest_the_mean_of_its_own_cluster() {
        const K: usize = 4;
        let mut rng = Rng::new(2, "noise");
        // Away from the origin, the centres' lengths matter to which is nearest.
        let rows = Matrix::from_fn(200, 3, |_, _| 5.0 + rng.normal());
        let clusters = fit(&rows, K, &mut rng, go_on).unwrap().unwrap().clusters;
        let mean = |cluster: u32| {
            let members = rows.rows().zip(&clusters).filter(|&(_, &own)| own == cluster);
            Matrix::from_rows(rows.width(), members.map(|(row, _)| row)).mean_row()
        };
        let means: Vec<Vec<f64>> = (0..K as u32).map(mean).collect();
        for (row, &cluster) in rows.rows().zip(&clusters) {
            let own = squared_distance(row, &means[cluster as usize]);
            assert!(means.iter().all(|mean| own <= squared_distance(row, mean)));
        }
    }

    #[test]
    fn the_tightest_start_wins() {
        // Top against bottom is stable too, and about a fifth of the starts end there.
        let corners = Matrix::from_values(2, &[0.0, 0.0, 0.0, 1.0, 1.1, 0.0, 1.1, 1.0]);
        for seed in 0..20 {
            let clusters = fit(&corners, 2, &mut Rng::new(seed, "starts"), go_on).unwrap().unwrap().clusters;
            assert!(clusters == [0, 0, 1, 1] || clusters == [1, 1, 0, 0], "{clusters:?}");
        }
    }

    #[test]
    fn a_start_never_repeats_a_point_while_another_is_left() {
        let rows = Matrix::from_values(1, &[vec![0.0; 50], vec![1.0, 5.0]].concat());
        for picks in Points::new(&rows).spread_picks(3, 20, &mut Rng::new(0, "starts"), go_on).unwrap() {
            let mut centres: Vec<f64> = picks.iter().map(|&pick| rows.row(pick)[0]).collect();
            centres.sort_by(f64::total_cmp);
            assert_eq!(centres, [0.0, 1.0, 5.0]);
        }
    }

    #[test]
    fn there_may_be_fewer_distinct_rows_than_clusters() {
        let mut rng = Rng::new(3, "few");
        assert!(fit(&Matrix::zeros(0, 2), 3, &mut rng, go_on).unwrap().is_none());
        let clusters = fit(&Matrix::from_values(1, &[4.0, 4.0, 7.0]), 5, &mut rng, go_on).unwrap().unwrap().clusters;
        assert!(clusters[0] == clusters[1] && clusters[1] != clusters[2], "{clusters:?}");
    }
}
