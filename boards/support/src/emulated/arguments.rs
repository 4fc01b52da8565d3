//! The command line that `cargo xtask flash --run` gives a board.
//!
//! | Word | Meaning |
//! |---|---|
//! | `cores=N` | How many cores take part |
//! | `bytes=N` | The size of the region |
//! | `direct=0` | Large messages go through the region too |
//! | `start_seconds=N` | How long start-up waits |
//! | `ranks=N first=N offset=N` | The chip is one node of a larger job |

use core::ptr::NonNull;

use ht_core::Region;
use semihosting::experimental::env::args;

use crate::{Job, RegionMemory};

const LONGEST_LINE: usize = 1024;

/// Whether `test` holds for some word of the command line.
pub fn any_word(mut test: impl FnMut(&str) -> bool) -> bool {
    let Ok(words) = args::<LONGEST_LINE>() else {
        defmt::panic!("the command line is longer than {} bytes", LONGEST_LINE);
    };
    (&words).flatten().any(&mut test)
}

fn number(name: &str) -> Option<usize> {
    let mut value = None;
    any_word(|word| {
        if let Some(text) = word
            .strip_prefix(name)
            .and_then(|rest| rest.strip_prefix('='))
        {
            value = text.parse().ok();
            defmt::assert!(value.is_some(), "`{=str}` does not end in a number", word);
        }
        false
    });
    value
}

/// How many cores take part.
pub fn cores() -> usize {
    number("cores").unwrap_or(1)
}

/// The job that the command line describes. Its region is `own`, unless the chip is a node of a
/// larger job.
///
/// # Safety
///
/// `window` is `None`, or the address of the memory that the emulator shares with that job.
pub unsafe fn job<const SIZE: usize>(
    own: &'static RegionMemory<SIZE>,
    window: Option<usize>,
) -> Job {
    let bytes = number("bytes").unwrap_or(SIZE);
    let mut job = Job::on_chip(cores(), own.region(bytes));
    job.direct = number("direct") != Some(0);
    if let Some(seconds) = number("start_seconds") {
        job.start_timeout = seconds as u32;
    }
    if let Some(ranks) = number("ranks") {
        let base = window.and_then(|window| NonNull::new((window + number("offset")?) as *mut u8));
        let Some(base) = base else {
            defmt::panic!("the emulator shares no memory with the job");
        };
        job.ranks = ranks;
        job.first = number("first").unwrap_or(0);
        // SAFETY: the launcher has checked that the range is aligned and inside the window.
        job.region = unsafe { Region::new(base, bytes) };
    }
    job
}
