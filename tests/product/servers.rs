//! Real servers on loopback: a coordinator, workers, and a small web server.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Child;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::harness::Folder;

/// Waits for something that must happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A server process, killed when this is dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(folder: &Folder, name: &str, arguments: &str) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let log = folder.path(&format!("{name}-{}.log", STARTED.fetch_add(1, Ordering::Relaxed)));
        let mut command = folder.command(name, arguments);
        std::fs::create_dir_all(folder.path("state-of-workers")).unwrap();
        command.env("UNSKEW_LOG", "unskew=debug").env("TMPDIR", folder.path("state-of-workers"));
        Self { child: command.stderr(File::create(&log).unwrap()).spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// The first line of the log with `phrase` in it.
    #[track_caller]
    pub fn wait_for(&mut self, phrase: &str) -> String {
        eventually(phrase, || {
            let has_exited = self.child.try_wait().unwrap().is_some();
            let line = self
                .log()
                .split_inclusive('\n')
                .find(|line| line.contains(phrase) && line.ends_with('\n'))
                .map(str::to_owned);
            assert!(line.is_some() || !has_exited, "it exited without {phrase:?}:\n{}", self.log());
            line
        })
    }

    /// Sends SIGTERM, and returns the exit status.
    pub fn terminate(&mut self) -> Option<i32> {
        std::process::Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap();
        self.exit_status()
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        eventually("a process to exit", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub struct Coordinator {
    pub process: Process,
    pub api: String,
    pub engine: String,
}

impl Coordinator {
    /// On free ports, with its state in `state`. Unless `flags` say otherwise, it allows the whole folder.
    pub fn start(folder: &Folder, flags: &str) -> Self {
        let defaults =
            [("--allow", "."), ("--listen", "127.0.0.1:0"), ("--engine-listen", "127.0.0.1:0"), ("--state", "state")];
        let defaults: String = defaults
            .iter()
            .filter(|(flag, _)| !flags.contains(flag))
            .map(|(flag, value)| format!(" {flag} {value}"))
            .collect();
        let mut process = Process::start(folder, "unskew-coordinator", &format!("{flags}{defaults}"));
        let line = process.wait_for("listening");
        let address = |name: &str| {
            let digits = line
                .split(name)
                .nth(1)
                .unwrap()
                .trim_start_matches(['=', '"', ':'])
                .split(['"', ' ', '\n'])
                .next()
                .unwrap();
            digits.replace("0.0.0.0", "127.0.0.1")
        };
        Self { api: address("api"), engine: address("engine"), process }
    }

    /// Kills it, and starts another on the same state. The ports are new, since another test may take the old ones.
    pub fn restart(self, folder: &Folder, flags: &str) -> Self {
        drop(self);
        Self::start(folder, flags)
    }

    pub fn worker(&self, folder: &Folder, flags: &str) -> Process {
        start_worker(folder, &self.engine, flags)
    }

    /// A worker that cannot report any work of the pass `pass` until `is_released` returns true.
    pub fn worker_held_in(
        &self,
        folder: &Folder,
        pass: &'static str,
        is_released: impl Fn() -> bool + Send + 'static,
    ) -> Process {
        let relay = Relay::to(&self.engine);
        let worker = start_worker(folder, &relay.address, "");
        let passes = StartedPasses::of(&worker);
        relay.hold_while(move || passes.contains(pass) && !is_released());
        worker
    }

    /// Two workers that both compute in each of `passes`. Otherwise a quick worker could take every task, so neither
    /// may report any work of these passes until the other has started on the same pass.
    pub fn workers_sharing(&self, folder: &Folder, passes: &'static [&'static str]) -> [Process; 2] {
        let relays = [Relay::to(&self.engine), Relay::to(&self.engine)];
        let workers = relays.each_ref().map(|relay| start_worker(folder, &relay.address, ""));
        for (index, relay) in relays.iter().enumerate() {
            let (own, other) = (StartedPasses::of(&workers[index]), StartedPasses::of(&workers[1 - index]));
            relay.hold_while(move || passes.iter().any(|pass| own.contains(pass) && !other.contains(pass)));
        }
        workers
    }
}

fn start_worker(folder: &Folder, engine: &str, flags: &str) -> Process {
    let mut worker = Process::start(folder, "unskew-worker", &format!("--coordinator {engine} --threads 1 {flags}"));
    worker.wait_for("joined the coordinator");
    worker
}

/// The passes that a worker has started, read from its log as that grows. A worker logs a shard before computing it.
struct StartedPasses(Mutex<LogReader>);

struct LogReader {
    file: BufReader<File>,
    unfinished_line: Vec<u8>,
    passes: HashSet<String>,
}

impl StartedPasses {
    fn of(worker: &Process) -> Self {
        let file = BufReader::new(File::open(&worker.log).unwrap());
        Self(Mutex::new(LogReader { file, unfinished_line: Vec::new(), passes: HashSet::new() }))
    }

    fn contains(&self, pass: &str) -> bool {
        let LogReader { file, unfinished_line, passes } = &mut *self.0.lock().unwrap();
        while file.read_until(b'\n', unfinished_line).unwrap() > 0 && unfinished_line.ends_with(b"\n") {
            let line = String::from_utf8(std::mem::take(unfinished_line)).unwrap();
            if let Some((_, rest)) = line.split_once("computing a shard pass=\"") {
                passes.extend(rest.split('"').next().map(str::to_owned));
            }
        }
        passes.contains(pass)
    }
}

/// A TCP relay. Its address stays the same when its server is replaced, and it can hold back what clients send.
pub struct Relay {
    pub address: String,
    settings: Arc<Mutex<RelaySettings>>,
}

struct RelaySettings {
    server: Option<String>,
    is_holding: Box<dyn Fn() -> bool + Send>,
}

impl Relay {
    pub fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let settings = RelaySettings { server: Some(server.to_owned()), is_holding: Box::new(|| false) };
        let settings = Arc::new(Mutex::new(settings));
        let relay = Self { address: listener.local_addr().unwrap().to_string(), settings: settings.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = settings.lock().unwrap().server.clone();
                let Some(Ok(server)) = server.map(TcpStream::connect) else { continue };
                let settings = settings.clone();
                let is_holding = move || (settings.lock().unwrap().is_holding)();
                forward(client.try_clone().unwrap(), server.try_clone().unwrap(), is_holding);
                forward(server, client, || false);
            }
        });
        relay
    }

    /// Where new connections go. With `None`, they are closed at once.
    pub fn redirect(&self, server: Option<&str>) {
        self.settings.lock().unwrap().server = server.map(str::to_owned);
    }

    fn hold_while(&self, is_holding: impl Fn() -> bool + Send + 'static) {
        self.settings.lock().unwrap().is_holding = Box::new(is_holding);
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, is_holding: impl Fn() -> bool + Send + 'static) {
    to.set_nodelay(true).ok();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            eventually("the relay to be released", || (!is_holding()).then_some(()));
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
    });
}

/// A web server that answers each request's head and body with the bytes that `answer` gives, and then hangs up.
pub fn serve(answer: impl Fn(&str, &[u8]) -> Vec<u8> + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (stream, answer) in listener.incoming().flatten().map(|stream| (stream, answer.clone())) {
            std::thread::spawn(move || {
                let mut reader = BufReader::new(&stream);
                let lines = (&mut reader).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap_or(0)];
                reader.read_exact(&mut body).and_then(|()| (&stream).write_all(&answer(&head.join("\n"), &body))).ok();
            });
        }
    });
    url
}

/// `status` is a status line's end, and any headers.
pub fn response(status: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

/// A web server that answers each path with a status line and headers, and a body. It keeps the requests' heads.
pub fn web(answer: impl Fn(&str) -> (String, Vec<u8>) + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let (answer, requests) = (Mutex::new(answer), Arc::new(Mutex::new(Vec::new())));
    let kept = requests.clone();
    let url = serve(move |head, _| {
        let (status, body) = answer.lock().unwrap()(head.split(' ').nth(1).unwrap());
        kept.lock().unwrap().push(head.to_owned());
        response(&status, &body)
    });
    (url, requests)
}
