//! The tests of other chapters, on a communicator of three jobs.

use ht_tests::{Job, build};

fn across_jobs(name: &str) -> Job {
    Job::new(build::c_program_across_jobs(name))
}

macro_rules! pass_across_jobs {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            across_jobs(stringify!($name)).succeeds();
            across_jobs(stringify!($name)).without_launcher().run().succeeded();
        }
    )*};
}

pass_across_jobs!(
    p2p,
    requests,
    groups,
    communicators,
    topologies,
    collective_model,
    collective_lanes,
    collective_neighbors,
    window_operations,
    window_contention
);

/// It counts the address space, of which a launcher's threads would take too much.
#[test]
fn window_memory() {
    across_jobs("window_memory").succeeds();
}

#[test]
fn files() {
    across_jobs("files").arg(".").succeeds();
}
