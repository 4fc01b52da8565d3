//! Rank 0 has the other ranks blur a picture, as devices, and checks the result.
//!
//! ```sh
//! cargo xtask run -n 3 offload
//! ```
//!
//! The picture goes through in bands, on four lanes. While the kernel of one band runs, the host
//! writes and reads those of the others. Any rank may be a bare-metal node.

use ht_mpi::queue::{self, Access, Arguments, Buffer, Context, Event, Kernel, Properties, Queue};
use ht_mpi::{Error, ErrorClass, Mpi, Result};

const WIDTH: usize = 160;
const HEIGHT: usize = 125;
/// The rows of a band. Its kernel also needs the one above and the one below.
const BAND: usize = 8;
const LANES: usize = 4;
/// Enough for one device to have all the lanes.
const DEVICE_BYTES: usize = LANES * 2 * ((BAND + 2) * WIDTH).next_multiple_of(64);

type Row = [u8; WIDTH];

/// The 3 by 3 binomial filter on row `y`. At an edge a pixel stands in for its missing neighbour.
fn blur_row(rows: &[Row], y: usize) -> Row {
    let near = |at: usize, len: usize| [at.saturating_sub(1), at, at, (at + 1).min(len - 1)];
    core::array::from_fn(|x| {
        let sum_of = |y: usize| near(x, WIDTH).map(|x| u32::from(rows[y][x])).iter().sum();
        let sums: [u32; 4] = near(y, rows.len()).map(sum_of);
        ((sums.iter().sum::<u32>() + 8) / 16) as u8
    })
}

/// The kernel. Its value says how many rows the input has, and which of them to blur.
fn blur(arguments: &mut Arguments<'_>) -> Result<()> {
    let (rows, first, end): (usize, usize, usize) = arguments.value()?;
    let sharp = &arguments.input::<Row>(0)?[..rows];
    for (row, y) in arguments.output::<Row>(1)?.iter_mut().zip(first..end) {
        *row = blur_row(sharp, y);
    }
    Ok(())
}

struct Lane<'c> {
    queue: Queue<'c>,
    input: Buffer<'c, Row>,
    output: Buffer<'c, Row>,
    /// What last used each buffer.
    input_free: Event<'c>,
    output_free: Event<'c>,
}

impl<'c> Lane<'c> {
    fn new(context: &'c Context<'_>, number: usize) -> Result<Self> {
        let device = (context.devices().cycle().nth(number))
            .ok_or(Error::new(ErrorClass::Arg, "offload needs 2 ranks or more"))?;
        let queue = context.queue_with(device, Properties::OUT_OF_ORDER)?;
        Ok(Self {
            input: context.buffer(device, Access::ReadOnly, BAND + 2)?,
            output: context.buffer(device, Access::WriteOnly, BAND)?,
            input_free: queue.marker(&[])?,
            output_free: queue.marker(&[])?,
            queue,
        })
    }
}

fn blur_on_devices(context: &Context<'_>, sharp: &[Row], blurred: &mut [Row]) -> Result<()> {
    let lane = |number| Lane::new(context, number);
    let mut lanes: [Lane<'_>; LANES] = [lane(0)?, lane(1)?, lane(2)?, lane(3)?];
    context.scope(|scope| {
        for (number, band) in blurred.chunks_mut(BAND).enumerate() {
            let lane = &mut lanes[number % LANES];
            let (first, end) = (number * BAND, number * BAND + band.len());
            let top = first.saturating_sub(1);
            let rows = &sharp[top..sharp.len().min(end + 1)];

            let queue = &lane.queue;
            let written = queue.start_write(scope, &lane.input, 0, rows, &[&lane.input_free])?;
            lane.input_free = queue.run(
                "blur",
                &[&lane.input, &lane.output],
                &(rows.len(), first - top, end - top),
                &[&written, &lane.output_free],
            )?;
            lane.output_free =
                queue.start_read(scope, &lane.output, 0, band, &[&lane.input_free])?;
        }
        Ok(())
    })
}

// Apart, so that the devices' stacks need no room for the pictures.
#[inline(never)]
fn host(mpi: &Mpi) -> Result<()> {
    let ring = |x: usize, y: usize| if (x * x + y * y) % 900 < 450 { 240 } else { 20 };
    let sharp: [Row; HEIGHT] = core::array::from_fn(|y| core::array::from_fn(|x| ring(x, y)));
    let mut blurred = [[0; WIDTH]; HEIGHT];

    let context = Context::new(&mpi.world())?;
    blur_on_devices(&context, &sharp, &mut blurred)?;
    let devices = context.devices().count().min(LANES);
    context.close()?;

    if let Some(y) = (0..HEIGHT).find(|&y| blurred[y] != blur_row(&sharp, y)) {
        let reason = "the picture differs from the serial result: row";
        return Err(Error::argument(ErrorClass::Other, reason, y));
    }
    println!(
        "{} devices blurred {} by {} pixels as one rank does",
        devices, WIDTH, HEIGHT
    );
    Ok(())
}

/// What each rank runs.
pub fn run(mpi: &Mpi) -> Result<()> {
    match mpi.world().rank() {
        0 => host(mpi),
        _ => queue::serve(&mpi.world(), DEVICE_BYTES, &[Kernel::new("blur", &blur)]),
    }
}

#[cfg(not(target_os = "none"))]
fn main() -> Result<()> {
    run(&ht_mpi::init()?)
}
