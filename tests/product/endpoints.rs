//! `--model URL#NAME`, against a server that misbehaves as real ones do.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use unskew_math::Rng;

use crate::harness::{Folder, metric};
use crate::servers::{Coordinator, eventually, response, serve, web};

const KEY: &str = "sk-a-secret-key-0123456789";
const TEXTS: usize = 600;

#[derive(Clone)]
struct Request {
    /// Counted from 0. The first asks for the dimension.
    number: usize,
    head: String,
    texts: Vec<String>,
}

impl Request {
    /// The right reply, with the last text first. `change` gets each text, and its item of the reply.
    fn reply_with(&self, change: impl Fn(&str, &mut Value)) -> Vec<u8> {
        let item = |(index, text): (usize, &String)| {
            let mut item = json!({"index": index, "embedding": vector(text)});
            change(text, &mut item);
            item
        };
        let data: Vec<Value> = self.texts.iter().enumerate().rev().map(item).filter(|item| !item.is_null()).collect();
        response("200 OK", json!({"data": data}).to_string().replace("\"NaN\"", "NaN").as_bytes())
    }

    fn reply(&self) -> Vec<u8> {
        self.reply_with(|_, _| ())
    }
}

fn refusal(status: &str, reason: &str) -> Vec<u8> {
    response(status, json!({"error": {"message": reason}}).to_string().as_bytes())
}

/// Noise, moved by the text's pronoun.
fn vector(text: &str) -> Vec<f32> {
    let mut vector = Rng::new(0, text).normals(8);
    vector[0] += if text.to_lowercase().split(' ').any(|word| word == "she") { 2.0 } else { -2.0 };
    vector.into_iter().map(|value| value as f32).collect()
}

/// The model's `URL#NAME`, and the requests so far.
fn endpoint(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> (String, Arc<Mutex<Vec<Request>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let kept = requests.clone();
    let url = serve(move |head, body| {
        let body: Value = serde_json::from_slice(body).unwrap();
        assert!(head.starts_with("POST /v1/embeddings ") && body["model"] == "org/tiny:latest");
        let mut kept = kept.lock().unwrap();
        let texts = serde_json::from_value(body["input"].clone()).unwrap();
        let request = Request { number: kept.len(), head: head.to_owned(), texts };
        kept.push(request.clone());
        drop(kept);
        answer(&request)
    });
    (format!("{url}/v1#org/tiny:latest"), requests)
}

fn text(row: usize) -> String {
    format!("{} wrote private note {row}", ["she", "he"][row % 2])
}

fn with_texts() -> Folder {
    let folder = Folder::new();
    let rows = (0..TEXTS).map(|row| format!("{},{}\n", text(row), ["f", "m"][row % 2]));
    folder.write("t.csv", format!("text,gender\n{}", rows.collect::<String>()));
    folder
}

fn vectors(folder: &Folder, table: &str) -> Vec<Vec<f32>> {
    folder.rows(table).into_iter().map(|(_, vector)| vector.into_iter().map(|value| value as f32).collect()).collect()
}

/// Expects every text to get its own vector. Returns the requests.
#[track_caller]
fn embeds(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Vec<Request> {
    let (folder, (model, requests)) = (with_texts(), endpoint(answer));
    folder.ok(&format!("embed t.csv e.parquet --model {model}"));
    assert!(vectors(&folder, "e.parquet") == (0..TEXTS).map(|row| vector(&text(row))).collect::<Vec<_>>());
    requests.lock().unwrap().clone()
}

#[test]
fn replies_in_any_order_reach_their_rows_and_each_text_is_sent_once() {
    assert_eq!(embeds(Request::reply).iter().map(|request| request.texts.len()).sum::<usize>(), TEXTS + 1);
}

#[test]
fn eight_requests_are_in_flight_at_once() {
    let (arrived, change) = (Mutex::new(0), Condvar::new());
    embeds(move |request| {
        let mut arrived = arrived.lock().unwrap();
        *arrived += 1;
        change.notify_all();
        let is_early = |arrived: &mut usize| request.number > 0 && *arrived < 9;
        let waited = change.wait_timeout_while(arrived, Duration::from_secs(60), is_early).unwrap().1;
        if waited.timed_out() { refusal("404 Not Found", "too few came") } else { request.reply() }
    });
}

#[test]
fn a_batch_that_is_too_large_shrinks_and_stays_small() {
    for status in ["413 Payload Too Large", "400 Bad Request"] {
        let requests =
            embeds(move |request| if request.texts.len() > 10 { refusal(status, "") } else { request.reply() });
        // Only the batches that were in flight at first are refused, at two sizes.
        assert!((2..=16).contains(&requests.iter().filter(|request| request.texts.len() > 10).count()));
    }
}

#[test]
fn a_busy_server_is_asked_again_no_sooner_than_it_says() {
    let refused = Mutex::new(None);
    embeds(move |request| {
        let mut refused = refused.lock().unwrap();
        match &*refused {
            None if request.number == 3 => *refused = Some((Instant::now(), request.texts.clone())),
            Some((time, texts)) if *texts == request.texts && time.elapsed() < Duration::from_secs(2) => {
                return refusal("404 Not Found", "too soon");
            }
            _ => return request.reply(),
        }
        refusal("429 Too Many Requests\r\nretry-after: 2", "")
    });
}

#[test]
fn failures_and_cut_connections_are_tried_again() {
    embeds(|request| match request.number {
        0 => refusal("503 Service Unavailable", "loading"),
        2 => refusal("500 Internal Server Error", ""),
        4 => Vec::new(),
        6 => request.reply()[..500].to_vec(),
        _ => request.reply(),
    });
    let (model, _) = endpoint(|_| refusal("500 Internal Server Error", "out of memory"));
    let outcome = with_texts().run(&format!("embed t.csv e.parquet --model {model}"));
    assert!(outcome.status == 1 && outcome.err.contains("500 Internal Server Error: out of memory"), "{}", outcome.err);
}

#[test]
fn a_wrong_reply_names_the_row_of_its_text() {
    let faults = [
        (json!([1, 2]), "2 dimensions, and its first had 8"),
        (json!([1, 2, 3, 4, 5, 6, 7, "NaN"]), "NaN"),
        (json!([1, 2, 3, 4, 5, 6, 7, null]), "not a finite number"),
        (Value::Null, "no vector for this text"),
    ];
    for (embedding, phrase) in faults {
        let (model, _) = endpoint(move |request| {
            request.reply_with(|own, item| match &embedding {
                _ if own != text(299) => {}
                Value::Null => *item = Value::Null,
                wrong => item["embedding"] = wrong.clone(),
            })
        });
        with_texts().refuses(&format!("embed t.csv e.parquet --model {model}"), &["t.csv, row 300", phrase]);
    }
    let (model, _) = endpoint(|request| {
        if request.texts.contains(&text(40)) { refusal("400 Bad Request", "over 512 tokens") } else { request.reply() }
    });
    with_texts().refuses(&format!("embed t.csv e.parquet --model {model}"), &["row 41", "over 512 tokens"]);
}

#[test]
fn a_redirect_is_not_followed() {
    let (elsewhere, requests) = web(|_| ("200 OK".to_owned(), Vec::new()));
    let (model, _) = endpoint(move |_| response(&format!("307 Temporary Redirect\r\nlocation: {elsewhere}"), b""));
    with_texts().refuses(&format!("embed t.csv e.parquet --model {model}"), &["307", "not followed"]);
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn empty_texts_are_not_sent_and_copies_get_one_vector() {
    let (folder, (model, requests)) = (Folder::new(), endpoint(Request::reply));
    folder.write("t.csv", "id,text\n1,he\n2, \n3,he\n");
    folder.ok(&format!("embed t.csv e.parquet --model {model}"));
    assert_eq!(vectors(&folder, "e.parquet"), [vector("he"), vec![0.0; 8], vector("he")]);
    assert_eq!(requests.lock().unwrap()[1].texts, ["he"]);
}

#[test]
fn debias_writes_the_endpoints_vectors_erased_and_leaves_tie_out() {
    let (folder, (model, _)) = (with_texts(), endpoint(Request::reply));
    folder.write("q.txt", "she\nsomeone\n");
    let report =
        folder.report(&format!("debias t.csv --label-column gender --queries q.txt --model {model} --out out"));
    assert!(metric(&report, "original", "queries/rank_bias") > 2.0 * metric(&report, "mp", "queries/rank_bias"));
    assert!(report.warnings.iter().any(|warning| warning.contains("unskew apply mp/eraser.safetensors")));
    folder.ok(&format!("embed t.csv e.parquet --model {model}"));
    folder.ok("apply out/mp/eraser.safetensors e.parquet again.parquet");
    assert!(vectors(&folder, "again.parquet") == vectors(&folder, "out/mp/embeddings.parquet"));
    folder.ok(&format!(
        "evaluate t.csv --label-column gender --model {model} --eraser out/mp/eraser.safetensors --out check"
    ));

    let swapped = folder.report(&format!("debias --model {model} --out swapped"));
    assert_eq!(swapped.spaces.iter().map(|space| &space.name).collect::<Vec<_>>(), ["original", "counterfactual"]);
    assert!(swapped.warnings.iter().any(|warning| warning.contains("tie is left out")));
    folder.refuses(&format!("debias --model {model} --method tie --out x"), &["weights"]);
    folder.refuses(&format!("fold out/mp/eraser.safetensors {model} x"), &["weights"]);
    folder.refuses(&format!("debias --model {} --out x", model.split('#').next().unwrap()), &["name of its model"]);
}

/// Expects no file, log or job record to have the key.
fn assert_no_key_in_files(folder: &Folder) {
    for (name, bytes) in folder.files("") {
        assert!(!String::from_utf8_lossy(&bytes).contains(KEY), "{name}");
    }
}

#[test]
fn the_key_goes_to_the_endpoint_and_into_no_output_even_if_the_server_echoes_it() {
    let mut folder = with_texts();
    let (proxy, proxied) = web(|_| ("502 Bad Gateway".to_owned(), Vec::new()));
    folder.set("UNSKEW_MODEL_KEY", KEY);
    folder.set("UNSKEW_LOG", "trace");
    folder.set("http_proxy", proxy);
    folder.set("no_proxy", "");
    folder.set("NO_PROXY", "");
    let answers: [fn(&Request) -> Vec<u8>; 5] = [
        Request::reply,
        |request| refusal("401 Unauthorized", &request.head),
        |request| refusal("404 Not Found", &request.head),
        |request| request.reply_with(|_, item| item["embedding"] = json!([KEY])),
        |request| if request.number == 0 { request.reply() } else { refusal("400 Bad Request", &request.texts[0]) },
    ];
    for (index, answer) in answers.into_iter().enumerate() {
        let (model, requests) = endpoint(answer);
        let outcome = folder.run(&format!("debias t.csv --label-column gender --model {model} --out out{index}"));
        assert_eq!(outcome.status, if index == 0 { 0 } else { 2 }, "{}", outcome.err);
        assert!(![outcome.out, outcome.err].iter().any(|shown| shown.contains(KEY) || shown.contains("private note")));
        assert!(requests.lock().unwrap().iter().all(|request| request.head.contains(&format!("Bearer {KEY}"))));
    }
    assert!(proxied.lock().unwrap().is_empty());
    assert_no_key_in_files(&folder);
}

#[test]
fn on_a_cluster_the_operator_chooses_the_endpoints_and_which_one_gets_the_key() {
    let mut folder = with_texts();
    let [(meant, with_key), (other, without_key), (denied, unasked)] = [(); 3].map(|()| endpoint(Request::reply));
    let base = |model: &str| model.split('#').next().unwrap().to_owned();
    folder.set("UNSKEW_MODEL_KEY", KEY);
    folder.set("UNSKEW_MODEL_KEY_URL", base(&meant));
    let coordinator = Coordinator::start(&folder, &format!("--allow . {} {}", base(&meant), base(&other)));
    let _worker = coordinator.worker(&folder, "");
    let job = |model: &str, out: &str| format!("debias t.csv --label-column gender --model {model} --out {out}");
    let on_cluster = |model: &str, out: &str| format!("{} --coordinator {}", job(model, out), coordinator.api);
    folder.ok(&job(&meant, "here"));
    folder.ok(&on_cluster(&meant, "there"));
    folder.assert_same_output("here", "there");
    folder.ok(&on_cluster(&other, "other"));
    folder.refuses(&on_cluster(&denied, "denied"), &["--allow"]);
    assert!(with_key.lock().unwrap().iter().all(|request| request.head.contains(KEY)));
    assert!(!without_key.lock().unwrap().iter().any(|request| request.head.contains(KEY)));
    assert!(unasked.lock().unwrap().is_empty());
    assert_no_key_in_files(&folder);
}

#[test]
fn a_restarted_job_does_not_send_the_texts_of_a_finished_step_again() {
    let (folder, is_held) = (with_texts(), Arc::new(Mutex::new(true)));
    let is_of_table = |request: &&Request| request.texts[0].contains("private note");
    let held = is_held.clone();
    // The association test's sentences are embedded after the table.
    let (model, requests) = endpoint(move |request| {
        if request.number > 0 && !is_of_table(&request) {
            eventually("the restart", || (!*held.lock().unwrap()).then_some(()));
        }
        request.reply()
    });
    let flags = format!("--allow . {}", model.split('#').next().unwrap());
    let first = Coordinator::start(&folder, &flags);
    let worker = first.worker(&folder, "");
    let job = format!("debias t.csv --label-column gender --weat caliskan#weat6 --model {model} --out out");
    let id = folder.ok(&format!("{job} --coordinator {} --detach", first.api)).out;
    eventually("the next step", || requests.lock().unwrap().iter().skip(1).find(|own| !is_of_table(own)).map(drop));
    drop(worker);
    let second = first.restart(&folder, &flags);
    *is_held.lock().unwrap() = false;
    let _worker = second.worker(&folder, "");
    folder.ok(&format!("jobs watch {} --coordinator {}", id.trim(), second.api));
    let sent: usize = requests.lock().unwrap().iter().filter(is_of_table).map(|request| request.texts.len()).sum();
    assert_eq!(sent, TEXTS);
}
