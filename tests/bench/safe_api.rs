//! Kernels in the safe Rust API, with the C benchmark's command line.

use std::ffi::{CString, c_int};
use std::fs::File;
use std::io::Read;
use std::time::Instant;

use ht_mpi::queue::{Access, Arguments, Context, Kernel, serve};
use ht_mpi::{Comm, LockKind, Max, Result, Sum, wait_all};

const SAMPLES: usize = 15;
const WINDOW: usize = 64;
const MIB: usize = 1 << 20;

fn main() -> Result<()> {
    let mpi = ht_mpi::init()?;
    let world = mpi.world();
    let mut args = std::env::args().skip(1);
    let milliseconds: f64 = args
        .next()
        .and_then(|text| text.parse().ok())
        .expect("MILLISECONDS");
    let bench = Bench {
        world: &world,
        peer: 1 - world.rank(),
        budget: milliseconds / 1000.0,
    };
    // Times rank 0 alone, while rank 1 is its target or its device.
    let solo = Bench {
        world: &mpi.self_comm()?,
        ..bench
    };
    let line_cost = load_line_cost();
    let turns = std::env::var_os("BENCH_TURN_FILE").map(|name| File::open(name).expect("a pipe"));
    let await_turn =
        || (turns.iter()).for_each(|mut pipe| pipe.read_exact(&mut [0]).expect("a turn"));
    world.barrier()?;
    if world.rank() == 0 {
        println!("ready");
    }
    for row in args {
        await_turn();
        world.barrier()?;
        let before = line_cost(world.rank() as c_int);
        let figure = match row.as_str() {
            "latency_8B" => bench.latency()?,
            "rate_8B" => bench.rate()?,
            "allreduce_8B" => bench.all_reduce()?,
            "round_trip_8B" => 2.0 * bench.latency()?,
            "put_1M" => solo.put(&world)?,
            "queue_write_1M" => solo.queue_write(&world)?,
            "queue_empty_kernel" => solo.empty_kernel(&world)?,
            _ => panic!("there is no kernel {row}"),
        };
        world.barrier()?;
        let after = line_cost(world.rank() as c_int);
        if world.rank() == 0 {
            println!("{row} {figure} {before} {after}");
        }
    }
    await_turn();
    Ok(())
}

/// The function of `line_cost.h`, from the library that xtask builds beside this program.
fn load_line_cost() -> extern "C" fn(c_int) -> f64 {
    let path = std::env::current_exe()
        .expect("a path")
        .with_extension("so");
    let name = CString::new(path.as_os_str().as_encoded_bytes()).expect("a path");
    // SAFETY: the library has no constructors, stays loaded, and defines this signature.
    unsafe {
        let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW);
        let function = libc::dlsym(library, c"line_cost".as_ptr());
        assert!(!function.is_null(), "cannot load {}", path.display());
        std::mem::transmute(function)
    }
}

struct Bench<'a> {
    world: &'a Comm<'a>,
    peer: usize,
    budget: f64,
}

impl Bench<'_> {
    /// The median time of one of the iterations that `run` makes, in microseconds.
    fn time(&self, mut run: impl FnMut(u32) -> Result<()>) -> Result<f64> {
        let mut sample = |count| {
            self.world.barrier()?;
            let start = Instant::now();
            run(count)?;
            self.world
                .all_reduce_one(start.elapsed().as_secs_f64(), Max)
        };
        sample(1)?;
        let mut times = Vec::new();
        let mut count = 1;
        while times.len() < SAMPLES {
            let elapsed = sample(count)?;
            if elapsed < self.budget / SAMPLES as f64 / 1.5 {
                count *= 2;
            } else {
                times.push(elapsed / f64::from(count));
            }
        }
        times.sort_by(f64::total_cmp);
        Ok(times[SAMPLES / 2] * 1e6)
    }

    fn latency(&self) -> Result<f64> {
        let Self { world, peer, .. } = *self;
        let (outgoing, mut incoming) = ([world.rank() as u8 + 1; 8], [0u8; 8]);
        let round_trip = self.time(|count| {
            for _ in 0..count {
                if peer == 1 {
                    world.send(peer, 0, &outgoing[..])?;
                }
                world.receive(peer, 0, &mut incoming[..])?;
                if peer == 0 {
                    world.send(peer, 0, &outgoing[..])?;
                }
            }
            Ok(())
        })?;
        assert_eq!(incoming, [peer as u8 + 1; 8]);
        Ok(round_trip / 2.0)
    }

    fn rate(&self) -> Result<f64> {
        let Self { world, peer, .. } = *self;
        let values_of =
            |rank| -> [u64; WINDOW] { std::array::from_fn(|at| (2 * at + rank) as u64) };
        let (outgoing, mut incoming) = (values_of(world.rank()), [0u64; WINDOW]);
        let time = self.time(|count| {
            for turn in 0..2 * count {
                if (turn < count) == (peer == 1) {
                    world.scope(|scope| {
                        let mut requests = Vec::with_capacity(WINDOW);
                        for value in &outgoing {
                            requests.push(scope.start_send(peer, 0, value)?);
                        }
                        wait_all(&mut requests)
                    })?;
                    world.receive(peer, 1, &mut [0u8; 0])?;
                } else {
                    world.scope(|scope| {
                        let mut requests = Vec::with_capacity(WINDOW);
                        for value in &mut incoming {
                            requests.push(scope.start_receive(peer, 0, value)?);
                        }
                        wait_all(&mut requests)
                    })?;
                    world.send(peer, 1, &[0u8; 0])?;
                }
            }
            Ok(())
        })?;
        assert_eq!(incoming, values_of(peer));
        Ok(time / (2 * WINDOW) as f64)
    }

    fn all_reduce(&self) -> Result<f64> {
        let (term, mut sum) = (self.world.rank() as f64 + 1.0, 0.0);
        let time = self.time(|count| {
            (0..count).try_for_each(|_| self.world.all_reduce(&term, &mut sum, Sum))
        })?;
        assert_eq!(sum, 3.0);
        Ok(time)
    }

    fn put(&self, pair: &Comm<'_>) -> Result<f64> {
        let (window, data) = (pair.allocate_window::<u8>(MIB)?, mebibyte());
        let mut time = 0.0;
        if pair.rank() == 0 {
            time = window.lock(1, LockKind::Exclusive, |target| {
                self.time(|count| {
                    (0..count).try_for_each(|_| target.put(&data, 0).and_then(|()| target.flush()))
                })
            })?;
        }
        pair.barrier()?;
        assert!(window.local(|mine| pair.rank() == 0 || *mine == *data)?);
        Ok(time)
    }

    fn queue_write(&self, pair: &Comm<'_>) -> Result<f64> {
        if pair.rank() == 1 {
            return serve(pair, MIB, &[]).map(|()| 0.0);
        }
        let (context, data) = (Context::new(pair)?, mebibyte());
        let (queue, buffer) = (
            context.queue(1)?,
            context.buffer(1, Access::ReadWrite, MIB)?,
        );
        let time = self.time(|count| {
            (0..count).try_for_each(|_| queue.write(&buffer, 0, &data, &[]).map(drop))
        })?;
        let mut seen = vec![0; MIB];
        queue.read(&buffer, 0, &mut seen, &[])?;
        assert!(seen == data);
        Ok(time)
    }

    fn empty_kernel(&self, pair: &Comm<'_>) -> Result<f64> {
        let runs = std::cell::Cell::new(0u64);
        let mut time = 0.0;
        if pair.rank() == 1 {
            let empty = |_: &mut Arguments<'_>| {
                runs.update(|runs| runs + 1);
                Ok(())
            };
            serve(pair, 0, &[Kernel::new("empty", &empty)])?;
        } else {
            let context = Context::new(pair)?;
            let queue = context.queue(1)?;
            time = self.time(|count| {
                runs.update(|runs| runs + u64::from(count));
                (0..count).try_for_each(|_| queue.run("empty", &[], &(), &[])?.wait())
            })?;
        }
        assert_eq!(pair.all_reduce_one(runs.get(), Sum)?, 2 * runs.get());
        Ok(time)
    }
}

fn mebibyte() -> Vec<u8> {
    (0..MIB).map(|at| (at % 251 + 1) as u8).collect()
}
