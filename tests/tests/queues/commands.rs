//! What the model does not see: states, times, lifetimes and overlap.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ht_mpi::queue::{Access, Arguments, Context, Kernel, Properties, Status, serve};
use ht_mpi::{ErrorClass, Mpi};

use crate::{DEVICE_BYTES, wait_until, with_devices};

#[test]
fn queues_and_buffers_describe_themselves() {
    with_devices(|_, context, _| {
        assert_eq!(context.devices().collect::<Vec<_>>(), [1, 2]);
        assert_eq!(context.memory_size(2)?, DEVICE_BYTES);
        let properties = Properties::OUT_OF_ORDER.with_profiling();
        let (plain, special) = (context.queue(1)?, context.queue_with(2, properties)?);
        assert!(std::ptr::addr_eq(special.context(), context));
        assert_eq!((special.device(), special.properties()), (2, properties));
        assert_eq!(plain.properties(), Properties::default());
        assert!(!plain.properties().out_of_order && !plain.properties().profiled);

        let buffer = context.buffer::<[u16; 3]>(2, Access::ReadOnly, 5)?;
        assert_eq!(
            (buffer.device(), buffer.len(), buffer.access()),
            (2, 5, Access::ReadOnly)
        );
        let mut seen = [[9; 3]; 5];
        special.fill(&buffer, 1..4, [1, 2, 3], &[])?.wait()?;
        special.read(&buffer, 0, &mut seen, &[])?;
        assert_eq!(seen, [[0; 3], [1, 2, 3], [1, 2, 3], [1, 2, 3], [0; 3]]);
        Ok(())
    });
}

#[test]
fn an_event_goes_through_every_state() {
    with_devices(|_, context, signals| {
        let (queue, go) = (context.queue(1)?, context.user_event()?);
        let first = queue.run("hold", &[], &(), &[go.event()])?;
        let second = queue.run("count", &[], &(), &[])?;
        let third = queue.run("fail", &[], &(), &[])?;
        assert_eq!(go.event().status(), Status::Submitted);
        assert_eq!([first.status(), second.status()], [Status::Queued; 2]);
        go.complete();
        assert_eq!(
            [first.status(), second.status()],
            [Status::Running, Status::Submitted]
        );
        signals.go.store(1, SeqCst);
        let error = third.wait().unwrap_err();
        assert_eq!(
            [first.status(), second.status(), third.status()],
            [Status::Complete, Status::Complete, Status::Failed(error)]
        );
        Ok(())
    });
}

#[test]
fn a_chain_of_kernels_runs_while_the_host_is_away_and_stops_at_a_failure() {
    with_devices(|_, context, signals| {
        let (queue, other) = (context.queue(1)?, context.queue(1)?);
        for kernel in ["hold", "count", "count", "fail", "count", "count"] {
            queue.run(kernel, &[], &(), &[])?;
        }
        other.run("count", &[], &(), &[])?;
        queue.flush();
        signals.go.store(1, SeqCst);
        wait_until(|| signals.count.load(SeqCst) >= 3);
        assert!(queue.finish().is_err() && other.finish().is_ok());
        assert_eq!(signals.count.load(SeqCst), 3);
        Ok(())
    });
}

#[test]
fn thousands_of_commands_wait_for_a_busy_device() {
    with_devices(|_, context, signals| {
        let ordered = context.queue(1)?;
        let unordered = context.queue_with(1, Properties::OUT_OF_ORDER)?;
        ordered.run("hold", &[], &(), &[])?;
        for number in 0..3000 {
            ordered.run(if number == 1000 { "fail" } else { "count" }, &[], &(), &[])?;
            unordered.run("count", &[], &(), &[])?;
        }
        signals.go.store(1, SeqCst);
        assert!(unordered.finish().is_ok() && ordered.finish().is_err());
        assert_eq!(signals.count.load(SeqCst), 4000);
        Ok(())
    });
}

#[test]
fn transfers_overlap_a_kernel_but_not_on_its_buffers() {
    with_devices(|_, context, signals| {
        let queue = context.queue_with(1, Properties::OUT_OF_ORDER)?;
        let held = context.buffer_from(1, Access::ReadWrite, &[1u32])?;
        let free = context.buffer::<u32>(1, Access::ReadWrite, 1)?;
        let kernel = queue.run("hold", &[&held], &(), &[])?;
        let mut seen = [0];
        context.scope(|scope| {
            // Its wait list lacks the kernel.
            let write = queue.start_write(scope, &held, 0, &[2], &[])?;
            queue.write(&free, 0, &[3], &[])?;
            queue.read(&free, 0, &mut seen, &[])?;
            context.queue(2)?.run("count", &[], &(), &[])?.wait()?;
            assert_eq!(
                (kernel.status(), write.status(), seen),
                (Status::Running, Status::Queued, [3])
            );
            signals.go.store(1, SeqCst);
            Ok(())
        })?;
        queue.read(&held, 0, &mut seen, &[])?;
        assert_eq!(seen, [2]);
        Ok(())
    });
}

#[test]
fn a_profile_has_the_time_on_the_device() {
    const PAUSE: Duration = Duration::from_millis(30);
    with_devices(|mpi, context, signals| {
        let queue = context.queue_with(1, Properties::IN_ORDER.with_profiling())?;
        let before = mpi.now();
        let held = queue.run("hold", &[], &(), &[])?;
        let next = queue.run("count", &[], &(), &[])?;
        std::thread::sleep(PAUSE);
        assert_eq!(held.profile(), None);
        queue.run("count", &[], &(), &[])?;
        signals.go.store(1, SeqCst);
        wait_until(|| signals.count.load(SeqCst) == 2);
        // The host hears of the end later than this.
        let after = mpi.now();

        queue.finish()?;
        let (held, next) = (held.profile().unwrap(), next.profile().unwrap());
        let times = [before, held.queued, held.submitted, held.started];
        assert!(times.is_sorted(), "{times:?}");
        let times = [
            held.submitted + PAUSE,
            held.ended,
            next.started,
            next.ended,
            after,
        ];
        assert!(times.is_sorted(), "{times:?}");

        let unprofiled = context.queue(1)?.run("count", &[], &(), &[])?;
        assert_eq!(unprofiled.wait().map(|()| unprofiled.profile())?, None);
        Ok(())
    });
}

#[test]
fn memory_returns_when_the_last_command_on_a_dropped_buffer_ends() {
    with_devices(|_, context, signals| {
        let whole = || context.buffer::<u32>(1, Access::ReadWrite, DEVICE_BYTES / 4);
        let queue = context.queue(1)?;
        queue.run("hold", &[], &(), &[])?;
        queue.run("take", &[&whole()?], "o", &[])?;
        assert_eq!(whole().unwrap_err().class(), ErrorClass::NoMem);
        signals.go.store(1, SeqCst);
        queue.finish()?;

        let mut seen = [1; DEVICE_BYTES / 4];
        queue.read(&whole()?, 0, &mut seen, &[])?;
        assert_eq!(seen, [0; _]);

        let line = || context.buffer::<u8>(1, Access::ReadWrite, 1);
        let mut lines: Vec<_> = std::iter::from_fn(|| line().ok()).collect();
        assert_eq!(lines.len(), DEVICE_BYTES / 64);
        lines.drain(10..12);
        assert!(context.buffer::<u8>(1, Access::ReadWrite, 129).is_err());
        context.buffer::<u8>(1, Access::ReadWrite, 128).map(drop)
    });
}

#[test]
fn a_scope_that_panics_gives_up_its_transfers() {
    with_devices(|_, context, _| {
        let (queue, go) = (context.queue(1)?, context.user_event()?);
        let buffer = context.buffer_from(1, Access::ReadWrite, &[1u8])?;
        let mut seen = [0];
        let panicked = catch_unwind(AssertUnwindSafe(|| {
            context.scope::<()>(|scope| {
                std::mem::forget(queue.start_read(scope, &buffer, 0, &mut seen, &[go.event()]));
                std::panic::resume_unwind(Box::new(()))
            })
        }));
        go.complete();
        let error = queue.finish().unwrap_err();
        assert!(panicked.is_err() && seen == [0]);
        assert_eq!(error.cause(), "a transfer was given up with its scope");
        Ok(())
    });
}

#[test]
fn a_context_runs_what_is_left_when_it_is_dropped_and_another_may_follow() {
    let rank = |mpi: &Mpi| {
        let (world, runs) = (mpi.world(), Cell::new(0));
        let count = |_: &mut Arguments<'_>| {
            runs.set(runs.get() + 1);
            Ok(())
        };
        for _ in 0..2 {
            if world.rank() == 1 {
                serve(&world, 0, &[Kernel::new("count", &count)])?;
                continue;
            }
            let context = Context::new(&world)?;
            let queue = context.queue(1)?;
            for _ in 0..100 {
                queue.run("count", &[], &(), &[])?;
                queue.marker(&[])?;
            }
        }
        Ok(runs.get())
    };
    assert_eq!(ht_mpi::run_threads(2, rank).unwrap(), [0, 200]);
}
