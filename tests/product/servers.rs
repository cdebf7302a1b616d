//! Real servers on loopback: a coordinator, workers, and a small web server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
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
        Self { child: command.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap(), log }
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

    /// Kills it, and starts another on the same ports.
    pub fn restart(self, folder: &Folder, flags: &str) -> Self {
        let Self { process, api, engine } = self;
        drop(process);
        Self::start(folder, &format!("--listen {api} --engine-listen {engine} {flags}"))
    }

    pub fn worker(&self, folder: &Folder, flags: &str) -> Process {
        let mut worker =
            Process::start(folder, "unskew-worker", &format!("--coordinator {} --threads 1 {flags}", self.engine));
        worker.wait_for("joined the coordinator");
        worker
    }
}

/// A web server that answers each path with a status line and headers, and a body. It keeps the requests' heads.
pub fn web(answer: impl Fn(&str) -> (String, Vec<u8>) + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (url, kept) = (format!("http://{}", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let (status, body) = answer(head[0].split(' ').nth(1).unwrap());
            kept.lock().unwrap().push(head.join("\n"));
            write!(stream, "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len())
                .and_then(|()| stream.write_all(&body))
                .ok();
        }
    });
    (url, requests)
}
