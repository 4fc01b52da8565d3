//! Stray writes into the slots of collectives and the control words of windows.
//!
//! The ranks are threads, which a barrier outside MPI keeps in step with the damage.

use std::os::fd::AsFd;
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use ht_core::Region;
use ht_host::internal::Memory;
use ht_host::{Host, Options};
use ht_mpi::LockKind::{self, Exclusive, Shared};
use ht_mpi::{Error, Mpi, Result, Sum, Window};

const GARBAGE: u32 = 0x5a5a_5a5a;

/// Runs two ranks, each with its own mapping of the region.
fn pair<T: Send + 'static>(body: impl Fn(&Mpi) -> Result<T> + Send + Sync + 'static) -> [T; 2] {
    let options = Options::default();
    let settings = options.settings(2).unwrap();
    let memory = Memory::create(2, &settings).unwrap();
    let shared = Arc::new((memory, body));
    let outcomes = [0, 1].map(|rank| {
        let (shared, (report, outcome)) = (shared.clone(), mpsc::channel());
        let own = Memory::open(shared.0.as_fd().try_clone_to_owned().unwrap()).unwrap();
        let host = Host::attach(own, rank, &options, true, None).unwrap();
        std::thread::spawn(move || {
            // SAFETY: the tests make no references into the region, and the damage hits no address.
            let mpi = unsafe { Mpi::new(host, &settings, ht_host::STORE) }.unwrap();
            report.send(shared.1(&mpi)).ok();
        });
        outcome
    });
    outcomes.map(|outcome| {
        outcome
            .recv_timeout(Duration::from_secs(60))
            .unwrap()
            .unwrap()
    })
}

/// The part of rank 0's window memory that these tests use.
fn window_memory(mpi: &Mpi) -> Region<'_> {
    let fabric = ht_mpi::internal::parts_of(&mpi.world())
        .0
        .fabric()
        .to_owned();
    // SAFETY: it is never unmapped, and the rank outlives it.
    unsafe { fabric.map_block(0, fabric.layout().window(0).start, 32 << 10) }.unwrap()
}

/// The offsets of its 64-bit words.
fn words_of(region: Region<'_>) -> impl Iterator<Item = usize> + use<> {
    (0..region.size()).step_by(8)
}

/// Rank 1 posts a broadcast, and damages one of the 64-bit words that this changed in the slots.
/// Gives what rank 0 then makes of it, or `None` if there were not that many words.
fn damaged_broadcast(index: usize) -> Option<Result<()>> {
    let turn = Barrier::new(2);
    let outcomes = pair(move |mpi| {
        let (world, region) = (mpi.world(), window_memory(mpi));
        // Too long for a slot, so the post says where in the stage it lies.
        let mut data = [world.rank() as u8; 1000];
        (0..10).try_for_each(|_| world.broadcast(1, &mut data))?;
        turn.wait();
        if world.rank() == 0 {
            turn.wait();
            data.fill(0);
            let outcome = world.broadcast(1, &mut data);
            assert!(outcome.is_err() || data == [1; 1000]);
            return Ok(Some(outcome));
        }
        let before: Vec<_> = words_of(region).map(|at| (at, region.load(at))).collect();
        world.broadcast(1, &mut data)?;
        let changed = before.iter().filter(|&&(at, old)| region.load(at) != old);
        let hit = changed.map(|word| word.0).nth(index);
        if let Some(at) = hit {
            region.store_words(at, &[GARBAGE; 2]);
        }
        turn.wait();
        Ok(hit.map(|_| Ok(())))
    });
    outcomes[1].and(outcomes[0])
}

#[test]
fn a_damaged_post_of_a_collective_names_its_writer() {
    let errors: Vec<_> = (0..)
        .map_while(damaged_broadcast)
        .filter_map(Result::err)
        .collect();
    let peers: Vec<_> = errors.iter().map(Error::peer).collect();
    assert_eq!(
        peers,
        [Some(1); 4],
        "step, signature, position and chunk: {errors:?}"
    );
}

/// Rank 1 runs `body`, in which it has all of rank 0's part of a window overwritten.
fn names_rank_0(body: fn(&Window<'_, u64>, &dyn Fn()) -> Result<()>) {
    let turn = Barrier::new(2);
    let [_, outcome] = pair(move |mpi| {
        let (window, region) = (mpi.world().allocate_window(100)?, window_memory(mpi));
        let damage = || words_of(region).for_each(|at| region.store_words(at, &[GARBAGE; 2]));
        turn.wait();
        let outcome = (mpi.world().rank() == 1).then(|| body(&window, &damage));
        turn.wait();
        Ok(outcome)
    });
    let error = outcome.unwrap().unwrap_err();
    assert_eq!(
        (error.cause(), error.peer()),
        ("it wrote invalid data", Some(0))
    );
}

#[test]
fn a_damaged_fence_names_its_owner() {
    names_rank_0(|window, damage| {
        damage();
        window.fence(|_| Ok(()))
    });
}

#[test]
fn a_damaged_count_of_posts_names_its_owner() {
    names_rank_0(|window, damage| {
        damage();
        window.neighbors(&[], &[0], |epoch| epoch.at(0).put(&[1], 0))
    });
}

#[test]
fn a_damaged_lock_names_its_owner() {
    fn lock(window: &Window<'_, u64>, damage: &dyn Fn(), kind: LockKind) -> Result<()> {
        // Equal garbage in both of a lock's counts leaves it free, so a release follows.
        window.lock(0, Exclusive, |_| {
            damage();
            Ok(())
        })?;
        window.lock(0, kind, |_| Ok(()))
    }
    names_rank_0(|window, damage| lock(window, damage, Shared));
    names_rank_0(|window, damage| lock(window, damage, Exclusive));
}

#[test]
fn a_damaged_stripe_names_its_owner() {
    names_rank_0(|window, damage| {
        window.lock(0, Shared, |target| {
            damage();
            target.accumulate(&[1; 100], 0, Sum)
        })
    });
}
