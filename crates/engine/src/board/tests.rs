use super::*;

const MINUTE: Duration = Duration::from_secs(60);

/// Workers `a` and `b`, and attempts numbered from 0, each with its job and owner.
fn board(threads: usize, attempts: &[(u64, &str)], now: Instant) -> Board {
    let member = || Member {
        threads,
        is_draining: false,
        called: now,
        due: now + MINUTE,
        lags_until: now,
        wake: Arc::default(),
    };
    let entry = |&(job, owner): &(u64, &str)| Entry { job, owner: owner.to_owned(), holder: None, loss: None };
    Board {
        members: [("a".to_owned(), member()), ("b".to_owned(), member())].into(),
        attempts: (0..).map(|id: u32| id.to_string()).zip(attempts.iter().map(entry)).collect(),
        pending: 0,
    }
}

/// The ids that a worker takes when it polls.
fn poll(board: &mut Board, worker: &str, now: Instant) -> String {
    let take = || board.next_for(worker, now, |_| true).inspect(|id| board.assign(id, worker, now));
    std::iter::from_fn(take).collect()
}

#[test]
fn an_attempt_waits_for_its_owner_only_while_that_is_free() {
    let now = Instant::now();
    let mut board = board(1, &[(1, "a"), (1, "a"), (1, "a")], now);
    assert_eq!(["b", "a", "b"].map(|worker| poll(&mut board, worker, now)), ["", "0", "1"]);
}

#[test]
fn jobs_share_the_threads_and_a_new_one_starts_at_once() {
    let now = Instant::now();
    let mut board = board(2, &[(1, "a"), (1, "a"), (2, "a"), (2, "a"), (3, "a"), (3, "a")], now);
    board.members.remove("b");
    assert_eq!(poll(&mut board, "a", now), "024");
}

#[test]
fn a_stopped_worker_is_overtaken_and_dealt_nothing() {
    let now = Instant::now();
    let mut board = board(1, &[(1, "a")], now);
    poll(&mut board, "a", now);
    assert_eq!(board.speculation_target("0", None, now + GRACE), None);
    assert_eq!(board.speculation_target("0", Some(GRACE / 2), now + GRACE).unwrap(), "b");
    board.members.get_mut("a").unwrap().due = now;
    assert_eq!(board.speculation_target("0", None, now + GRACE).unwrap(), "b");
    assert_eq!(board.slots(now + GRACE), [("b".to_owned(), 0)]);
}

#[test]
fn an_attempt_is_lost_with_its_worker_or_when_that_does_not_know_it() {
    let now = Instant::now();
    let mut board = board(2, &[(1, "a"), (1, "a"), (1, "b")], now);
    assert_eq!(["a", "b"].map(|worker| poll(&mut board, worker, now)), ["01", "2"]);
    board.confirm("a", &["0".to_owned()], GRACE, now + MINUTE);
    board.remove("b");
    let losses: Vec<_> = board.attempts.values().map(|entry| entry.loss).collect();
    assert_eq!(losses, [None, Some(Loss::Message), Some(Loss::Worker)]);
}
