//! A Rust rank talks to `peer.c`, which has only the manual's description of the format.

use std::fs;
use std::process::Command;

use ht_mpi::{Any, Comm, Result};
use ht_tests::{build, capture};

use crate::{DEADLINE, fixture, pattern};

const PEER: usize = 1;
/// Around the sizes of a head, a fragment, the eager limit and the budget, in each region below.
const LENGTHS: [usize; 16] = [
    0, 1, 44, 48, 49, 128, 129, 256, 257, 400, 1024, 1800, 4000, 16384, 16385, 70_000,
];

fn exchange(world: &Comm<'_>, tag: u32, length: usize, probe: bool) -> Result<()> {
    let message = pattern(tag, length);
    world.send(PEER, tag, &message)?;
    let mut answer = vec![0u8; length + 1];
    let status = if probe {
        let matched = world.matched_probe(PEER, Any)?;
        // Progress before the receive tells the peer that its offer is claimed.
        assert_eq!(world.try_probe(PEER, Any)?, None);
        matched.receive(&mut answer)?
    } else {
        world.receive(PEER, Any, &mut answer)?
    };
    assert_eq!((status.tag(), status.bytes()), (tag, length));
    assert!(message.iter().zip(answer).all(|(sent, back)| back == !sent));
    Ok(())
}

fn be_the_rust_rank() -> Result<()> {
    let mpi = ht_mpi::init()?;
    let world = mpi.world();
    // A link's first send is off the fast path, so this one is a First, though it fits a fragment.
    exchange(&world, 1, 100, false)?;
    for probe in [false, true] {
        for (tag, length) in (1..).zip(LENGTHS) {
            exchange(&world, tag, length, probe)?;
        }
    }
    exchange(&world, 0, 0, false)
}

#[test]
fn a_peer_written_from_the_manual_exchanges_messages() {
    if ht_host::is_launched() {
        return be_the_rust_rank().unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    build::succeed(
        Command::new("cc")
            .args(["-std=gnu11", "-O1", "-Wall", "-Wextra", "-Werror", "-o"])
            .args([path("peer"), fixture("peer.c")]),
    );
    let (this, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let test = thread.name().unwrap();
    let mut garbage = fastrand::Rng::with_seed(1);
    for bytes in [4096, 40_000, 1 << 20] {
        let contents: Vec<u8> = (0..192 + bytes).map(|_| garbage.u8(..)).collect();
        fs::write(path("region"), contents).unwrap();
        let job = format!(
            "version = 1\n\
             region = {{ path = 'region', offset = 192, size = {bytes}, overwrite = true }}\n\
             host = [{{ command = [{this:?}, '--exact', '--nocapture', {test:?}] }}]\n\
             node = [{{ name = 'peer.c', command = ['./peer'] }}]\n"
        );
        fs::write(path("job.toml"), job).unwrap();
        // The second job starts over what the first has left.
        for _ in 0..2 {
            let mut htrun = Command::new(build::htrun());
            htrun
                .args(["--set", "eager_limit=2K", "--job"])
                .arg(path("job.toml"));
            let outcome = capture(&mut htrun, DEADLINE).succeeded();
            assert!(
                outcome.stdout.contains("kinds seen: 1 2 3 5 6 7\n"),
                "{outcome}"
            );
        }
    }
}
