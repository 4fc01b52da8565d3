//! The platform's promises, between processes and between threads.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::task::{Wake, Waker};
use std::time::Duration;

use ht_core::{CopyError, Features, Platform, Reach};
use ht_host::internal::Memory;
use ht_host::internal::launch::{Job, Outcome, Output, Program};
use ht_host::{Error, Host, Options};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Runs the calling test again as `ranks` processes. Returns the outcome in the parent only.
fn in_processes(ranks: usize, body: fn(Host)) -> Option<Outcome> {
    if ht_host::is_launched() {
        body(ht_host::join().unwrap());
        return None;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let program = Program::current(ranks).unwrap().args([
        "--exact",
        "--nocapture",
        "--test-threads=1",
        &test,
    ]);
    let job = Job {
        output: Output::Printed,
        timeout: Some(TIMEOUT),
        ..Job::new([program])
    };
    Some(job.run().unwrap())
}

fn in_threads(ranks: usize, body: fn(Host)) {
    ht_host::run_threads(ranks, Options::default(), move |host| {
        body(host);
        Ok::<_, Error>(())
    })
    .unwrap();
}

/// Sets a word of a peer's status area to a value other than 0, and rings.
fn post(host: &Host, peer: usize, word: usize, value: u32) {
    host.region()
        .store(host.layout().status_area(peer).start + 4 * word, value);
    host.ring(peer);
}

fn take(host: &Host, word: usize) -> u32 {
    let word = host
        .region()
        .word(host.layout().status_area(host.rank()).start + 4 * word);
    loop {
        let ticket = host.arm();
        if host.features().has(Features::SLEEPER_FENCES) {
            host.fence_all_ranks();
        }
        match word.swap(0, std::sync::atomic::Ordering::SeqCst) {
            0 => host.sleep(ticket, None),
            value => return u32::from_le(value),
        }
    }
}

fn pass_a_token(host: Host) {
    let (rank, ranks) = (host.rank() as u32, host.layout().ranks() as u32);
    if rank == 0 {
        post(&host, 0, 0, 1);
    }
    for lap in 0..300 {
        let token = take(&host, 0);
        assert_eq!(token, 1 + lap * ranks + rank);
        post(&host, ((rank + 1) % ranks) as usize, 0, token + 1);
    }
    host.finalized();
}

fn copy_both_ways(host: Host) {
    let peer = 1 - host.rank();
    let pattern = |rank: usize| (0..1 << 20).map(move |index: usize| (index % 251 + rank) as u8);
    let mut lent: Vec<u8> = pattern(host.rank()).collect();
    let address = lent.as_mut_ptr().expose_provenance() as u64;
    post(&host, peer, 0, address as u32 | 1);
    post(&host, peer, 1, (address >> 32) as u32 + 1);
    let remote = u64::from(take(&host, 0) & !1) | u64::from(take(&host, 1) - 1) << 32;

    let mut seen = vec![0; lent.len()];
    // SAFETY: both buffers have this length, and the peer keeps its own until told.
    let read = unsafe { host.read_peer(peer, remote, seen.as_mut_ptr(), seen.len()) };
    let reaches = host.reach(peer) == Reach::ReadWrite;
    assert!(reaches || ht_host::internal::check_single_copy().is_err());
    if reaches {
        assert_eq!(read, Ok(()));
        assert!(seen.iter().copied().eq(pattern(peer)));
        seen.reverse();
        // SAFETY: as above.
        unsafe { host.write_peer(peer, seen.as_ptr(), remote, seen.len()) }.unwrap();
    } else {
        assert_eq!(read, Err(CopyError::Denied));
    }
    post(&host, peer, 2, 1);
    take(&host, 2);
    assert!(!reaches || lent.iter().copied().eq(pattern(host.rank()).rev()));
    host.finalized();
}

#[test]
fn no_ring_is_lost_between_processes() {
    for ranks in [2, 5] {
        let Some(outcome) = in_processes(ranks, pass_a_token) else {
            return;
        };
        outcome.into_result().unwrap();
    }
}

#[test]
fn no_ring_is_lost_between_threads() {
    in_threads(5, pass_a_token);
}

#[test]
fn processes_copy_both_ways() {
    in_processes(2, copy_both_ways)
        .map(Outcome::into_result)
        .transpose()
        .unwrap();
}

#[test]
fn threads_copy_both_ways() {
    in_threads(2, copy_both_ways);
}

#[test]
fn an_unmapped_range_is_a_fault_and_the_peer_stays_reachable() {
    let outcome = in_processes(2, |host| {
        let peer = 1 - host.rank();
        post(&host, peer, 0, 1);
        take(&host, 0);
        let reach = host.reach(peer);
        // SAFETY: the kernel refuses the first page.
        let result = unsafe { host.read_peer(peer, 8, &mut 0, 1) };
        assert_eq!(
            result,
            Err(if reach == Reach::None {
                CopyError::Denied
            } else {
                CopyError::Fault
            })
        );
        assert_eq!(host.reach(peer), reach);
        post(&host, peer, 1, 1);
        take(&host, 1);
        host.finalized();
    });
    outcome.map(Outcome::into_result).transpose().unwrap();
}

fn rank_1_panics(host: Host) {
    assert!(host.rank() != 1, "on purpose");
    take(&host, 0);
}

#[test]
fn a_process_that_panics_ends_the_job() {
    if let Some(outcome) = in_processes(3, rank_1_panics) {
        let report = outcome.report.as_ref().unwrap();
        assert!(
            report.starts_with("rank 1 ") && report.contains("panicked"),
            "{report}"
        );
        assert_eq!(outcome.status, 101);
    }
}

#[test]
#[should_panic(expected = "on purpose")]
fn a_thread_that_panics_ends_the_job() {
    in_threads(3, rank_1_panics);
}

fn rank_1_waits_while_unwinding(host: Host) {
    struct Waits(Host);
    impl Drop for Waits {
        fn drop(&mut self) {
            take(&self.0, 0);
        }
    }
    let waits = Waits(host);
    assert!(waits.0.rank() != 1, "on purpose");
    // Not asleep on the doorbell, so this is no deadlock.
    std::thread::sleep(2 * TIMEOUT);
}

#[test]
fn a_process_that_cannot_finish_its_panic_ends_the_job() {
    if let Some(outcome) = in_processes(2, rank_1_waits_while_unwinding) {
        assert!(
            outcome.report.as_ref().unwrap().contains("panicked"),
            "{outcome:?}"
        );
    }
}

#[test]
#[should_panic(expected = "rank 1 panicked")]
fn a_thread_that_cannot_finish_its_panic_ends_the_job() {
    in_threads(2, rank_1_waits_while_unwinding);
}

#[test]
fn processes_that_all_sleep_are_a_deadlock() {
    if let Some(outcome) = in_processes(3, |host| _ = take(&host, 0)) {
        assert!(
            outcome.report.as_ref().unwrap().starts_with("deadlock"),
            "{outcome:?}"
        );
    }
}

/// In a process of its own, since other tests' threads could be about to ring.
#[test]
fn threads_that_all_sleep_are_a_deadlock() {
    let outcome = in_processes(1, |host| {
        host.finalized();
        let all_but_one_sleep =
            |host: Host| Ok::<_, Error>((host.rank() != 2).then(|| take(&host, 0)));
        let error = ht_host::run_threads(3, Options::default(), all_but_one_sleep).unwrap_err();
        assert_eq!(
            error.to_string(),
            "deadlock: no rank can go on\n  rank 0  waits\n  rank 1  waits\n  rank 2  has returned"
        );
    });
    outcome.map(Outcome::into_result).transpose().unwrap();
}

#[test]
fn a_region_can_be_passed_by_other_means_and_each_rank_taken_once() {
    use std::os::fd::AsFd;
    let options = Options::default();
    let memory = Memory::create(2, &options.settings(2).unwrap()).unwrap();
    let attach = |rank| {
        Host::attach(
            Memory::open(memory.as_fd().try_clone_to_owned().unwrap())?,
            rank,
            &options,
            false,
            None,
        )
    };
    let hosts = [attach(0).unwrap(), attach(1).unwrap()];
    post(&hosts[0], 1, 0, 42);
    assert_eq!(take(&hosts[1], 0), 42);
    assert!(attach(1).is_err() && attach(2).is_err());
}

struct Task(Sender<()>);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.send(()).ok();
    }
}

#[test]
fn a_task_is_woken_by_a_ring_or_its_deadline_and_not_before() {
    let hosts = Host::threads(2, &Options::default()).unwrap();
    let (wake, woken) = channel();
    let waker = Waker::from(Arc::new(Task(wake)));

    hosts[0].wake_on_ring(hosts[0].arm(), &waker, None);
    assert!(woken.recv_timeout(Duration::from_millis(50)).is_err());
    hosts[1].ring(0);
    woken.recv_timeout(TIMEOUT).unwrap();

    let deadline = hosts[0].now() + Duration::from_millis(100);
    let mut wakes = 0;
    while hosts[0].now() < deadline {
        hosts[0].wake_on_ring(hosts[0].arm(), &waker, Some(deadline));
        woken.recv_timeout(TIMEOUT).unwrap();
        wakes += 1;
    }
    assert!(wakes <= 3, "woken {wakes} times");
}
