//! What each eraser promises, on easy and on awkward data.

use serde_json::json;
use unskew_math::vector::{cosine, norm};
use unskew_math::{Matrix, Rng};

use crate::data::{shifted, table, with_words};
use crate::harness::{Folder, metric};

const JOB: &str = "debias t.jsonl --label-column label --out out --overwrite";

fn with_table(rows: usize, row: impl FnMut(usize, &mut Rng) -> (Vec<f64>, serde_json::Value)) -> Folder {
    let folder = Folder::new();
    folder.write("t.jsonl", table(rows, row));
    folder
}

fn vectors(folder: &Folder, source: &str) -> Vec<Vec<f64>> {
    folder.rows(source).into_iter().map(|(_, vector)| vector).collect()
}

#[test]
fn awkward_data_is_erased_with_the_expected_rank() {
    let two_classes = |rows: usize, dim: usize, scale: fn(usize) -> f64, class: fn(usize) -> bool| {
        with_table(rows, |row, rng| {
            let vector = shifted(rng, dim, 1, 3.0 * f64::from(class(row)))
                .iter()
                .enumerate()
                .map(|(column, value)| value * scale(column))
                .collect();
            (vector, json!({"label": class(row)}))
        })
    };
    for (name, folder) in [
        ("a rare class", two_classes(100_000, 4, |_| 1.0, |row| row % 1000 == 0)),
        ("a scaled column", two_classes(2000, 8, |column| if column == 0 { 1000.0 } else { 1.0 }, |row| row % 2 == 0)),
        ("tiny vectors", two_classes(2000, 8, |_| 1e-9, |row| row % 2 == 0)),
        ("more columns than rows", two_classes(40, 200, |_| 1.0, |row| row % 2 == 0)),
    ] {
        let report = folder.report(&format!("{JOB} --method mp,leace,tmp,inlp,random --rounds 1 --metrics change"));
        let gap = |space| metric(&report, space, "change/class_mean_gap");
        assert!(report.spaces[1..].iter().all(|space| space.metric("change/rank") == Some(1.0)), "{name}");
        assert!(
            gap("mp") < 1e-5 * gap("original") && gap("leace") < 1e-5 * gap("original"),
            "{name}: {} {}",
            gap("mp"),
            gap("leace")
        );
    }
}

#[test]
fn erasing_nothing_or_everything_is_an_error() {
    let same = with_table(400, |row, _| {
        (Rng::new(row as u64 / 2, "pair").normals(6), json!({"label": row % 2, "split": "train"}))
    });
    for method in ["mp", "leace", "inlp"] {
        same.refuses(&format!("{JOB} --split-column split --method {method}"), &[method, "erased nothing"]);
    }
    let crowded = with_table(400, |row, rng| (rng.normals(3), json!({"label": row % 5})));
    crowded.refuses(JOB, &["3 directions of 3"]);
}

#[test]
fn groups_are_fitted_one_by_one_and_a_group_of_one_class_is_skipped() {
    let folder = with_table(3000, |row, rng| {
        let (group, class) = (row % 3, if row % 3 == 2 { 0 } else { row % 2 });
        (shifted(rng, 12, group, 4.0 * class as f64), json!({"label": class, "job": format!("g{group}")}))
    });
    let report = folder.report(&format!("{JOB} --group-column job --method mp,inlp --rounds 2 --metrics change"));
    assert_eq!([metric(&report, "mp", "change/rank"), metric(&report, "inlp", "change/rank")], [2.0, 4.0]);
    assert!(metric(&report, "mp", "change/class_mean_gap") < 1e-5);
    assert!(report.warnings.iter().any(|warning| warning.contains("one class only") && warning.contains("g2")));
}

#[test]
fn inlp_stops_at_chance_and_reports_every_round() {
    let folder = with_table(3000, |row, rng| {
        (
            shifted(rng, 30, row % 3, 3.0).iter().zip(1..).map(|(value, scale)| value * f64::from(scale)).collect(),
            json!({"label": row % 3}),
        )
    });
    let report = folder.report(&format!("{JOB} --method inlp --metrics linear_probe"));
    let eraser = report.spaces[1].eraser.as_ref().unwrap();
    assert!(eraser.rounds.iter().map(|round| round.rank).eq((1..=eraser.rounds.len() as u32).map(|round| 3 * round)));
    assert!(eraser.notes[0].contains("at chance") && eraser.rounds.last().unwrap().accuracy() < 0.4, "{eraser:?}");
}

#[test]
fn many_wide_classifiers_are_fitted_without_a_hessian() {
    let folder = with_table(600, |row, rng| {
        let shift = |column: usize| if column % 12 == row % 12 { 3.0 } else { 0.0 };
        let vector = rng.normals(1200).iter().enumerate().map(|(column, noise)| noise + shift(column)).collect();
        (vector, json!({"label": row % 12}))
    });
    let report = folder.report(&format!("{JOB} --metrics linear_probe"));
    assert!(metric(&report, "original", "linear_probe/accuracy") > 0.95);
    assert!(metric(&report, "mp", "linear_probe/accuracy") < 0.2);
}

#[test]
fn splince_keeps_the_covariance_with_the_task() {
    let task = |row: usize| if row.is_multiple_of(5) { row % 2 } else { row % 3 };
    let folder = with_table(1500, |row, rng| {
        let mut vector = shifted(rng, 10, task(row) + 1, 2.0);
        vector[1] += 3.0 * (row % 2) as f64;
        (vector, json!({"label": row % 2, "task": task(row), "split": "train", "same": row % 2}))
    });
    let report = folder.report(&format!(
        "{JOB} --split-column split --task-column task --overall --method splince,leace --metrics change"
    ));
    assert!(metric(&report, "splince", "change/class_mean_gap") < 1e-5);
    let covariance = |source: &str| {
        let rows = Matrix::from_rows(10, vectors(&folder, source));
        let share = |value: usize| (0..1500).filter(|&row| task(row) == value).count() as f64 / 1500.0;
        let shares = [0, 1, 2].map(share);
        Matrix::from_fn(1500, 3, |row, value| f64::from(task(row) == value) - shares[value])
            .cross(&rows)
            .scaled(1.0 / 1500.0)
    };
    let change = |method: &str| {
        let mut change = covariance(&format!("out/{method}/embeddings.jsonl"));
        change.add(-1.0, &covariance("t.jsonl"));
        change.largest_magnitude()
    };
    assert!(change("splince") < 1e-6 && change("leace") > 1e-2, "{} {}", change("splince"), change("leace"));
    folder.refuses(
        &format!("{JOB} --task-column same --overall --method splince"),
        &["the task determines the attribute"],
    );
}

#[test]
fn hard_keeps_lengths_keeps_some_words_and_equalizes_pairs() {
    let folder = with_words();
    folder.write("equalize.csv", "word1,word2\nw10,w11\n");
    folder.write("keep.txt", "he\nshe\n");
    folder.ok("debias words.txt --method hard --pairs defining.txt --equalize equalize.csv --keep keep.txt --out out --metrics none");
    let (before, after) = (vectors(&folder, "words.txt"), vectors(&folder, "out/hard/embeddings.txt"));
    assert_eq!(before[..2], after[..2]);
    assert!(before.iter().zip(&after).all(|(a, b)| (norm(a) - norm(b)).abs() < 1e-4));
    assert!(after[20..].iter().all(|word| (cosine(word, &after[10]) - cosine(word, &after[11])).abs() < 1e-5));
    assert!(cosine(&after[10], &after[11]) < 0.999);
    assert_eq!(folder.ok("apply out/hard/eraser.safetensors words.txt again.txt").err, "");
    assert!(folder.read("again.txt") == folder.read("out/hard/embeddings.txt"));
    folder.write(
        "reversed.txt",
        folder.text("words.txt").lines().rev().map(|line| format!("{line}\n")).collect::<String>(),
    );
    folder.ok("apply out/hard/eraser.safetensors reversed.txt again.txt --overwrite");
    assert!(vectors(&folder, "again.txt").iter().rev().eq(&after));
}

/// The exact Tukey depth in the plane: the fewest points in a closed half-plane through `center`.
fn depth(points: &[Vec<f64>], center: [f64; 2]) -> usize {
    let mut angles: Vec<f64> = points.iter().map(|point| (point[1] - center[1]).atan2(point[0] - center[0])).collect();
    angles.sort_by(f64::total_cmp);
    let twice: Vec<f64> =
        angles.iter().copied().chain(angles.iter().map(|angle| angle + std::f64::consts::TAU)).collect();
    let beyond = |(index, angle): (usize, &f64)| {
        twice.partition_point(|&other| other <= angle + std::f64::consts::PI) - index - 1
    };
    angles.iter().enumerate().map(beyond).min().unwrap()
}

#[test]
fn in_the_plane_the_median_is_nearly_the_deepest_point_and_the_papers_bound_holds() {
    const ROWS: usize = 600;
    for (seed, scale) in [(0, 1.0), (1, 1000.0), (2, 1.0), (3, 1000.0)] {
        let rng = &mut Rng::new(seed, "plane");
        let skewed: Vec<Vec<f64>> = (0..ROWS)
            .map(|_| rng.normals(2))
            .map(|at| vec![scale * at[0].exp(), (0.5 * at[0] + at[1]).exp()])
            .collect();
        // A class of one point is its own median. With it at two places, the erasers' lines cross at the other median.
        let direction = |anchor: [f64; 2]| {
            let folder = with_table(ROWS + 1, |row, _| {
                (skewed.get(row).cloned().unwrap_or(anchor.into()), json!({"label": row / ROWS, "split": "train"}))
            });
            folder.ok(&format!("{JOB} --split-column split --method tmp --metrics none"));
            let bytes = folder.read("out/tmp/eraser.safetensors");
            let left = safetensors::SafeTensors::deserialize(&bytes).unwrap().tensor("left").unwrap().data();
            [0, 8].map(|at| f64::from_le_bytes(left[at..at + 8].try_into().unwrap()))
        };
        let (a, b) = ([-4.0 * scale, 0.0], [0.0, -4.0]);
        let (u, v) = (direction(a), direction(b));
        let along = ((b[0] - a[0]) * v[1] - (b[1] - a[1]) * v[0]) / (u[0] * v[1] - u[1] * v[0]);
        let ours = depth(&skewed, [a[0] + along * u[0], a[1] + along * u[1]]);
        let grid = (0..60 * 60).map(|at| [scale * (0.7 + f64::from(at % 60) / 75.0), 0.7 + f64::from(at / 60) / 75.0]);
        let best = grid.map(|center| depth(&skewed, center)).max().unwrap();
        assert!(ours as f64 >= 0.95 * best as f64, "seed {seed}: {ours} of {best}");

        let other: Vec<Vec<f64>> = skewed.iter().map(|at| vec![at[0] + 9.0 * scale, at[1] + 5.0]).collect();
        let folder = with_table(2 * ROWS, |row, _| {
            ([&skewed, &other][row / ROWS][row % ROWS].clone(), json!({"label": row / ROWS, "split": "train"}))
        });
        folder.ok(&format!("{JOB} --split-column split --method tmp --metrics none"));
        // What is left is a line, so every linear classifier is a threshold on the coordinate that varies most.
        let erased = vectors(&folder, "out/tmp/embeddings.jsonl");
        let column = usize::from(erased[0][1].abs() > erased[0][0].abs());
        let mut order: Vec<usize> = (0..2 * ROWS).collect();
        order.sort_by(|&a, &b| erased[a][column].total_cmp(&erased[b][column]));
        let errors = order.iter().scan(ROWS, |errors, &row| {
            *errors = if row < ROWS { *errors - 1 } else { *errors + 1 };
            Some((*errors).min(2 * ROWS - *errors))
        });
        assert!(errors.min().unwrap() >= ours, "seed {seed}");
    }
}
