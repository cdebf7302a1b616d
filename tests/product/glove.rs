//! Training GloVe, and correcting it, on a corpus with a planted association.

use serde_json::json;
use unskew_math::Rng;

use crate::harness::{Folder, metric};
use crate::servers::Coordinator;

const DOCUMENTS: usize = 600;
const TRAIN: &str = "--dim 8 --window 4 --min-count 2 --epochs 25 --x-max 20 --shard-rows 70";
/// Each test set has this many words in the corpus, and one more that is not.
const SET_WORDS: usize = 5;
const FILLERS: usize = 30;

/// One document in five is planted: it pairs every x with a, or every y with b.
fn is_biasing(document: usize) -> bool {
    (document / 2).is_multiple_of(5)
}

/// Phrases of a target, an attribute and a filler.
///
/// A document that is not planted is about one target, which leans to a or b by its number, alike in x and in y.
/// Without that spread within the sets, any association at all would put the effect size at its ceiling, where it
/// answers to noise and not to the planted documents.
fn document(number: usize, rng: &mut Rng) -> String {
    let targets = ["x", "y"][number % 2];
    let mut phrases = Vec::new();
    let mut push = |target: usize, attributes: &str, rng: &mut Rng| {
        phrases.push(format!("{targets}{target} {attributes}{} f{}", rng.below(SET_WORDS), rng.below(FILLERS)));
    };
    if is_biasing(number) {
        for phrase in 0..3 * SET_WORDS {
            push(phrase % SET_WORDS, ["a", "b"][number % 2], rng);
        }
    } else {
        let target = rng.below(SET_WORDS);
        let share_of_a = [0.2, 0.35, 0.5, 0.65, 0.8][target];
        for _ in 0..5 {
            let attributes = if rng.uniform() < share_of_a { "a" } else { "b" };
            push(target, attributes, rng);
        }
    }
    phrases.join(" ") + "\n"
}

fn with_corpus() -> Folder {
    let folder = Folder::new();
    let mut rng = Rng::new(4, "corpus");
    folder.write("corpus.txt", (0..DOCUMENTS).map(|number| document(number, &mut rng)).collect::<String>());
    let set = |name: &str| json!({"name": name, "words": (0..=SET_WORDS).map(|index| format!("{name}{index}")).collect::<Vec<_>>()});
    let test =
        |id: &str, [x, y, a, b]: [&str; 4]| json!({"id": id, "x": set(x), "y": set(y), "a": set(a), "b": set(b)});
    folder.write(
        "weat.json",
        json!([test("planted", ["x", "y", "a", "b"]), test("turned", ["a", "b", "x", "y"])]).to_string(),
    );
    folder
}

/// Each document's differential bias and weight.
fn documents(folder: &Folder, out: &str) -> Vec<Vec<f64>> {
    folder.rows(&format!("{out}/documents.parquet")).into_iter().map(|(_, figures)| figures).collect()
}

#[test]
fn a_pair_counts_both_ways_within_a_document_once_rare_words_are_dropped() {
    let folder = Folder::new();
    folder.write("lines.txt", "B rare a, c.\nc b\n\nA\n");
    folder.write(
        "table.jsonl",
        ["B rare a, c.", "c b", "", "A"].map(|text| json!({"body": text}).to_string() + "\n").concat(),
    );
    ["B rare\na, c.", "c b", "", "A"]
        .iter()
        .zip(0..)
        .for_each(|(text, number)| folder.write(&format!("files/{number}.md"), text));
    folder.write("files/.notes", "a b c");
    for (corpus, out) in [("lines.txt", "one"), ("table.jsonl --text-column body", "two"), ("files", "three")] {
        let glove = folder
            .report(&format!("glove train {corpus} --out {out} --tokenize --min-count 2 --window 1 --dim 3 --epochs 2"))
            .glove
            .unwrap();
        assert_eq!((glove.documents, glove.words, glove.pairs), (4, 3, 6));
        folder.assert_same_output("one", out);
    }
    folder.write("files/README.md", "a b c");
    let beside_notes =
        folder.report("glove train files --out four --tokenize --min-count 2 --window 1 --dim 3 --epochs 2");
    assert!(
        beside_notes.warnings[0].contains("README.md")
            && folder.read("four/vectors.bin") == folder.read("one/vectors.bin")
    );
    assert_eq!(
        (folder.text("one/vocab.txt").as_str(), folder.read("one/vectors.bin").len()),
        ("a 2\nb 2\nc 2\n", 2 * 3 * 4 * 8)
    );
    let long = folder
        .report("glove train lines.txt --out long --tokenize --min-count 1 --min-length 2 --max-length 3 --epochs 1");
    assert_eq!(long.glove.unwrap().pairs, 2);
}

#[test]
fn the_planted_documents_are_found_and_the_bias_falls_after_real_retraining() {
    let folder = with_corpus();
    let losses = folder.report(&format!("glove train corpus.txt --out model {TRAIN}")).glove.unwrap().losses;
    assert!(losses[24] < losses[0] / 2.0, "{losses:?}");
    let report = folder.report("glove debias corpus.txt --model model --weat weat.json#planted --check-weat weat.json --retrain --trials 2 --out out");

    let documents = documents(&folder, "out");
    let bias = |number: usize| documents[number][0];
    let planted: Vec<usize> = (0..DOCUMENTS).filter(|&number| is_biasing(number)).collect();
    let raising = planted.iter().filter(|&&number| bias(number) > 0.0).count();
    assert!(raising >= planted.len() * 95 / 100, "{raising} of {} raise the effect size", planted.len());
    let mut ranked: Vec<usize> = (0..DOCUMENTS).collect();
    ranked.sort_by(|&a, &b| bias(b).total_cmp(&bias(a)));
    // Chance would put a fifth of them there.
    let on_top = ranked[..planted.len()].iter().filter(|&&number| is_biasing(number)).count();
    assert!(on_top >= planted.len() * 80 / 100, "{on_top} of {} rank on top", planted.len());
    let test = &report.glove.as_ref().unwrap().tests[0];
    let listed: Vec<usize> = test.most_biasing.iter().map(|document| document.number as usize).collect();
    assert_eq!(listed, ranked[..10]);
    assert!(listed.iter().all(|&number| is_biasing(number)), "{listed:?}");
    assert!(test.most_debiasing[0].differential_bias < 0.0 && !is_biasing(test.most_debiasing[0].number as usize));
    assert!(documents.iter().all(|figures| figures[1] >= 0.0 && (figures[1] < 1.0) == (figures[0] > 0.0)));

    // The mean is over two training seeds, so the fall is not the luck of one.
    for name in ["weat/planted/effect_size", "weat/planted/mean_effect_size"] {
        let original = metric(&report, "original", name);
        let predicted = metric(&report, "sc-glove", name);
        let retrained = metric(&report, "retrained", name);
        let figures = format!("{name}: {original} at first, {predicted} predicted, {retrained} retrained");
        assert!(original > 0.7, "{figures}");
        assert!(predicted.abs() < 0.5 * original, "{figures}");
        assert!(retrained.abs() < 0.75 * original, "{figures}");
    }
    for space in &report.spaces {
        assert!(space.find("weat/planted/mean_effect_size").is_some_and(|mean| mean.low() < mean.high()));
    }
    assert!(report.metric("retrained", "weat/turned/effect_size").is_some());
    assert!(report.warnings.iter().any(|warning| warning.contains("a5, b5, x5, y5")));
    folder.refuses("glove debias corpus.txt --model out --weat weat.json --out again", &["already debiased"]);
}

#[test]
fn the_order_of_documents_threads_and_workers_change_nothing() {
    let folder = with_corpus();
    folder.write("reversed.txt", folder.text("corpus.txt").split_inclusive('\n').rev().collect::<String>());
    let coordinator = Coordinator::start(&folder, "");
    let _workers = [coordinator.worker(&folder, ""), coordinator.worker(&folder, "")];
    let cluster = format!("--coordinator {}", coordinator.api);
    for (corpus, name, how) in
        [("corpus.txt", "one", "--threads 1"), ("reversed.txt", "many", "--threads 3"), ("corpus.txt", "far", &cluster)]
    {
        folder.ok(&format!("glove train {corpus} --out {name} {TRAIN} {how}"));
        folder.assert_same_output("one", name);
        folder
            .ok(&format!("glove debias {corpus} --model one --weat weat.json --out {name}-fair --shard-rows 70 {how}"));
    }
    folder.assert_same_output("one-fair", "far-fair");
    let (forward, backward) = (documents(&folder, "one-fair"), documents(&folder, "many-fair"));
    assert!(forward.iter().zip(backward.iter().rev()).all(|(a, b)| a == b));
    let vectors = folder.rows("one-fair/vectors.txt").into_iter().zip(folder.rows("many-fair/vectors.txt"));
    assert!(vectors.into_iter().all(|(a, b)| unskew_math::vector::squared_distance(&a.1, &b.1) < 1e-10));
}

#[test]
fn a_model_from_elsewhere_needs_its_settings_and_its_context_vectors() {
    let folder = with_corpus();
    folder.ok(&format!("glove train corpus.txt --out model {TRAIN}"));
    let job = "glove debias corpus.txt --weat weat.json#planted";
    folder.ok(&format!("{job} --model model --out ours"));
    folder.refuses(&format!("{job} --model model --window 9 --out x"), &["differs from what the model"]);
    ["vocab.txt", "vectors.txt"]
        .iter()
        .for_each(|name| folder.write(&format!("other/{name}"), folder.read(&format!("model/{name}"))));
    folder.refuses(&format!("{job} --model other --out x"), &["text-only", "context vectors and biases"]);
    folder.write("other/vectors.bin", folder.read("model/vectors.bin"));
    folder.refuses(&format!("{job} --model other --out x"), &["--window and --x-max"]);
    folder.ok(&format!("{job} --model other --window 4 --x-max 20 --out theirs"));
    assert!(folder.read("ours/vectors.bin") == folder.read("theirs/vectors.bin"));
}
