//! Four bytes go from rank 0 to rank 1 and back. The RP2040's emulator counts core 0's instructions.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ht_mpi::{Mpi, Result};

const WARM_UP: u32 = 8;
const COUNTED: u32 = 200;

/// The emulator counts while this is not 0, and divides by it.
#[unsafe(no_mangle)]
static HT_COUNTED: AtomicU32 = AtomicU32::new(0);

pub fn run(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let mut number = 0_u32;
    for trip in 0..WARM_UP + COUNTED {
        if world.rank() == 0 {
            if trip == WARM_UP {
                HT_COUNTED.store(COUNTED, Relaxed);
            }
            world.send(1, 0, &trip)?;
            world.receive(1, 0, &mut number)?;
            assert!(number == !trip, "the answer is wrong");
        } else {
            world.receive(0, 0, &mut number)?;
            world.send(0, 0, &!number)?;
        }
    }
    if world.rank() == 0 {
        HT_COUNTED.store(0, Relaxed);
    }
    Ok(())
}
