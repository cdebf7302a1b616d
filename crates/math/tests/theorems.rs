//! What the algebra promises, on seeded random input.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unskew_math::topk::{self, Best, Hit};
use unskew_math::vector::{cast, dot, normalize_rows, wide_dot};
use unskew_math::weat::Associations;
use unskew_math::whiten::Whitening;
use unskew_math::{Matrix, Projection, Rng, analogy, basis, lbfgs, stats};

fn normals(rng: &mut Rng, height: usize, width: usize) -> Matrix {
    Matrix::from_values(width, &rng.normals(height * width))
}

fn erased(eraser: &Projection, rows: &Matrix) -> Matrix {
    let mut rows = rows.clone();
    eraser.apply(rows.values_mut());
    rows
}

fn distance(a: &Matrix, b: &Matrix) -> f64 {
    let mut difference = a.clone();
    difference.add(-1.0, b);
    difference.largest_magnitude()
}

fn unit_rows(rng: &mut Rng, rows: usize, dim: usize) -> Vec<f32> {
    let mut values = cast(&rng.normals(rows * dim));
    normalize_rows(&mut values, dim);
    values
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_eraser_is_idempotent_and_removes_its_directions(seed: u64, dim in 6usize..40, rank in 1usize..3) {
        let rng = &mut Rng::new(seed, "test");
        let (attribute, task, rows) = (normals(rng, rank, dim), normals(rng, 2, dim), normals(rng, 3 * dim, dim));
        let whitening = Whitening::new(&rows.cross(&rows), vec![0.0; dim]).unwrap();
        let splince = whitening.splince(&attribute, &task).unwrap();
        prop_assert!(distance(&erased(&splince, &task), &task) < 1e-8);
        for eraser in [Projection::orthogonal(&attribute).unwrap(), whitening.leace(&attribute).unwrap(), splince] {
            prop_assert_eq!(eraser.rank(), rank);
            prop_assert!(erased(&eraser, &attribute).largest_magnitude() < 1e-8);
            let once = erased(&eraser, &rows);
            prop_assert!(distance(&erased(&eraser, &once), &once) < 1e-8);
        }
    }

    #[test]
    fn leace_moves_rows_less_than_a_projection(seed: u64, dim in 3usize..30) {
        let rng = &mut Rng::new(seed, "test");
        let (attribute, rows) = (normals(rng, 1, dim), normals(rng, 4 * dim, dim).times(&normals(rng, dim, dim)));
        let moved = |eraser: Projection| unskew_math::vector::squared_distance(erased(&eraser, &rows).values(), rows.values());
        let leace = Whitening::new(&rows.cross(&rows), vec![0.0; dim]).unwrap().leace(&attribute).unwrap();
        prop_assert!(moved(leace) <= moved(Projection::orthogonal(&attribute).unwrap()) * (1.0 + 1e-9));
    }

    #[test]
    fn a_basis_has_the_rank_of_its_span_at_any_scale(seed: u64, rank in 1usize..6, exponent in -30i32..30) {
        let rng = &mut Rng::new(seed, "test");
        let rows = normals(rng, 9, rank).times(&normals(rng, rank, 12)).scaled(10f64.powi(exponent));
        prop_assert_eq!(basis(&rows).unwrap().height(), rank);
    }

    #[test]
    fn top_k_is_exact_however_rows_are_cut_and_ties_go_to_the_earlier_row(seed: u64, k in 1usize..40, cut in 1usize..700) {
        let (rng, dim) = (&mut Rng::new(seed, "test"), 5);
        // Small whole numbers, so that products are exact and many tie.
        let mut whole = |count: usize| (0..count * dim).map(|_| rng.below(5) as f32 - 2.0).collect::<Vec<f32>>();
        let (query, rows, numbers) = (whole(1), whole(700), (0..700).collect::<Vec<u64>>());
        let mut found = Vec::new();
        for (rows, numbers) in rows.chunks(cut * dim).zip(numbers.chunks(cut)) {
            let mut best = [Best::new(k)];
            topk::Searcher::new(&query, dim).search(&mut best, rows, numbers);
            topk::merge(&mut found, best[0].clone().finish(), k);
        }
        let mut all: Vec<Hit> = rows.chunks(dim).zip(0..).map(|(vector, row)| Hit { score: dot(vector, &query), row }).collect();
        all.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap());
        prop_assert_eq!(found, &all[..k]);
    }

    #[test]
    fn pruned_analogies_agree_with_a_product_for_each_question(seed: u64) {
        let (rng, dim, count) = (&mut Rng::new(seed, "test"), 4, 600);
        let rows = unit_rows(rng, count, dim);
        let row = |index: u32| &rows[index as usize * dim..][..dim];
        let best = |[a, b, c]: [u32; 3]| {
            let score = |d: &u32| wide_dot(row(b), row(*d)) - wide_dot(row(a), row(*d)) + wide_dot(row(c), row(*d));
            (0..count as u32).filter(|d| ![a, b, c].contains(d)).max_by(|x, y| score(x).total_cmp(&score(y))).unwrap()
        };
        let given: Vec<[u32; 3]> = (0..20).map(|_| [(); 3].map(|()| rng.below(count) as u32)).collect();
        let questions = given.iter().flat_map(|&[a, b, c]| [[a, b, c, best([a, b, c])], [a, b, c, (best([a, b, c]) + 1) % count as u32]]).collect();
        let numbers: Vec<u64> = (0..count as u64).collect();
        let beaten = analogy::Questions { dim, words: rows.clone(), rows: numbers.clone(), questions }.beaten(&rows, &numbers);
        prop_assert_eq!(beaten, [false, true].repeat(20));
    }
}

#[test]
fn splince_refuses_a_task_that_determines_the_attribute() {
    let rng = &mut Rng::new(0, "test");
    let (task, rows) = (normals(rng, 2, 8), normals(rng, 40, 8));
    let whitening = Whitening::new(&rows.cross(&rows), vec![0.0; 8]).unwrap();
    assert_eq!(
        whitening.splince(&normals(rng, 1, 2).times(&task), &task),
        Err(unskew_math::Error::TaskDeterminesAttribute)
    );
}

#[test]
fn weat_agrees_with_a_hand_calculation() {
    // The sums of the six splits are 3, 4, 5, 5, 6 and 7, and ours is 6.
    let test = Associations { scores: vec![4.0, 2.0, 3.0, 1.0], x_count: 2 };
    assert_eq!(test.statistic(), 2.0);
    assert!((test.effect_size() - 1.0 / (5.0f64 / 3.0).sqrt()).abs() < 1e-12);
    assert_eq!(test.p_values(0), (1.0 / 6.0, 2.0 / 6.0));
    assert_eq!(Associations { scores: vec![4.0, 2.0, 3.0, 1.0], x_count: 3 }.p_values(0), (0.0, 0.0));
}

#[test]
fn a_weat_is_as_significant_whichever_set_is_x() {
    // One of six splits is the most extreme, and that is no surprise.
    for scores in [vec![4.0, 3.0, 2.0, 1.0], vec![2.0, 1.0, 4.0, 3.0]] {
        assert_eq!(Associations { scores, x_count: 2 }.p_in_own_direction(0), 1.0 / 6.0);
    }
    // These splits are too many to count, and are sampled.
    let mut scores = Rng::new(0, "weat scores").normals(50);
    let forward = Associations { scores: scores.clone(), x_count: 20 }.p_in_own_direction(0);
    scores.rotate_left(20);
    assert!(forward < 0.5 && forward == Associations { scores, x_count: 30 }.p_in_own_direction(0));
}

#[test]
fn statistics_agree_with_hand_calculations() {
    assert!((stats::spearman(&[1.0, 2.0, 2.0, 9.0], &[1.0, 2.0, 3.0, 4.0]).unwrap() - 0.9f64.sqrt()).abs() < 1e-12);
    assert_eq!(stats::pearson(&[1.0, 1.0], &[1.0, 2.0]), None);
    assert_eq!(stats::v_measure(&[0, 0, 1, 1], &[1, 1, 0, 0]), 1.0);
    assert!(stats::v_measure(&[0, 0, 1, 1], &[0, 1, 0, 1]) < 1e-12);
    let (low, high) = stats::wilson_interval(0.5, 100.0);
    assert!((low - 0.40383).abs() < 1e-5 && (high - 0.59617).abs() < 1e-5);
}

#[test]
fn lbfgs_finds_the_least_of_a_badly_scaled_bowl() {
    let objective = |point: &[f64]| {
        let slopes: Vec<f64> = (0..).zip(point).map(|(index, x)| 4f64.powi(index) * (x - 3.0)).collect();
        Ok::<_, ()>((slopes.iter().zip(point).map(|(slope, x)| slope * (x - 3.0) / 2.0).sum(), slopes))
    };
    assert!(lbfgs::search(8, 1e-12, objective).unwrap().point.iter().all(|x| (x - 3.0).abs() < 1e-6));
}
