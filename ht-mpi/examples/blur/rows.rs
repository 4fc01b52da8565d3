//! The distributed blur, which needs no heap.

use ht_mpi::{Comm, Element, Error, ErrorClass, Min, Partition, Result};

/// The size of the table of row counts.
const MAX_WORKERS: usize = if cfg!(target_os = "none") { 32 } else { 4096 };
const UP: u32 = 0;
const DOWN: u32 = 1;

#[derive(Clone, Copy, Element)]
pub struct Pixel {
    red: u8,
    green: u8,
    blue: u8,
    alpha: u8,
}

impl Pixel {
    pub const CLEAR: Self = Self {
        red: 0,
        green: 0,
        blue: 0,
        alpha: 0,
    };

    /// A chequerboard with rings on it.
    pub fn sample(x: usize, y: usize) -> Self {
        let level = |on: bool| if on { 240 } else { 20 };
        Self::from([
            level((x / 16 + y / 16).is_multiple_of(2)),
            level((x * x + y * y) % 4000 < 2000),
            x as u8,
            255,
        ])
    }
}

impl From<[u8; 4]> for Pixel {
    fn from([red, green, blue, alpha]: [u8; 4]) -> Self {
        Self {
            red,
            green,
            blue,
            alpha,
        }
    }
}

impl From<Pixel> for [u8; 4] {
    fn from(pixel: Pixel) -> Self {
        [pixel.red, pixel.green, pixel.blue, pixel.alpha]
    }
}

/// What rank 0 has.
pub struct Picture<'a> {
    pub width: usize,
    pub sharp: &'a [Pixel],
    pub blurred: &'a mut [Pixel],
}

/// Blurs rank 0's picture, and returns its width and height.
///
/// `scratch` is asked for the pixels that this rank's share needs. If any rank has fewer, the
/// picture goes through in bands that overlap by two rows.
pub fn blur<S: AsMut<[Pixel]>>(
    world: &Comm<'_>,
    picture: Option<Picture<'_>>,
    scratch: impl FnOnce(usize) -> S,
) -> Result<(usize, usize)> {
    let Picture {
        width,
        sharp,
        blurred,
    } = picture.unwrap_or(Picture {
        width: 1,
        sharp: &[],
        blurred: &mut [],
    });
    let mut shape = [width as u32, (sharp.len() / width) as u32];
    world.broadcast(0, &mut shape)?;
    let [width, height] = shape.map(|side| side as usize);

    let mut scratch = scratch((2 * height.div_ceil(world.size()).max(3) + 2) * width);
    let scratch = scratch.as_mut();
    let rows =
        world.all_reduce_one(((scratch.len() / width).saturating_sub(2) / 2) as u32, Min)? as usize;
    let band = rows * world.size();
    if band < 3 || world.size() > MAX_WORKERS {
        return Err(Error::argument(
            ErrorClass::NoMem,
            "too wide for the smallest rank: width",
            width,
        ));
    }

    let mut top = 0;
    loop {
        let bottom = height.min(top + band);
        let pixels = if world.rank() == 0 {
            top * width..bottom * width
        } else {
            0..0
        };
        // The band's first row lacks the row above, so what the last band made of it stays.
        let kept = if top > 0 && world.rank() == 0 {
            width
        } else {
            0
        };
        blur_band(
            world,
            width,
            bottom - top,
            &sharp[pixels.clone()],
            &mut blurred[pixels][kept..],
            top > 0,
            scratch,
        )?;
        if bottom == height {
            return Ok((width, height));
        }
        top = bottom - 2;
    }
}

fn blur_band(
    world: &Comm<'_>,
    width: usize,
    height: usize,
    sharp: &[Pixel],
    blurred: &mut [Pixel],
    skip_first: bool,
    scratch: &mut [Pixel],
) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let counts: &mut [usize] = &mut [0; MAX_WORKERS][..size];
    for (rank, count) in counts.iter_mut().enumerate() {
        *count = (height / size + usize::from(rank < height % size)) * width;
    }
    let mine = counts[rank];
    let (padded, result) = scratch.split_at_mut(mine + 2 * width);
    let (above, rest) = padded.split_at_mut(width);
    let (rows, below) = rest.split_at_mut(mine);
    world.scatter(0, &Partition::Counts(counts).of(sharp), rows)?;

    if mine > 0 {
        let (first, last) = (&rows[..width], &rows[mine - width..]);
        // At the picture's edge there is no neighbour, and the row stands in for itself.
        above.copy_from_slice(first);
        below.copy_from_slice(last);
        let (up, down) = (
            rank.checked_sub(1),
            (rank + 1 < size.min(height)).then_some(rank + 1),
        );
        world.send_receive((up, UP, first), (down, UP, below))?;
        world.send_receive((down, DOWN, last), (up, DOWN, above))?;
    }
    for (index, pixel) in result[..mine].iter_mut().enumerate() {
        *pixel = weighted_mean(padded, width, index % width, index / width + 1);
    }

    counts[0] -= if skip_first { width } else { 0 };
    world.gather(
        0,
        &result[mine - counts[rank]..mine],
        &mut Partition::Counts(counts).of_mut(blurred),
    )
}

/// The 3 by 3 binomial filter.
fn weighted_mean(pixels: &[Pixel], width: usize, x: usize, y: usize) -> Pixel {
    let mut sums = [8u16; 4];
    for (row, row_weight) in [(y - 1, 1), (y, 2), (y + 1, 1)] {
        for (column, weight) in [
            (x.saturating_sub(1), 1),
            (x, 2),
            ((x + 1).min(width - 1), 1),
        ] {
            let channels: [u8; 4] = pixels[row * width + column].into();
            sums.iter_mut()
                .zip(channels)
                .for_each(|(sum, channel)| *sum += row_weight * weight * u16::from(channel));
        }
    }
    sums.map(|sum| (sum / 16) as u8).into()
}
