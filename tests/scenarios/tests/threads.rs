//! Ranks as threads of the test, as users write their own tests.

use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::thread::{self, Thread};
use std::time::Duration;

use ht_mpi::{ErrorClass, Mpi, Result};

const LARGE: usize = 1 << 20;

#[ht_mpi::test(ranks = 2)]
fn an_owned_request_gives_its_buffer_back(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let other = 1 - world.rank();
    let mut receive = world.start_receive(other, 0, vec![0u8; LARGE])?;
    let mut send = world.start_send(
        other,
        0,
        vec![1 + world.rank() as u8; LARGE].into_boxed_slice(),
    )?;
    ht_mpi::wait_all(&mut [&mut receive as &mut dyn ht_mpi::AnyRequest<'_>, &mut send])?;
    assert!(
        receive.into_buffer() == vec![1 + other as u8; LARGE] && send.into_buffer().len() == LARGE
    );
    Ok(())
}

#[ht_mpi::test(ranks = 2)]
fn a_scope_waits_for_a_forgotten_request(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    if world.rank() == 0 {
        thread::sleep(Duration::from_millis(50));
        return world.send(1, 0, &vec![7u8; LARGE]);
    }
    let mut incoming = vec![0u8; LARGE];
    world.scope(|scope| {
        scope
            .start_receive(0, 0, &mut incoming)
            .map(std::mem::forget)
    })?;
    assert!(incoming == vec![7; LARGE]);
    Ok(())
}

#[ht_mpi::test(ranks = 2)]
fn a_panic_in_a_scope_takes_its_buffers_back(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let (other, outgoing, mut incoming) = (1 - world.rank(), vec![1u8; LARGE], [0u8; 4]);
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        world.scope(|scope| -> Result<()> {
            let _ = (
                scope.start_send(other, 1, &outgoing)?,
                scope.start_receive(other, 2, &mut incoming)?,
            );
            std::panic::resume_unwind(Box::new(()))
        })
    }));
    assert!(panic.is_err());
    world.barrier()?;
    assert_eq!(world.try_probe(other, 1)?, None);
    let mut later = [0u8; 4];
    world.send_receive((other, 2, &[5u8; 4]), (other, 2, &mut later))?;
    assert_eq!((incoming, later), ([0; 4], [5; 4]));
    Ok(())
}

#[ht_mpi::test(ranks = 2)]
fn a_send_given_up_after_its_match_fails_the_receive(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    if world.rank() == 0 {
        // Scattered, so that the receiver cannot copy it alone.
        let (data, every_other) = (
            vec![1u8; 2 * LARGE],
            ht_mpi::Layout::<u8>::element(mpi).vector(LARGE, 1, 2)?,
        );
        let view = every_other.of(&data)?;
        let given_up = world.scope(|scope| -> Result<()> {
            let _ = scope.start_send(1, 0, &view)?;
            world.receive(1, 1, &mut 0u8)?;
            Err(ht_mpi::Error::new(ErrorClass::Other, "changed its mind"))
        });
        assert!(given_up.is_err());
    } else {
        let message = world.matched_probe(0, 0)?;
        world.send(0, 1, &0u8)?;
        world.barrier()?;
        assert_eq!(
            message.receive(&mut vec![0u8; LARGE]).unwrap_err().cause(),
            "it gave up a message"
        );
        return Ok(());
    }
    world.barrier()
}

#[ht_mpi::test(ranks = 2)]
fn finalizing_finishes_buffered_sends(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    if world.rank() == 0 {
        return world.send_buffered(1, 0, &vec![3u8; LARGE]);
    }
    thread::sleep(Duration::from_millis(50));
    let mut incoming = vec![0u8; LARGE];
    world.receive(0, 0, &mut incoming)?;
    assert!(incoming == vec![3; LARGE]);
    Ok(())
}

#[ht_mpi::test(ranks = 2)]
fn threads_of_one_rank_exchange_at_once(mpi: &Mpi) {
    let world = mpi.world().share();
    thread::scope(|threads| {
        for tag in 0..3u32 {
            let world = &world;
            threads.spawn(move || {
                for round in 0..300 {
                    let (other, mut data) = (
                        1 - world.rank(),
                        vec![tag + round; [1, 3000, 30_000][round as usize % 3]],
                    );
                    world
                        .send_receive_replace((other, tag), (other, tag), &mut data)
                        .unwrap();
                    assert!(data.iter().all(|&word| word == tag + round));
                }
            });
        }
    });
}

#[ht_mpi::test(ranks = 2)]
fn the_doorbell_wakes_an_executor(mpi: &Mpi) -> Result<()> {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let world = mpi.world();
    if world.rank() == 0 {
        thread::sleep(Duration::from_millis(200));
        return world.send(1, 0, &5u8);
    }
    let waker = Arc::new(Unpark(thread::current())).into();
    let mut future = std::pin::pin!(world.start_receive(0, 0, Box::new(0u8))?.into_future());
    for _ in 0..10 {
        if let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            assert_eq!(*outcome?.1, 5);
            return Ok(());
        }
        thread::park_timeout(Duration::from_secs(60));
    }
    panic!("the executor was woken again and again");
}

/// ThreadSanitizer is the judge of the races.
#[ht_mpi::test(ranks = 3)]
fn conflicting_accesses_only_mix_their_bytes(mpi: &Mpi) -> Result<()> {
    let (world, mine) = (mpi.world(), [1 + mpi.world().rank() as u8; 100]);
    let conflict = |window: &ht_mpi::Window<'_, u8>| {
        window.fence(|epoch| {
            (0..50).try_for_each(|_| {
                let (target, mut seen) = (epoch.at(0), [0; 100]);
                target.put(&mine, 0)?;
                target.accumulate(&mine, 0, ht_mpi::Max)?;
                target.fetch_and_op(mine[0], 7, ht_mpi::Replace)?;
                target.compare_and_swap(1, mine[0], 9)?;
                target.read(&mut seen, 0)?;
                assert!(seen.iter().all(|byte| (1..=3).contains(byte)), "{seen:?}");
                Ok(())
            })
        })
    };
    conflict(&world.allocate_window(100)?)?;
    world.with_window(&mut [0; 100], conflict)
}

#[ht_mpi::test(ranks = 2)]
fn a_truncated_exchange_still_delivers_its_message(mpi: &Mpi) {
    let (world, outgoing) = (mpi.world(), vec![5u8; LARGE]);
    let (other, mut incoming) = (1 - world.rank(), vec![0u8; [4, LARGE][world.rank()]]);
    let outcome = world.send_receive((other, 0, &outgoing), (other, 0, &mut incoming));
    let failure = outcome.err().map(|error| error.class());
    assert_eq!(failure, [Some(ErrorClass::Truncate), None][world.rank()]);
    assert!(incoming.iter().all(|&byte| byte == 5));
}

#[ht_mpi::test(ranks = 3)]
fn every_scenario(mpi: &Mpi) -> Result<()> {
    ht_scenarios::all(3).try_for_each(|scenario| {
        (scenario.run)(mpi)?;
        mpi.world().barrier()
    })
}
