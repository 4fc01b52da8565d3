//! The `ht` components inside Open MPI. `cargo xtask test open-mpi-5 in-tree` runs these tests in
//! other builds of it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use ht_tests::build::{cargo_command, debug_dir, root, succeed};
use ht_tests::{Outcome, capture, deny_single_copy, open_mpi};

#[allow(dead_code, reason = "the paths are for the build script")]
#[path = "../../ht-host/openmpi/src/opal/headers.rs"]
mod headers;

const DEADLINE: Duration = Duration::from_secs(300);

/// Ends the test, with a note, unless all these programs are there. In CI they must be.
macro_rules! require {
    ($($program:literal),*) => {
        if !open_mpi::is_installed(&[$($program),*]) {
            return;
        }
    };
}

/// Ends the test, with a note, in an Open MPI that it does not apply to.
macro_rules! only_if {
    ($applies:expr, $needed:literal) => {
        if !$applies {
            return eprintln!("skipped, since it needs {}", $needed);
        }
    };
}

fn directory() -> PathBuf {
    debug_dir().join("open-mpi-tests")
}

fn ompi_info() -> PathBuf {
    open_mpi::mpicc().with_file_name("ompi_info")
}

/// One of the directories that Open MPI was installed in.
fn installed(name: &str) -> PathBuf {
    let mut command = Command::new(ompi_info());
    let listing = capture(command.args(["--parsable", "--path", name]), DEADLINE).succeeded();
    listing.stdout.trim().splitn(3, ':').last().unwrap().into()
}

/// A directory like `install`'s. Where Open MPI has its own components, these are for Debian's.
static COMPONENTS: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut build = cargo_command(&["--package=ht-openmpi"]);
    match open_mpi::has_components() {
        true => build
            .env_remove("HT_BUILD_OPEN_MPI_SOURCE")
            .env("HT_BUILD_OPEN_MPI", "mpicc.openmpi"),
        false => build.env("HT_BUILD_OPEN_MPI", open_mpi::mpicc()),
    };
    succeed(&mut build);
    let ours = directory().join("components");
    fs::remove_dir_all(&ours).ok();
    fs::create_dir_all(&ours).unwrap();
    let built = debug_dir().join("libmca_btl_ht.so");
    fs::copy(built, ours.join("mca_btl_ht.so")).unwrap();
    std::os::unix::fs::symlink("mca_btl_ht.so", ours.join("mca_mpool_ht.so")).unwrap();
    ours
});

/// Has Open MPI look for components in `first`, and then among its own.
fn looking_in<'a>(first: &Path, command: &'a mut Command) -> &'a mut Command {
    static OWN: LazyLock<PathBuf> = LazyLock::new(|| installed("pkglibdir"));
    let path = env::join_paths([first, &OWN]).unwrap();
    command.env("OMPI_MCA_opal_mca_base_component_path", path)
}

fn is_version_4() -> bool {
    let banner = capture(Command::new(ompi_info()).arg("--version"), DEADLINE).succeeded();
    banner.stdout.contains("Open MPI v4.")
}

fn is_static() -> bool {
    !installed("libdir").join("libmpi.so").exists()
}

/// Builds `tests/SOURCE.c` with Open MPI's `mpicc`.
fn compile(source: &str) -> PathBuf {
    compile_with(source, &[])
}

fn compile_with(source: &str, flags: &[String]) -> PathBuf {
    fs::create_dir_all(directory()).unwrap();
    // Tests run at once, so each has a copy under its own name.
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let program = directory().join(format!("{test}-{}", source.replace('/', "-")));
    succeed(
        Command::new(open_mpi::mpicc())
            .envs(open_mpi::ENVIRONMENT)
            .args("-std=gnu11 -O1 -Wall -Wextra -Werror -pthread -include".split(' '))
            .arg(root().join("tests/open_mpi/persistent.h"))
            .arg(root().join(format!("tests/{source}.c")))
            .args(flags)
            .args(["-lm", "-o"])
            .arg(&program),
    );
    program
}

/// `program`, in an environment where Open MPI has only `ht` to reach another rank with.
fn with_component(program: impl Into<OsString>) -> Command {
    let mut command = Command::new(program.into());
    if !open_mpi::has_components() {
        looking_in(&COMPONENTS, &mut command);
    }
    command.envs(open_mpi::ENVIRONMENT).envs([
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,ht"),
        ("OMPI_MCA_osc", "rdma"),
    ]);
    command
}

/// Has a program that Debian has built use the Open MPI under test. Both versions have one ABI.
fn prebuilt(ranks: usize, program: &str) -> Command {
    let mut command = mpirun(ranks, &[]);
    let libraries = format!("LD_LIBRARY_PATH={}", installed("libdir").display());
    command.args(["-x", &libraries, program]);
    command
}

/// `mpirun` with these MCA parameters, such as `btl_ht_ring_slots=2`.
fn mpirun(ranks: usize, parameters: &[&str]) -> Command {
    let mut command = with_component(open_mpi::mpiexec());
    command.args([
        "--host",
        &format!("localhost:{ranks}"),
        "-n",
        &ranks.to_string(),
    ]);
    for (name, value) in parameters.iter().filter_map(|text| text.split_once('=')) {
        command.env(format!("OMPI_MCA_{name}"), value);
    }
    command
}

/// Runs it with single copy allowed, and then denied.
#[track_caller]
fn succeeds(command: &mut Command) -> [Outcome; 2] {
    let allowed = capture(command, DEADLINE).succeeded();
    [
        allowed,
        capture(deny_single_copy(command), DEADLINE).succeeded(),
    ]
}

/// From the statistics: the sender, the receiver, and the bytes copied without fragments.
fn routes(outcome: &Outcome) -> Vec<[u64; 3]> {
    let route = |line: &str| {
        let numbers = line.split_once("btl ht: ")?.1.split([' ', ':']);
        match numbers
            .filter_map(|word| word.parse().ok())
            .collect::<Vec<_>>()[..]
        {
            [from, to, messages, bytes] if messages > 0 => Some([from, to, bytes]),
            _ => None,
        }
    };
    let mut routes: Vec<_> = outcome.stderr.lines().filter_map(route).collect();
    routes.sort();
    routes
}

/// What `pairs.c` sends from each rank to each other.
const PAIR_BYTES: u64 = 16 << 20;

#[test]
fn point_to_point() {
    require!();
    succeeds(mpirun(3, &[]).arg(compile("c/p2p")));
}

#[test]
fn collectives() {
    require!();
    // Version 4.1's tuned in-place reduce-scatter gives wrong sums, over vader too.
    succeeds(mpirun(3, &["coll=^tuned"]).arg(compile("c/collective_model")));
}

#[test]
fn one_sided() {
    require!();
    // osc/rdma has no shared windows, and leaves them to osc/sm.
    let parameters = ["osc=rdma,sm"];
    let operations = compile("c/window_operations");
    succeeds(mpirun(3, &parameters).arg(&operations));
    if !is_version_4() {
        // As in a window that spans machines, Open MPI then makes messages of its accesses.
        succeeds(mpirun(3, &[parameters[0], "btl_ht_flags=send,put,get"]).arg(&operations));
    }
    succeeds(
        mpirun(3, &parameters)
            .arg(compile("c/window_contention"))
            .arg("10"),
    );
}

#[test]
fn every_path() {
    require!();
    let program = compile("open_mpi/paths");
    succeeds(mpirun(3, &["osc_rdma_acc_single_intrinsic=1"]).arg(&program));
    succeeds(mpirun(2, &[]).arg(&program).arg("threads"));
    let scarce = [
        "btl_ht_ring_slots=2",
        "btl_ht_free_list_max=1",
        "btl_ht_max_send_size=4k",
    ];
    succeeds(mpirun(3, &scarce).arg(&program));
}

#[test]
fn a_forked_child_has_a_copy_of_the_pool() {
    require!();
    let mut command = mpirun(2, &["mpi_warn_on_fork=0"]);
    capture(command.arg(compile("open_mpi/fork")), DEADLINE).succeeded();
}

#[test]
fn a_copy_in_place_of_the_link_only_loses_the_pool() {
    require!();
    only_if!(!open_mpi::has_components(), "components from `install`");
    let copies = directory().join("copied-components");
    fs::create_dir_all(&copies).unwrap();
    for name in ["mca_btl_ht.so", "mca_mpool_ht.so"] {
        fs::copy(COMPONENTS.join(name), copies.join(name)).unwrap();
    }
    let mut command = mpirun(2, &[]);
    looking_in(&copies, &mut command);
    capture(command.arg(compile("open_mpi/pairs")), DEADLINE).succeeded();
}

#[test]
fn a_dump_shows_each_link_and_checkpoints_are_refused() {
    require!();
    let source = env::var_os("HT_BUILD_OPEN_MPI_SOURCE").map(PathBuf::from);
    let headers = headers::Headers::of(&open_mpi::mpicc(), source.as_deref()).unwrap();
    // In a source, the headers of the MPI layer are apart from those of the transports.
    let include = (headers
        .include
        .iter()
        .flat_map(|it| [it.clone(), it.join("../../ompi/include")]))
    .map(|it| format!("-isystem{}", it.display()));
    let flags = Vec::from_iter(include.chain(["-lmpi", "-lopen-pal"].map(str::to_owned)));
    let program = compile_with("open_mpi/entry_points", &flags);
    let outcome = capture(mpirun(2, &[]).arg(program), DEADLINE).succeeded();
    let dump = "btl ht: rank 0 to rank 1: 3 messages, 0 bytes copied directly, 0 delayed, ";
    assert!(outcome.stderr.contains(dump), "{outcome}");
}

#[test]
fn large_messages_are_copied_once_where_the_kernel_allows() {
    require!();
    // With vader on offer too, loading the component is enough to choose it.
    let parameters = ["btl=self,vader,ht", "btl_ht_statistics=1"];
    let [allowed, denied] = succeeds(mpirun(2, &parameters).arg(compile("open_mpi/pairs")));
    assert_eq!(routes(&denied), [[0, 1, 0], [1, 0, 0]], "{denied}");
    let copied: u64 = routes(&allowed).iter().map(|[.., bytes]| bytes).sum();
    assert_eq!(copied, 2 * PAIR_BYTES, "{allowed}");
}

#[test]
fn only_remote_traffic_leaves_a_host() {
    require!("ip", "unshare", "nsenter");
    let program = compile("open_mpi/pairs");
    let mut job = with_component(root().join("tests/open_mpi/two_hosts.sh"));
    job.arg(open_mpi::mpiexec()).args([
        "--mca",
        "btl",
        "self,ht,tcp",
        "--mca",
        "btl_ht_statistics",
        "1",
    ]);
    let outcome = capture(job.arg(&program), DEADLINE).succeeded();

    let routes = routes(&outcome);
    let pairs: Vec<_> = routes.iter().map(|&[from, to, _]| (from, to)).collect();
    assert_eq!(pairs, [(0, 1), (1, 0), (2, 3), (3, 2)], "{outcome}");
    assert_eq!(
        routes.iter().map(|[.., bytes]| bytes).sum::<u64>(),
        4 * PAIR_BYTES
    );
    let wire = outcome
        .stdout
        .trim()
        .strip_prefix("bytes on the wire: ")
        .unwrap();
    assert!(
        (8 * PAIR_BYTES..9 * PAIR_BYTES).contains(&wire.parse().unwrap()),
        "{outcome}"
    );
}

#[test]
fn netpipe_passes_its_integrity_check() {
    require!("NPopenmpi");
    only_if!(!is_static(), "a shared Open MPI");
    let work = tempfile::tempdir().unwrap();
    let options = ["-i", "-n", "5", "-u", "4194304"];
    for outcome in succeeds(prebuilt(2, "NPopenmpi").args(options).current_dir(&work)) {
        let text = outcome.stdout + &outcome.stderr;
        assert_eq!(text.matches("Integrity check passed").count(), 40, "{text}");
    }
}

#[test]
#[ignore = "long"]
fn hpcc_reports_success() {
    require!("hpcc");
    only_if!(!is_static(), "a shared Open MPI");
    // One value a line: a problem of size 200 in blocks of 40, on two by two ranks.
    let input =
        "- - HPL.out 8 1 200 1 40 0 1 2 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 - 0 -";
    let work = tempfile::tempdir().unwrap();
    fs::write(
        work.path().join("hpccinf.txt"),
        input.replace(' ', "\n") + "\n",
    )
    .unwrap();
    succeeds(prebuilt(4, "hpcc").current_dir(&work));
    let report = fs::read_to_string(work.path().join("hpccoutf.txt")).unwrap();
    assert_eq!(report.matches("\nSuccess=1\n").count(), 2, "{report}");
    assert_eq!(report.matches("\nHPL_N=200\n").count(), 2, "{report}");
}

#[test]
fn ompi_info_shows_the_parameters() {
    require!();
    let list = |framework| {
        let arguments = ["--parsable", "--level", "9", "--param", framework, "ht"];
        capture(with_component(ompi_info()).args(arguments), DEADLINE)
            .succeeded()
            .stdout
    };
    let listing = list("btl") + &list("mpool");
    let names = "free_list_num free_list_inc free_list_max eager_limit rndv_eager_limit \
        max_send_size rdma_pipeline_send_length min_rdma_pipeline_size ring_slots window_size \
        exclusivity latency bandwidth flags";
    for name in names.split(' ') {
        assert!(
            listing.contains(&format!(":btl_ht_{name}:value:")),
            "{name}: {listing}"
        );
    }
    assert!(listing.contains(":mpool_ht_priority:value:60"), "{listing}");
}

#[test]
fn a_bad_parameter_is_named() {
    require!();
    let program = compile("open_mpi/pairs");
    for (parameter, cause) in [
        ("btl_ht_ring_slots=3", "ring_slots must be a power of two"),
        (
            "btl_ht_eager_limit=10",
            "eager_limit is 10, and must be at least 256",
        ),
    ] {
        capture(mpirun(2, &[parameter]).arg(&program), DEADLINE)
            .failed_with(&["btl ht: not in use", cause]);
    }
}

#[test]
fn a_session_can_follow_the_last_one() {
    require!();
    only_if!(!is_version_4(), "version 5");
    let mut command = mpirun(2, &["btl_ht_statistics=1"]);
    let outcome = capture(command.arg(compile("open_mpi/sessions")), DEADLINE).succeeded();
    assert_eq!(routes(&outcome).len(), 2 * 3, "{outcome}");
}

#[test]
fn a_build_for_another_open_mpi_is_refused() {
    require!("mpicc.openmpi");
    // A module can take the place of another, but not of what is linked in.
    only_if!(
        open_mpi::has_components() && !is_static(),
        "modules of a debug build"
    );
    let mut command = mpirun(2, &[]);
    looking_in(&COMPONENTS, &mut command).arg(compile("open_mpi/pairs"));
    capture(&mut command, DEADLINE).failed_with(&["built for Open MPI 4.1 without --enable-debug"]);
}

#[test]
fn other_installations_are_refused_by_name() {
    let refusal = |mpicc: &str| {
        headers::Headers::of(&root().join(mpicc), None)
            .err()
            .unwrap()
    };
    assert!(refusal("tests/open_mpi/mpicc_6.sh").contains("Open MPI 6.0.1, and only 4.1 and 5.0"));
    assert!(refusal("tests/open_mpi/missing").contains("apt-get install libopenmpi-dev"));
    let unconfigured = headers::Headers::in_source(root()).err().unwrap();
    assert!(unconfigured.contains("run its configure there"));
}
