//! The harness for tests that need several processes.
//!
//! A C program in `tests/c` that exits with 0 becomes a test in one line:
//!
//! ```text
//! ht_tests::c_test!(ring, [1, 2, 7]);
//! ```
//!
//! [`Job`] does the rest: other programs, arguments, settings and expected failures.

pub mod build;
mod job;
#[cfg(doctest)]
mod manual;
pub mod open_mpi;
mod process;
mod seccomp;

pub use job::Job;
pub use process::{Outcome, capture};
pub use seccomp::deny_single_copy;

/// Declares the test `$name`: `tests/c/$name.c` must succeed at each of these rank counts, with
/// single copy allowed and denied. Attributes such as `#[ignore = "long"]` may come first.
#[macro_export]
macro_rules! c_test {
    ($(#[$attribute:meta])* $name:ident, $rank_counts:expr) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            for ranks in $rank_counts {
                $crate::Job::c(stringify!($name)).ranks(ranks).succeeds();
            }
        }
    };
}
