//! Mistakes that the safe API cannot prevent, for two ranks under `htrun --check`. The first
//! argument names one; with a second, the program is its correct twin.

use ht_mpi::{LockKind, Max, Result, Sum};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let mpi = ht_mpi::init()?;
    let world = mpi.world();
    let (rank, errs) = (world.rank(), arguments.len() == 1);
    match &*arguments[0] {
        "types" if rank == 0 => world.send(1, 5, &[1.5f32; 2]),
        "types" if errs => world.receive(0, 5, &mut [0u32; 2]).map(drop),
        "types" => world.receive(0, 5, &mut [0f32; 3]).map(drop),
        "operation" if errs && rank == 1 => world.all_reduce_one(1i64, Max).map(drop),
        "operation" => world.all_reduce_one(1i64, Sum).map(drop),
        "conflict" => {
            let (window, mut seen) = (world.allocate_window::<i32>(2)?, [0; 2]);
            if rank == 0 {
                return Ok(());
            }
            window.lock(0, LockKind::Exclusive, |target| {
                target.read(&mut [0], 0)?;
                target.put(&[1], 0)?;
                target.fetch_and_op(1, 1, Sum)?;
                target.flush()?;
                target.get(&mut seen, 0)?;
                if !errs {
                    target.flush()?;
                }
                target.put(&[2], 1)
            })
        }
        other => panic!("no case {other}"),
    }
}
