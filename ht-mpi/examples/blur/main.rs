//! Blurs a picture: rank 0 scatters its rows, neighbours exchange halos, and rank 0 gathers.
//!
//! ```sh
//! cargo xtask run -n 4 blur IN.png OUT.png
//! cargo xtask run -n 4 blur                 # makes sample.png, and blurs it into blurred.png
//! ```
//!
//! The other ranks may be bare-metal nodes. If rank 0 is one, it blurs a small made-up picture.

#[cfg(not(target_os = "none"))]
mod files;
mod rows;

use ht_mpi::{Mpi, Result};
use rows::{Picture, Pixel};

/// What a board runs.
#[cfg_attr(not(target_os = "none"), allow(dead_code))]
pub fn run(mpi: &Mpi) -> Result<()> {
    const SIDE: usize = 12;
    let world = mpi.world();
    let sharp: [Pixel; SIDE * SIDE] =
        core::array::from_fn(|index| Pixel::sample(8 * (index % SIDE), 8 * (index / SIDE)));
    let mut blurred = [Pixel::CLEAR; SIDE * SIDE];
    let picture = (world.rank() == 0).then_some(Picture {
        width: SIDE,
        sharp: &sharp,
        blurred: &mut blurred,
    });
    let (width, height) = rows::blur(&world, picture, |_| [Pixel::CLEAR; 3072])?;
    println!(
        "rank {} helped to blur {} by {} pixels",
        world.rank(),
        width,
        height
    );
    Ok(())
}

#[cfg(not(target_os = "none"))]
fn main() -> std::process::ExitCode {
    match ht_mpi::init()
        .map_err(Into::into)
        .and_then(|mpi| files::blur(&mpi))
    {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("blur: {error}");
            std::process::ExitCode::FAILURE
        }
    }
}
