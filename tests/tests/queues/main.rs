//! Command queues over ranks.

mod commands;
mod errors;
mod model;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use ht_mpi::queue::{Arguments, Context, Kernel, serve};
use ht_mpi::{Error, ErrorClass, Mpi, Result, run_threads};
use ht_tests::Job;

const DEVICE_BYTES: usize = 4096;
const PATIENCE: Duration = Duration::from_secs(120);

/// How a test's host and kernels tell each other things, outside MPI.
#[derive(Default)]
struct Signals {
    /// The kernel `hold` returns once this is not 0.
    go: AtomicU32,
    /// The kernel `count` adds 1.
    count: AtomicU32,
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Takes buffer `n` in the way that letter `n` of its value names.
fn take(arguments: &mut Arguments<'_>) -> Result<()> {
    for (index, way) in arguments.value::<&str>()?.chars().enumerate() {
        match way {
            'i' => _ = arguments.input::<u32>(index)?,
            'o' => arguments.output::<u32>(index)?.fill(7),
            _ => (arguments.update::<u32>(index)?.iter_mut()).for_each(|word| *word += 1),
        }
    }
    Ok(())
}

/// Runs `host` on rank 0, with ranks 1 and 2 as its devices.
fn with_devices(host: fn(&Mpi, &Context<'_>, &Signals) -> Result<()>) {
    let signals = Arc::new(Signals::default());
    let rank = move |mpi: &Mpi| {
        let world = mpi.world();
        mpi.set_timeout(Some(PATIENCE));
        if world.rank() == 0 {
            let context = Context::new(&world)?;
            return host(mpi, &context, &signals).and_then(|()| context.close());
        }
        let hold = |_: &mut Arguments<'_>| {
            wait_until(|| signals.go.load(SeqCst) != 0);
            Ok(())
        };
        let count = |_: &mut Arguments<'_>| {
            signals.count.fetch_add(1, SeqCst);
            Ok(())
        };
        let kernels = [
            Kernel::new("take", &take),
            Kernel::new("hold", &hold),
            Kernel::new("count", &count),
            Kernel::new("fail", &|_| {
                Err(Error::argument(ErrorClass::Io, "the sensor is off", 5))
            }),
        ];
        serve(&world, DEVICE_BYTES, &kernels)
    };
    run_threads(3, rank).unwrap();
}

fn check_graphs(graphs: u64) {
    for ranks in 2..=4 {
        let first = (ranks as u64 - 2) * graphs;
        let rank = move |mpi: &Mpi| {
            mpi.set_timeout(Some(PATIENCE));
            model::check(&mpi.world(), first..first + graphs)
        };
        run_threads(ranks, rank).unwrap();
    }
}

#[test]
fn random_graphs_match_a_serial_model() {
    check_graphs(60);
}

#[test]
#[ignore = "long"]
fn many_random_graphs_match_a_serial_model() {
    check_graphs(2000);
}

#[test]
fn the_example_checks_its_picture() {
    for (ranks, phrase) in [(2, "1 devices blurred"), (3, "2 devices blurred")] {
        let outcome = Job::example("offload").ranks(ranks).succeeds();
        assert!(outcome.stdout.contains(phrase), "{outcome}");
    }
    (Job::example("offload").ranks(1)).fails_with(&["offload needs 2 ranks or more"]);
}
