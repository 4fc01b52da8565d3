//! The Open MPI in which the `ht` components are tested: Debian's, unless a variable names another.

use std::env;
use std::path::PathBuf;

/// What lets Open MPI run here: as root, with no network, and with more ranks than cores.
pub const ENVIRONMENT: [(&str, &str); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("PRTE_MCA_hwloc_default_binding_policy", "none"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
    // The `mpicc` of conda-forge names a compiler that it does not bring.
    ("OMPI_CC", "cc"),
    // Before the test's own deadline, which would leave the ranks running.
    ("MPIEXEC_TIMEOUT", "240"),
];

const PACKAGES: &str =
    "sudo apt-get install hpcc iproute2 libopenmpi-dev netpipe-openmpi openmpi-bin";

/// The `mpicc` of an Open MPI whose own build has made the components.
const BUILT_WITH_HT: &str = "HT_TEST_OPEN_MPI_WITH_HT";

/// Whether the components come with Open MPI.
pub fn has_components() -> bool {
    env::var_os(BUILT_WITH_HT).is_some()
}

/// Its compiler wrapper.
pub fn mpicc() -> PathBuf {
    let named = env::var_os(BUILT_WITH_HT).or(env::var_os("HT_BUILD_OPEN_MPI"));
    named.unwrap_or("mpicc.openmpi".into()).into()
}

/// Its launcher, or the one that stands in for it.
pub fn mpiexec() -> PathBuf {
    let own =
        (mpicc().with_file_name("mpiexec")).with_extension(mpicc().extension().unwrap_or_default());
    env::var_os("HT_TEST_MPIEXEC").map_or(own, PathBuf::from)
}

/// Whether Open MPI and these programs are there. If not it prints a note, or in CI it panics.
pub fn is_installed(programs: &[&str]) -> bool {
    let path = env::var("PATH").unwrap_or_default() + ":/usr/sbin";
    let is_missing =
        |program: &PathBuf| !env::split_paths(&path).any(|at| at.join(program).exists());
    let mut all = [mpicc(), mpiexec()]
        .into_iter()
        .chain(programs.iter().map(PathBuf::from));
    let Some(program) = all.find(is_missing) else {
        return true;
    };
    let program = program.display();
    let in_ci = env::var("CI").is_ok_and(|value| value.eq_ignore_ascii_case("true"));
    assert!(!in_ci, "{program} is missing: {PACKAGES}");
    eprintln!("skipped, since {program} is missing: {PACKAGES}");
    false
}
