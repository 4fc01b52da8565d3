//! The blur example, against a blur written here.

use ht_tests::Job;
use image::{Rgba, RgbaImage};

fn serial_blur(image: &RgbaImage) -> RgbaImage {
    RgbaImage::from_fn(image.width(), image.height(), |x, y| {
        Rgba(std::array::from_fn(|channel| {
            let mut sum = 8;
            for (dx, dy) in (-1..=1i32).flat_map(|dx| (-1..=1i32).map(move |dy| (dx, dy))) {
                let x = x.saturating_add_signed(dx).min(image.width() - 1);
                let y = y.saturating_add_signed(dy).min(image.height() - 1);
                sum += i32::from(image[(x, y)][channel]) * (2 - dx.abs()) * (2 - dy.abs());
            }
            (sum / 16) as u8
        }))
    })
}

#[test]
fn every_rank_count_gives_the_same_bytes() {
    let directory = tempfile::tempdir().unwrap();
    let (input, output) = (
        directory.path().join("in.png"),
        directory.path().join("out.png"),
    );
    for (width, height) in [(97, 53), (1, 5), (9, 1)] {
        let image = RgbaImage::from_fn(width, height, |x, y| {
            Rgba(
                (x * 7919 + y * y * 104_729)
                    .wrapping_mul(2_654_435_761)
                    .to_le_bytes(),
            )
        });
        image.save(&input).unwrap();
        let files = [1, 2, 3, 7].map(|ranks| {
            Job::example("blur")
                .ranks(ranks)
                .arg(&input)
                .arg(&output)
                .succeeds();
            assert!(
                image::open(&output).unwrap().into_rgba8() == serial_blur(&image),
                "{width} by {height} on {ranks}"
            );
            std::fs::read(&output).unwrap()
        });
        assert!(files.iter().all(|file| *file == files[0]));
    }
}

#[test]
fn a_missing_picture_is_named() {
    Job::example("blur")
        .ranks(3)
        .arg("absent.png")
        .arg("out.png")
        .fails_with(&["absent.png", "No such file"]);
}
