//! Debian's Open MPI 4.1, in which the `ht` components are tested.

use std::env;

/// What lets Open MPI run here: as root, with no network, and with more ranks than cores.
pub const ENVIRONMENT: [(&str, &str); 6] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    // Before the test's own deadline, which would leave the ranks running.
    ("MPIEXEC_TIMEOUT", "240"),
];

const PACKAGES: &str =
    "sudo apt-get install hpcc iproute2 libopenmpi-dev netpipe-openmpi openmpi-bin";

/// Whether Open MPI and these programs are there. If not it prints a note, or in CI it panics.
pub fn is_installed(programs: &[&str]) -> bool {
    let path = env::var("PATH").unwrap_or_default() + ":/usr/sbin";
    let is_missing = |program: &&&str| !env::split_paths(&path).any(|at| at.join(program).exists());
    let mut all = ["mpicc.openmpi", "mpirun.openmpi"].iter().chain(programs);
    let Some(program) = all.find(is_missing) else {
        return true;
    };
    let in_ci = env::var("CI").is_ok_and(|value| value.eq_ignore_ascii_case("true"));
    assert!(!in_ci, "{program} is missing: {PACKAGES}");
    eprintln!("skipped, since {program} is missing: {PACKAGES}");
    false
}
