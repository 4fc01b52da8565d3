//! The measurement of `line_cost.h`, for the Rust kernels.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

const SAMPLES: usize = 5;
const TRIPS: u32 = 100;
const SPINS: u32 = 4096;

/// Microseconds one way, or 0 without the file. Both sides, 0 and 1, call it.
pub fn line_cost(side: usize) -> f64 {
    let Some(count) = shared_count() else {
        return 0.0;
    };
    let sample = |_| {
        let start = Instant::now();
        for _ in 0..TRIPS {
            let mut looks = (1..).map(|spins: u32| {
                if spins.is_multiple_of(SPINS) {
                    std::thread::yield_now();
                }
                count.load(Ordering::Acquire)
            });
            let seen = looks.find(|seen| *seen as usize % 2 == side);
            count.store(seen.unwrap_or(0) + 1, Ordering::Release);
        }
        start.elapsed().as_secs_f64()
    };
    (0..SAMPLES).map(sample).fold(1.0, f64::min) / f64::from(2 * TRIPS) * 1e6
}

fn shared_count() -> Option<&'static AtomicU32> {
    let name = std::env::var_os("BENCH_LINE_FILE")?;
    let file = File::options().read(true).write(true).open(name).ok()?;
    let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
    // SAFETY: the mapping is new, is never unmapped, and is used only as this atomic.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), 4, access, libc::MAP_SHARED, file, 0);
        (start != libc::MAP_FAILED).then(|| AtomicU32::from_ptr(start.cast()))
    }
}
