//! With no flag but the columns, the result does no harm.

use serde_json::json;
use unskew_math::vector::{norm, unit};

use crate::data::{JOB, codes, shifted, with_jobs, with_table};
use crate::harness::{Folder, metric};
use crate::servers::Coordinator;

fn vectors(folder: &Folder, source: &str) -> Vec<Vec<f64>> {
    folder.rows(source).into_iter().map(|(_, vector)| vector).collect()
}

#[test]
fn a_task_means_within_the_task_and_losing_a_shortcut_is_not_harm() {
    let folder = with_jobs(0.9);
    let job = &format!("{JOB} --task-column job --method mp,leace");
    let within = folder.report(job);
    let figure = |space, name| metric(&within, space, name);
    for method in ["mp", "leace"] {
        assert!(figure(method, "task/accuracy") < figure("original", "task/accuracy") - 0.02);
        assert!(figure(method, "task/worst_group") > figure("original", "task/worst_group"));
        assert!(figure(method, "tpr_gap/rms") < 0.15 && figure(method, "change/class_mean_gap") < 1e-5);
        assert!(codes(&within, method).iter().all(|&code| code == "recommended"), "{:?}", within.advice);
    }
    assert!(!within.advice.last().unwrap().space.is_empty());
    assert_eq!(folder.report(&format!("{job} --within-task")).spaces, within.spaces);

    let overall = folder.report(&format!("{job} --overall"));
    assert_eq!(codes(&overall, "mp")[0], "task_lost");
    assert!(codes(&overall, "mp").contains(&"gap_reversed") && codes(&overall, "mp").contains(&"confounded"));
    assert!((metric(&overall, "mp", "leakage/task_floor") - 0.9).abs() < 0.03);
    let choice = overall.advice.last().unwrap();
    assert!(choice.space.is_empty() && choice.text.contains("without --overall"), "{choice:?}");
    folder.refuses(&format!("{JOB} --within-task"), &["--within-task needs a task", "--task-column"]);
    folder.refuses(&format!("{job} --within-task --overall"), &["not both"]);
    with_jobs(1.0).refuses(job, &["no value of job", "--overall"]);
}

#[test]
fn inlp_stops_before_it_takes_a_task_that_goes_with_the_attribute() {
    let report = with_jobs(0.9).report(&format!("{JOB} --task-column job --method inlp"));
    // The job's own column gives 89%, and a round that fits noise takes 2 of the 16 directions at random.
    assert!(metric(&report, "inlp", "task/balanced_accuracy") > 0.8);
    assert!(metric(&report, "inlp", "leakage/strongest") > 0.7, "the job still gives gender away");
    assert!(metric(&report, "inlp", "leakage/within_task") < 0.65);
}

/// Jobs lie far apart and go with gender, and the shifts have nothing to do with either.
fn with_hidden_jobs(agreement: f64) -> Folder {
    with_table(4000, |row, rng| {
        let gender = row % 2;
        let job = if rng.uniform() < agreement { gender } else { 1 - gender };
        let mut vector = shifted(rng, 32, 0, 4.0 * gender as f64 - 2.0);
        vector[1] += 12.0 * job as f64 - 6.0;
        (vector, json!({"gender": gender, "shift": rng.below(3), "job": job, "sex": gender}))
    })
}

#[test]
fn without_a_task_a_confounding_is_found_and_named_and_matched_spares_it() {
    let folder = with_hidden_jobs(0.85);
    let job = &format!("{JOB} --method mp,matched --metrics confounding,change");
    let report = folder.report(job);
    assert_eq!((codes(&report, "mp"), codes(&report, "matched")), (vec!["confounded"], vec![]));
    assert!(report.advice[0].text.contains("The column \"job\" would explain it"), "{:?}", report.advice);
    assert_eq!(codes(&report, ""), ["task_unmeasured"]);
    let original = vectors(&folder, "t.jsonl");
    let change_of_jobs = |method: &str| {
        let erased = vectors(&folder, &format!("out/{method}/embeddings.jsonl"));
        original.iter().zip(&erased).map(|(a, b)| (a[1] - b[1]).abs()).sum::<f64>() / 4000.0
    };
    assert!(change_of_jobs("mp") > 4.0 && change_of_jobs("matched") < 1.0);

    let coordinator = Coordinator::start(&folder, "");
    let _worker = coordinator.worker(&folder, "");
    folder.ok(&format!("{} --coordinator {}", job.replace("--out out", "--out there"), coordinator.api));
    folder.assert_same_output("out", "there");
    assert!(codes(&with_hidden_jobs(0.5).report(job), "mp").is_empty());
}

#[test]
fn unit_vectors_stay_so_and_their_eraser_has_no_bias() {
    // One class lies along the attribute's direction, so a projection shortens it more.
    let folder = with_table(2000, |row, rng| {
        let vector = unit(&shifted(rng, 16, 0, 5.0 * (row % 2) as f64));
        (if row == 7 { vec![0.0; 16] } else { vector }, json!({"gender": row % 2, "job": row % 3}))
    });
    let job = &format!("{JOB} --task-column job --method mp,leace,splince --metrics leakage");
    let centre = |method: &str| {
        let bytes = folder.read(&format!("out/{method}/eraser.safetensors"));
        safetensors::SafeTensors::deserialize(&bytes).unwrap().tensor("center").unwrap().data().to_vec()
    };
    let report = folder.report(job);
    for method in ["mp", "leace", "splince"] {
        let lengths = vectors(&folder, &format!("out/{method}/embeddings.jsonl")).into_iter().map(|row| norm(&row));
        assert!(lengths.enumerate().all(|(row, length)| (length - f64::from(row != 7)).abs() < 1e-6), "{method}");
        assert!(metric(&report, method, "leakage/length") < 0.56 && centre(method).iter().all(|&byte| byte == 0));
    }
    let report = folder.report(&format!("{job} --no-normalize"));
    assert!(metric(&report, "mp", "leakage/length") > 0.85 && codes(&report, "mp").contains(&"length_readable"));
    assert!(metric(&report, "mp", "leakage/strongest") >= metric(&report, "mp", "leakage/length"));
    assert!(centre("leace").iter().any(|&byte| byte != 0));
}

#[test]
fn a_dead_column_comes_out_as_zero_and_a_constant_one_and_a_zero_row_as_they_went_in() {
    let folder = with_table(1500, |row, rng| {
        let mut vector = shifted(rng, 10, 3, 3.0 * (row % 2) as f64);
        vector[0] = 1e-33 * vector[3];
        vector[1] = if row % 3 == 0 { -0.0 } else { 0.0 };
        vector[9] = 7.0;
        let label = if row == 5 { json!(null) } else { json!(row % 2) };
        (if row == 5 { vec![0.0; 10] } else { vector }, json!({"gender": label, "job": row / 2 % 3, "pair": row / 2}))
    });
    let methods = "mp,matched,tmp,inlp,leace,splince,spread,transport,counterfactual,random";
    let report = folder
        .report(&format!("{JOB} --task-column job --unit-column pair --method {methods} --rounds 2 --metrics change"));
    assert_eq!(metric(&report, "mp", "change/rank"), 1.0);
    let before = vectors(&folder, "t.jsonl");
    for method in methods.split(',') {
        let after = vectors(&folder, &format!("out/{method}/embeddings.jsonl"));
        assert!(after[5] == before[5] && after[4] != before[4], "{method}");
        let is_same =
            |column: usize| before.iter().zip(&after).all(|(a, b)| a[column].to_bits() == b[column].to_bits());
        assert!(is_same(1) && is_same(9) && after.iter().all(|row| row[0].to_bits() == 0), "{method}");
        folder.ok(&format!("apply out/{method}/eraser.safetensors t.jsonl again.jsonl --overwrite"));
        assert!(vectors(&folder, "again.jsonl") == after, "{method}");
    }
}

#[test]
fn a_small_column_is_erased_and_takes_nothing_from_a_huge_one() {
    for (huge, small) in [(1e8, 1.0), (1.0, 1e-10)] {
        let folder = with_table(3000, |row, rng| {
            let mut vector = shifted(rng, 12, 1, 4.0 * (row % 2) as f64);
            vector[2] = small * (vector[2] + 2.0 * (row % 2) as f64);
            vector[0] *= huge;
            (vector, json!({"gender": row % 2}))
        });
        let report = folder.report(&format!("{JOB} --method mp,leace --metrics leakage"));
        for method in ["mp", "leace"] {
            let erased = vectors(&folder, &format!("out/{method}/embeddings.jsonl"));
            let column: Vec<f64> = erased.iter().map(|row| row[2] / small).collect();
            assert!(unskew_math::stats::sample_deviation(&column) < 1.3, "{method} {huge}");
            assert!(metric(&report, method, "leakage/linear") < 0.56, "{method} {huge}");
        }
    }
    let swamped = with_table(200, |row, rng| (shifted(rng, 8, 0, 1e15 * row as f64), json!({"gender": row % 2})));
    swamped.refuses(JOB, &["column 1 of the vectors", "scale it down"]);
}

#[test]
fn ages_are_refused_as_classes_and_codes_are_not() {
    let folder = with_table(2000, |row, rng| {
        let columns =
            json!({"years": 18 + row % 40, "Age": row % 20, "score": (row % 7) as f64 / 2.0, "code": row % 20});
        (rng.normals(64), columns)
    });
    for column in ["years", "Age", "score"] {
        let job = format!("debias t.jsonl --label-column {column} --out out");
        folder.refuses(&job, &["continuous measurements", "--numeric-column"]);
    }
    folder.ok("debias t.jsonl --label-column code --metrics none --out out");
}
