//! A folder to run `unskew` in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use unskew::v1::Report;

/// One of our binaries, which `cargo test --workspace` builds beside the tests.
pub fn binary(name: &str) -> Command {
    let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name(name);
    assert!(
        path.with_extension(std::env::consts::EXE_EXTENSION).exists(),
        "run the tests with: cargo test --workspace"
    );
    let mut command = Command::new(path);
    for (name, _) in std::env::vars()
        .filter(|(name, _)| ["UNSKEW_", "OTEL_", "HF_", "AWS_"].iter().any(|prefix| name.starts_with(prefix)))
    {
        command.env_remove(name);
    }
    command
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub struct Folder {
    root: tempfile::TempDir,
    pub env: Vec<(String, String)>,
}

/// A row's token, if it has one, and its vector.
pub type Row = (Option<String>, Vec<f64>);

impl Folder {
    pub fn new() -> Self {
        Self { root: tempfile::tempdir().unwrap(), env: Vec::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn url(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.push((name.to_owned(), value.to_string()));
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Arguments are split on spaces.
    pub fn command(&self, name: &str, arguments: &str) -> Command {
        let mut command = binary(name);
        command.current_dir(self.root.path()).args(arguments.split_whitespace()).envs(self.env.iter().cloned());
        command
    }

    pub fn run_binary(&self, name: &str, arguments: &str) -> Outcome {
        let output = self.command(name, arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.run_binary("unskew", arguments)
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Outcome {
        let outcome = self.run(arguments);
        assert_eq!(outcome.status, 0, "unskew {arguments}\n{}", outcome.err);
        outcome
    }

    #[track_caller]
    pub fn report(&self, arguments: &str) -> Report {
        unskew::json::from_json(&self.ok(&format!("{arguments} --json")).out).unwrap()
    }

    /// Expects exit 2, a message with each of `phrases`, and every file as it was.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, phrases: &[&str]) {
        let own = || {
            self.files("")
                .into_iter()
                .filter(|(name, _)| !name.starts_with("state") && !name.ends_with(".log"))
                .collect::<Vec<_>>()
        };
        let (before, outcome) = (own(), self.run(arguments));
        assert_eq!(outcome.status, 2, "unskew {arguments}\n{}", outcome.err);
        for phrase in phrases {
            assert!(outcome.err.contains(phrase), "unskew {arguments}\nexpected {phrase:?} in: {}", outcome.err);
        }
        assert!(before == own(), "unskew {arguments} changed some file");
    }

    /// Every file under a folder, by its name there.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let (root, mut files) = (self.path(folder), BTreeMap::new());
        let mut pending = vec![root.clone()];
        while let Some(next) = pending.pop() {
            for entry in std::fs::read_dir(next).into_iter().flatten().flatten() {
                if entry.file_type().unwrap().is_dir() {
                    pending.push(entry.path());
                } else {
                    files.insert(
                        entry.path().strip_prefix(&root).unwrap().to_str().unwrap().to_owned(),
                        std::fs::read(entry.path()).unwrap_or_default(),
                    );
                }
            }
        }
        files
    }

    /// Expects two output folders to be the same, but for the report's provenance.
    #[track_caller]
    pub fn assert_same_output(&self, first: &str, second: &str) {
        let [first, second] = [first, second].map(|folder| {
            let mut files = self.files(folder);
            files.remove("report.html");
            files.entry("report.json".to_owned()).and_modify(|json| {
                let report: Report = unskew::json::from_json(std::str::from_utf8(json).unwrap()).unwrap();
                *json = unskew::json::to_json(&Report { provenance: None, ..report }).unwrap().into_bytes();
            });
            files
        });
        assert!(!first.is_empty());
        assert_eq!(first.keys().collect::<Vec<_>>(), second.keys().collect::<Vec<_>>());
        first.iter().for_each(|(name, bytes)| assert!(*bytes == second[name], "{name} differs"));
    }

    /// The objects of any source, as JSON Lines.
    pub fn objects(&self, source: &str) -> Vec<serde_json::Value> {
        self.ok(&format!("convert {source} as.jsonl --overwrite"));
        let objects = self.text("as.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        std::fs::remove_file(self.path("as.jsonl")).unwrap();
        objects
    }

    /// Each row's first text, and its first list.
    pub fn rows(&self, source: &str) -> Vec<Row> {
        let row = |object: serde_json::Value| {
            let values = || object.as_object().unwrap().values();
            let token = object
                .get("token")
                .or_else(|| values().find(|value| value.is_string()))
                .and_then(|token| token.as_str());
            (
                token.map(str::to_owned),
                values()
                    .find_map(|value| value.as_array())
                    .unwrap()
                    .iter()
                    .map(|value| value.as_f64().unwrap())
                    .collect(),
            )
        };
        self.objects(source).into_iter().map(row).collect()
    }
}

/// A metric that must be there.
#[track_caller]
pub fn metric(report: &Report, space: &str, name: &str) -> f64 {
    report.metric(space, name).unwrap_or_else(|| panic!("no {name} in {space}; skipped: {:?}", report.skipped))
}
