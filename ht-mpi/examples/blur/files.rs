//! The Linux side: arguments and PNG files.

use std::error::Error;
use std::path::PathBuf;

use ht_mpi::Mpi;
use image::RgbaImage;

use super::rows::{self, Picture, Pixel};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub fn blur(mpi: &Mpi) -> Result<()> {
    let world = mpi.world();
    let scratch = |pixels: usize| vec![Pixel::CLEAR; pixels];
    if world.rank() != 0 {
        rows::blur(&world, None, scratch)?;
        return Ok(());
    }
    let (input, output) = paths().unwrap_or_else(|error| stop(mpi, &*error));
    let image = image::open(&input)
        .unwrap_or_else(|error| stop(mpi, &format!("{}: {error}", input.display())));
    let mut image = image.into_rgba8();
    let sharp: Vec<Pixel> = image.pixels().map(|pixel| Pixel::from(pixel.0)).collect();
    let mut blurred = sharp.clone();
    let picture = Picture {
        width: image.width() as usize,
        sharp: &sharp,
        blurred: &mut blurred,
    };
    let (width, height) = rows::blur(&world, Some(picture), scratch)?;

    image
        .pixels_mut()
        .zip(blurred)
        .for_each(|(pixel, blurred)| pixel.0 = blurred.into());
    image
        .save(&output)
        .map_err(|error| format!("{}: {error}", output.display()))?;
    println!(
        "blurred {} ({width} by {height}) into {} on {} ranks",
        input.display(),
        output.display(),
        world.size()
    );
    Ok(())
}

/// The other ranks wait for a picture, so they have to be ended too.
fn stop(mpi: &Mpi, error: &(impl std::fmt::Display + ?Sized)) -> ! {
    eprintln!("blur: {error}");
    mpi.abort(1)
}

fn paths() -> Result<(PathBuf, PathBuf)> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    match &arguments[..] {
        [] => {
            let sample = RgbaImage::from_fn(320, 200, |x, y| {
                image::Rgba(Pixel::sample(x as usize, y as usize).into())
            });
            sample
                .save("sample.png")
                .map_err(|error| format!("sample.png: {error}"))?;
            Ok(("sample.png".into(), "blurred.png".into()))
        }
        [input, output] => Ok((input.clone(), output.clone())),
        _ => Err("give IN.png and OUT.png, or nothing for a sample".into()),
    }
}
