//! Every format round-trips, and no damage to a file panics its reader.

use std::path::Path;
use std::sync::Arc;

use arrow_array::StringArray;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unskew_core::words::Spelling;
use unskew_store::formats::Options;
use unskew_store::output::{FilePlan, Output, Parts, Target};
use unskew_store::source::{Source, locate};
use unskew_store::{ErrorKind, Layout, Location, Number, Result, ShardWriter, Storage, Store};

const WORD_FORMATS: [&str; 5] = ["v.txt", "v.vec", "v.bin", "v.txt.gz", "v.vec.zst"];
const TABLE_FORMATS: [&str; 9] =
    ["v.csv", "v.tsv", "v.jsonl", "v.npy", "v.safetensors", "v.arrow", "v.arrows", "v.parquet", "v/"];

type Table = Vec<(String, Vec<u32>)>;

fn store(folder: &Path) -> Store {
    Storage::new(0).private(Location::Local(folder.join("scratch")))
}

fn open(store: &Store, path: &Path, vocab: Option<&Path>) -> Result<Source> {
    let located = locate(store, path.to_str().unwrap())?;
    let vocab = vocab.and_then(|vocab| store.pin(&Location::Local(vocab.into())).unwrap()).or(located.vocab.clone());
    let options = Options { vocab, shard_rows: Some(3), ..Options::default() };
    let opened = located.pieces.iter().map(|piece| piece.open(store, &options)).collect::<Result<_>>()?;
    located.assemble(opened)
}

fn read(store: &Store, source: &Source) -> Result<Table> {
    let (dataset, mut table) = (&source.content.dataset, Table::new());
    for shard in &dataset.shards {
        let rows = shard.load(store, &dataset.layout)?;
        table.extend(
            (0..rows.len()).map(|row| {
                (rows.name(row).into_owned(), rows.vector(row).iter().map(|value| value.to_bits()).collect())
            }),
        );
    }
    Ok(table)
}

fn write(store: &Store, table: &Table, folder: &Path, name: &str) -> Result<()> {
    let mut shards = ShardWriter::new(store, Layout::of_words(table[0].1.len(), Number::F32));
    for rows in table.chunks(4) {
        let values = rows.iter().flat_map(|(_, bits)| bits.iter().map(|&bits| f32::from_bits(bits))).collect();
        shards.write(values, vec![Arc::new(StringArray::from_iter_values(rows.iter().map(|(token, _)| token)))])?;
    }
    let (source, target) = (Source::derived(Location::Local("made".into()), shards.finish()), Target::from_name(name)?);
    let plan = FilePlan::new(&source, if target.is_folder() { "" } else { name }, &target)?;
    let output =
        Output::claim(store, &|| Ok(()), &Location::Local(folder.join(name)), target.is_folder(), "test", false)?;
    output.plan(plan.names())?;
    let dataset = &source.content.dataset;
    let parts: &Parts = &|encoder, take| {
        dataset.shards.iter().try_for_each(|shard| take(encoder.encode(store, &shard.load(store, &dataset.layout)?)?))
    };
    plan.write_changed(&output, parts, 0)?;
    output.commit()
}

fn tables(token: &'static str) -> impl Strategy<Value = Table> {
    let value = prop_oneof![-4f32..4.0, prop::num::f32::NORMAL | prop::num::f32::SUBNORMAL | prop::num::f32::ZERO]
        .prop_map(f32::to_bits);
    (2usize..9)
        .prop_flat_map(move |dim| prop::collection::vec((token, prop::collection::vec(value.clone(), dim)), 2..12))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_format_gives_back_the_same_bits(table in tables("[a-z\"',;#<>\\\\é中\u{a0}\u{85}\u{2028}]{1,8}|nan|null|007")) {
        let folder = tempfile::tempdir().unwrap();
        let store = store(folder.path());
        for name in WORD_FORMATS.iter().chain(&TABLE_FORMATS) {
            write(&store, &table, folder.path(), name).unwrap();
            let found = open(&store, &folder.path().join(name), None).and_then(|source| read(&store, &source));
            prop_assert_eq!(found.map_err(|error| error.to_string()), Ok(table.clone()), "{}", name);
            std::fs::remove_file(folder.path().join("v.vocab.txt")).ok();
        }
    }

    #[test]
    fn a_token_like_a_formula_comes_back_from_csv(table in tables("'{0,2}[-=+@\t\r'a1.,]{1,4}")) {
        let folder = tempfile::tempdir().unwrap();
        let store = store(folder.path());
        for name in ["v.csv", "v.tsv"] {
            write(&store, &table, folder.path(), name).unwrap();
            let found = open(&store, &folder.path().join(name), None).and_then(|source| read(&store, &source));
            prop_assert_eq!(found.map_err(|error| error.to_string()), Ok(table.clone()), "{}", name);
        }
    }

    #[test]
    fn a_token_is_kept_exactly_or_refused(table in tables("[ab \t\r\n\"]{0,3}")) {
        let folder = tempfile::tempdir().unwrap();
        let store = store(folder.path());
        for name in WORD_FORMATS.iter().chain(&TABLE_FORMATS) {
            match write(&store, &table, folder.path(), name) {
                Ok(()) => {
                    let found = open(&store, &folder.path().join(name), None).and_then(|source| read(&store, &source));
                    prop_assert_eq!(found.map_err(|error| error.to_string()), Ok(table.clone()), "{}", name);
                }
                Err(error) => prop_assert!(error.to_string().contains("cannot hold") && !folder.path().join(name).exists(), "{}: {}", name, error),
            }
            std::fs::remove_file(folder.path().join("v.vocab.txt")).ok();
        }
    }

    #[test]
    fn damage_is_the_files_fault_and_never_a_panic(cut: prop::sample::Index, changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4)) {
        let (folder, inputs) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/inputs"));
        let (store, damaged) = (store(folder.path()), folder.path().join("damaged"));
        let expected: serde_json::Value = serde_json::from_slice(&std::fs::read(inputs.join("expected.json")).unwrap()).unwrap();
        for (name, case) in expected.as_object().unwrap().iter().filter(|(name, _)| *name != "empty.txt") {
            let mut changed = std::fs::read(inputs.join(name)).unwrap();
            let truncated = changed[..cut.index(changed.len())].to_vec();
            for (at, byte) in &changes {
                let at = at.index(changed.len());
                changed[at] = *byte;
            }
            for bytes in [truncated, changed] {
                std::fs::write(&damaged, bytes).unwrap();
                let vocab = case["vocab"].as_str().map(|vocab| inputs.join(vocab));
                if let Err(error) = open(&store, &damaged, vocab.as_deref()).and_then(|source| read(&store, &source)) {
                    prop_assert_eq!(error.kind, ErrorKind::Input, "{}: {}", name, error);
                    // Parquet's own decoder panics on some damage, which is contained. Ours must not.
                    let panics = ["index out of", "out of range", "called `", "attempt to", "assertion", "chunk size"];
                    prop_assert!(name.ends_with("parquet") || !panics.iter().any(|text| error.to_string().contains(text)), "{}: {}", name, error);
                }
            }
        }
    }
}

#[test]
fn words_are_found_under_their_tokenizers_spelling() {
    let (folder, inputs) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/inputs"));
    let expected: serde_json::Value =
        serde_json::from_slice(&std::fs::read(inputs.join("expected.json")).unwrap()).unwrap();
    let (store, mut checked) = (store(folder.path()), 0);
    for (name, case) in expected.as_object().unwrap() {
        for (word, row) in case["lookup"].as_object().into_iter().flatten() {
            let source = open(&store, &inputs.join(name), Some(&inputs.join(case["vocab"].as_str().unwrap()))).unwrap();
            let table = read(&store, &source).unwrap();
            let found = source
                .content
                .spelling
                .candidates(word)
                .iter()
                .find_map(|spelling| table.iter().position(|(token, _)| token == spelling));
            assert_eq!(found.map(|row| row as u64), row.as_u64(), "{name}: {word}");
            checked += 1;
        }
    }
    assert_eq!(checked, 5);
}
