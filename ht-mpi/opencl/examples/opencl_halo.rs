//! A stencil kernel on an OpenCL device, with a halo exchange that only events order.
//!
//! ```sh
//! cargo xtask run -n 2 opencl_halo           # on the path that the device suggests
//! cargo xtask run -n 2 opencl_halo staged    # through stages, as for a device with its own memory
//! ```
//!
//! Each rank has a band of a grid whose edges wrap around. All steps are enqueued at once, and the
//! program waits only for the result.

use ht_mpi::{Comm, Error, ErrorClass, Sum};
use ht_mpi_opencl::opencl3::command_queue::CommandQueue;
use ht_mpi_opencl::opencl3::context::Context;
use ht_mpi_opencl::opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use ht_mpi_opencl::opencl3::event::Event;
use ht_mpi_opencl::opencl3::kernel::{ExecuteKernel, Kernel};
use ht_mpi_opencl::opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE};
use ht_mpi_opencl::opencl3::program::Program;
use ht_mpi_opencl::opencl3::types::CL_BLOCKING;
use ht_mpi_opencl::{Bridge, Result, Scope};

const WIDTH: usize = 256;
/// A rank's own rows. Its buffers have a halo row above them and one below.
const ROWS: usize = 64;
const STEPS: usize = 50;
const UP: u32 = 0;
const DOWN: u32 = 1;

/// Integers, so that every device gives exactly the serial result.
const SOURCE: &str = "
kernel void relax(global const uint *old, global uint *new) {
    size_t width = get_global_size(0), x = get_global_id(0), row = (get_global_id(1) + 1) * width;
    new[row + x] = (old[row - width + x] + old[row + width + x] + old[row + (x + 1) % width]
        + old[row + (x + width - 1) % width] + 4 * old[row + x]) / 8;
}";

fn first_value(cell: usize) -> u32 {
    (cell as u32).wrapping_mul(0x9e37_79b1) >> 4
}

fn serial(height: usize) -> Vec<u32> {
    let start: Vec<u32> = (0..height * WIDTH).map(first_value).collect();
    (0..STEPS).fold(start, |old, _| {
        let at = |x: usize, y: usize| old[y % height * WIDTH + x % WIDTH];
        let relax =
            |(x, y)| (at(x, y - 1) + at(x, y + 1) + at(x - 1, y) + at(x + 1, y) + 4 * at(x, y)) / 8;
        let place = |cell| (WIDTH + cell % WIDTH, height + cell / WIDTH);
        (0..old.len()).map(place).map(relax).collect()
    })
}

/// Sends the first and last rows of `band` to the neighbours' halos.
///
/// # Safety
/// No command uses `band` between the end of `after` and that of the events.
unsafe fn exchange<'env>(
    world: &Comm<'_>,
    scope: &Scope<'env>,
    band: &'env Buffer<u32>,
    after: &[&Event],
) -> Result<[Event; 4]> {
    let above = (world.rank() + world.size() - 1) % world.size();
    let below = (world.rank() + 1) % world.size();
    let row = |number: usize| number * WIDTH..(number + 1) * WIDTH;
    // SAFETY: only these commands use `band` meanwhile, each a row of its own.
    unsafe {
        Ok([
            scope.receive(below, UP, band, row(ROWS + 1), after)?,
            scope.receive(above, DOWN, band, row(0), after)?,
            scope.send(above, UP, band, row(1), after)?,
            scope.send(below, DOWN, band, row(ROWS), after)?,
        ])
    }
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let mpi = ht_mpi::init()?;
    let world = mpi.world();
    let devices = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
    let device = (devices.iter().cycle().nth(world.rank()))
        .ok_or("no OpenCL device; for one on the processor, install pocl-opencl-icd")?;
    let device = Device::new(*device);
    let context = Context::from_device(&device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, SOURCE, "")?;
    let relax = Kernel::create(&program, "relax")?;
    let bridge = match std::env::args().nth(1).as_deref() {
        None => Bridge::new(&world, &context, &device)?,
        Some("staged") => Bridge::new(&world, &context, &device)?.with_staging(true),
        Some(_) => return Err("give `staged`, or nothing".into()),
    };

    let mine = world.rank() * ROWS * WIDTH..(world.rank() + 1) * ROWS * WIDTH;
    let mut cells = vec![0; WIDTH];
    cells.extend(mine.clone().map(first_value).chain([0; WIDTH]));
    let mut band = || {
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        // SAFETY: it copies as many cells as there are.
        unsafe { Buffer::create(&context, flags, cells.len(), cells.as_mut_ptr().cast()) }
    };
    let bands = [band()?, band()?];

    // SAFETY: each kernel waits for the exchange before it, and each exchange for its kernel.
    bridge.scope(|scope| unsafe {
        let mut exchanged = exchange(&world, scope, &bands[0], &[])?;
        for step in 0..STEPS {
            let (old, new) = (&bands[step % 2], &bands[1 - step % 2]);
            let relaxed = ExecuteKernel::new(&relax)
                .set_arg(old)
                .set_arg(new)
                .set_global_work_sizes(&[WIDTH, ROWS])
                .set_event_wait_list(&exchanged.each_ref().map(Event::get))
                .enqueue_nd_range(&queue)?;
            exchanged = exchange(&world, scope, new, &[&relaxed])?;
        }
        Ok(())
    })?;
    // SAFETY: the last exchange is over, and the read blocks.
    unsafe { queue.enqueue_read_buffer(&bands[STEPS % 2], CL_BLOCKING, 0, &mut cells, &[]) }?;

    let expected = &serial(world.size() * ROWS)[mine];
    let wrong = cells[WIDTH..].iter().zip(expected).filter(|(a, b)| a != b);
    let wrong = world.all_reduce_one(wrong.count() as u64, Sum)?;
    if wrong != 0 {
        let reason = "cells that differ from the serial result";
        return Err(Error::argument(ErrorClass::Other, reason, wrong).into());
    }
    if world.rank() == 0 {
        let path = if bridge.is_staged() {
            "staged"
        } else {
            "mapped"
        };
        let (ranks, name) = (world.size(), device.name()?);
        println!("{STEPS} steps on {ranks} ranks match the serial result ({name}, {path})");
    }
    Ok(())
}
