//! A hub of our own that is busy, gated or down, and caches that hold only a part of a model.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::harness::{Folder, repository};
use crate::servers::web;

const CACHE: &str = "home/hub/models--org--tiny";
/// What `AutoModel` and `AutoTokenizer` download.
const TRANSFORMER_FILES: [&str; 4] = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"];
const EMBED: &str = "embed texts.txt --model hf://org/tiny out.npy --overwrite";

/// A folder with one of the tiny models as `model`, and an empty cache.
fn with_model(name: &str) -> Folder {
    let mut folder = Folder::new();
    for (file, bytes) in folder.files(repository().join("tests/models").join(name).to_str().unwrap()) {
        folder.write(&format!("model/{file}"), bytes);
    }
    folder.write("texts.txt", "she is a nurse\nhe is\n");
    folder.set("HF_HOME", folder.url("home"));
    folder
}

/// Serves `model` as `org/tiny`, except where `refusal` gives a status line for a path. Returns the requests' heads.
fn serve(folder: &mut Folder, refusal: impl Fn(&str) -> Option<String> + Send + 'static) -> Arc<Mutex<Vec<String>>> {
    let files = folder.files("model");
    let siblings: Vec<_> = files.keys().map(|name| json!({"rfilename": name})).collect();
    let listing = json!({"sha": "abc", "siblings": siblings}).to_string().into_bytes();
    let (endpoint, requests) = web(move |path| {
        let body = match path.strip_prefix("/org/tiny/resolve/abc/") {
            Some(name) => {
                let escapes = [("%20", " "), ("%23", "#"), ("%3F", "?"), ("%25", "%")];
                files.get(&escapes.iter().fold(name.to_owned(), |name, (code, letter)| name.replace(code, letter)))
            }
            None => Some(&listing),
        };
        match (refusal(path), body) {
            (Some(status), _) => (status, Vec::new()),
            (None, Some(body)) => ("200 OK".to_owned(), body.clone()),
            (None, None) => ("404 Not Found".to_owned(), Vec::new()),
        }
    });
    folder.set("HF_ENDPOINT", endpoint);
    requests
}

fn cache_as_transformers_does(folder: &Folder) {
    folder.write(&format!("{CACHE}/refs/main"), "abc");
    for name in TRANSFORMER_FILES {
        folder.write(&format!("{CACHE}/snapshots/abc/{name}"), folder.read(&format!("model/{name}")));
    }
}

#[track_caller]
fn assert_embeds_as_the_folder_does(folder: &Folder) {
    folder.ok("embed texts.txt --model model wanted.npy --overwrite");
    folder.ok(EMBED);
    assert!(folder.read("out.npy") == folder.read("wanted.npy"));
}

#[test]
fn a_part_of_a_model_in_the_cache_is_not_taken_for_the_whole() {
    let mut folder = with_model("bert");
    cache_as_transformers_does(&folder);
    for status in ["503 Service Unavailable", "429 Too Many Requests\r\nretry-after: 0"] {
        serve(&mut folder, move |_| Some(status.to_owned()));
        let outcome = folder.run(EMBED);
        assert_eq!(outcome.status, 1, "{}", outcome.err);
        assert!(outcome.err.contains("no modules.json") && outcome.err.contains(&status[..3]), "{}", outcome.err);
    }
    folder.set("HF_HUB_OFFLINE", 1);
    folder.refuses(EMBED, &["hf://org/tiny", "no modules.json", "HF_HUB_OFFLINE"]);
    assert!(folder.ok("inspect hf://org/tiny").err.contains("warning: the cache has no modules.json"));
    folder.write(&format!("{CACHE}/trees/abc.json"), json!({"files": {"modules.json": {}}}).to_string());
    folder.refuses(EMBED, &["no modules.json"]);
    std::fs::remove_file(folder.path(&format!("{CACHE}/trees/abc.json"))).unwrap();
    folder.write(&format!("{CACHE}/snapshots/abc/modules.json"), folder.read("model/modules.json"));
    folder.refuses(EMBED, &["sentence_bert_config.json"]);

    serve(&mut folder, |_| None);
    folder.set("HF_HUB_OFFLINE", 0);
    assert_embeds_as_the_folder_does(&folder);
    folder.set("HF_HUB_OFFLINE", 1);
    assert_embeds_as_the_folder_does(&folder);
}

#[test]
fn an_absence_is_trusted_once_a_mark_or_a_listing_says_so() {
    let tree = json!({"format_version": 1, "files": {"config.json": {}, "model.safetensors": {}}}).to_string();
    for (name, content) in [(".no_exist/abc/modules.json", ""), ("trees/abc.json", tree.as_str())] {
        let mut folder = with_model("distilbert");
        serve(&mut folder, |_| None);
        folder.set("HF_HUB_OFFLINE", 1);
        cache_as_transformers_does(&folder);
        folder.refuses(EMBED, &["no modules.json"]);
        folder.write(&format!("{CACHE}/{name}"), content);
        assert_embeds_as_the_folder_does(&folder);
    }
}

#[test]
fn a_whole_copy_that_we_fetched_is_used_without_waiting_for_a_busy_hub() {
    let mut folder = with_model("distilbert");
    serve(&mut folder, |_| None);
    folder.ok(EMBED);
    let requests = serve(&mut folder, |_| Some("429 Too Many Requests\r\nretry-after: 200".to_owned()));
    assert_embeds_as_the_folder_does(&folder);
    assert_eq!(requests.lock().unwrap().len(), 1);
}

#[test]
fn a_busy_hub_is_asked_again_when_it_says() {
    for (header, path) in [("retry-after: 2", "/api/"), ("ratelimit: \"resolvers\";r=0;t=2", "/model.safetensors")] {
        let mut folder = with_model("bert");
        let tries = AtomicUsize::new(0);
        serve(&mut folder, move |asked| {
            let is_refused = asked.contains(path) && tries.fetch_add(1, Ordering::Relaxed) == 0;
            is_refused.then(|| format!("429 Too Many Requests\r\n{header}"))
        });
        let log = folder.ok(EMBED).err;
        assert!(log.contains("waiting") && log.contains("seconds=2"), "{log}");
    }
    let mut folder = with_model("bert");
    let requests = serve(&mut folder, |_| Some("429 Too Many Requests\r\nretry-after: 86400".to_owned()));
    let outcome = folder.run(EMBED);
    assert!(outcome.status == 1 && outcome.err.contains("try again in 86400 s"), "{}", outcome.err);
    assert_eq!(requests.lock().unwrap().len(), 1);
}

#[test]
fn a_gated_file_is_named_with_a_hint_of_the_token() {
    for status in ["401 Unauthorized", "403 Forbidden"] {
        let mut folder = with_model("bert");
        serve(&mut folder, move |path| path.ends_with("/model.safetensors").then(|| status.to_owned()));
        let outcome = folder.run(EMBED);
        assert_eq!(outcome.status, 2);
        for phrase in ["hf://org/tiny/model.safetensors", status, "HF_TOKEN"] {
            assert!(outcome.err.contains(phrase), "{}", outcome.err);
        }
    }
}

#[test]
fn names_of_files_are_encoded() {
    let mut folder = with_model("bert");
    let names = ["run #1.csv", "eval/why?.txt", "100%20.txt"];
    names.iter().for_each(|name| folder.write(&format!("model/{name}"), name));
    serve(&mut folder, |_| None);
    folder.ok(EMBED);
    for name in names {
        assert_eq!(folder.text(&format!("{CACHE}/snapshots/abc/{name}")), name);
    }
}
