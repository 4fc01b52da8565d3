//! The fuzz targets: `cargo xtask fuzz`.
//!
//! Each starts from what honest ranks produce and damages that, so that inputs get past the first
//! check. Each is a function of bytes, which panics on a finding.

mod bench;
mod damage;
pub mod datatypes;
pub mod fragments;
pub mod handshake;
pub mod header;
pub mod links;

/// Makes a program of a target: libFuzzer's, or else one that replays the files that it is given.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $crate::$name::run(bytes));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            (std::env::args_os().skip(1))
                .try_for_each(|path| std::fs::read(path).map(|bytes| $crate::$name::run(&bytes)))
        }
    };
}

/// The values that the rest of the input spells, one after another.
fn each<'a, T: arbitrary::Arbitrary<'a>>(
    mut input: arbitrary::Unstructured<'a>,
) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || (!input.is_empty()).then(|| input.arbitrary().ok())?)
}
