//! Command lines and wrapper scripts that were written for other launchers.

use ht_tests::build;

use crate::{assert_fails, shell, sorted_lines, user_types};

#[track_caller]
fn output_of(script: &str) -> String {
    sorted_lines(&user_types(script).succeeded().stdout).join(" ")
}

#[test]
fn hosts_and_slots_give_the_number_of_ranks() {
    let file = |text: &str| format!("printf '{text}' > hosts; htrun");
    for (line, ranks) in [
        ("htrun -H localhost:3".to_owned(), 3),
        ("htrun --host localhost,LOCALHOST,127.0.0.1:2".into(), 4),
        ("htrun -hosts \"$(uname -n)\" -ppn 3".into(), 3),
        ("htrun -hosts localhost,127.0.0.1 -N 2".into(), 4),
        ("htrun --host localhost:9 -n 2".into(), 2),
        ("htrun --map-by ppr:3:node:PE=1".into(), 3),
        ("htrun -n 6 -soft 1:9:2 -arch \"$(uname -m)\"".into(), 5),
        (
            file("localhost slots=3 max_slots=8\\n") + " --hostfile hosts",
            3,
        ),
        (
            file("localhost\\nlocalhost\\nlocalhost") + " -machinefile hosts",
            3,
        ),
        (
            file("\\357\\273\\277# mine\\r\\n\\r\\n LocalHost:3\\t# all\\r\\n") + " -f hosts",
            3,
        ),
    ] {
        let expected = vec![ranks.to_string(); ranks].join(" ");
        assert_eq!(
            output_of(&format!("{line} printenv HT_SIZE")),
            expected,
            "{line}"
        );
    }
}

#[test]
fn what_cannot_be_done_is_named_with_a_way_out() {
    for (line, phrases) in [
        (
            "h=$(command -v htrun); PATH=/nowhere; \"$h\" -H elsewhere.invalid /bin/sh",
            ["mpiexec.hydra or prterun", "apt-get install"],
        ),
        (
            "htrun -H=-oProxyCommand",
            ["\"-oproxycommand\"", "not a host's name"],
        ),
        (
            "htrun -H elsewhere.invalid --stats",
            ["--stats needs a job on one machine", "-H localhost"],
        ),
        (
            "echo 'localhost\nlocalhost slots=x' > h; htrun -f h",
            ["line 2", "\"x\""],
        ),
        ("htrun --map-by core:moon", ["\"moon\"", "PE=N"]),
        ("htrun --cpu-set 0", ["--cpu-set", "taskset"]),
        ("htrun -nameserver x", ["-nameserver", "htrun --help"]),
        ("htrun -outfile-pattern %q", ["%q", "before r"]),
        (
            "htrun -initial-errhandler mpi_errors_return",
            ["fatal", "MPI_Comm_set_errhandler"],
        ),
        ("htrun --check-skip typos", ["typos", "leftovers"]),
    ] {
        let outcome = assert_fails(user_types(&format!("{line} echo ran")), 2, &phrases);
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn mca_parameters_get_one_line() {
    let outcome = user_types("htrun -n 2 --mca btl self,vader -mca pml ^ucx true").succeeded();
    assert_eq!(outcome.stderr.lines().count(), 1);
    assert!(outcome.stderr.contains("no effect (btl, pml)"), "{outcome}");
}

#[test]
fn a_config_file_has_a_program_on_each_line() {
    let file =
        r#"printf '# two\r\n-n 2 \\\r\n  sh -c "echo a\\$A"\r\n\r\n-env A=2 printenv A\r\n' > app"#;
    for flag in ["-configfile", "--app"] {
        assert_eq!(
            output_of(&format!("{file}; htrun -genv A=1 {flag} app")),
            "2 a1 a1"
        );
    }
    assert_fails(
        user_types("echo --app app > app; htrun --app app"),
        2,
        &["another file"],
    );
    assert_fails(user_types("htrun --app /dev/zero"), 2, &["4 MiB"]);
}

#[test]
fn a_program_is_looked_for_on_its_own_path() {
    let script = "mkdir tools; cp /bin/echo tools/mine; htrun -n 1 -path nowhere:tools mine ran";
    assert_eq!(output_of(script), "ran");
}

#[test]
fn each_rank_can_have_its_own_files() {
    let job = "sh -c 'echo o$HT_RANK; echo e$HT_RANK >&2' 2>&1";
    for (flags, files, expected) in [
        (
            "-outfile-pattern out.%r -errfile-pattern all",
            "out.1 all",
            "e0 e1 o1",
        ),
        (
            "--output-filename d:nocopy",
            "d/1/rank.0/stdout d/1/rank.1/stderr",
            "e1 o0",
        ),
        (
            "--output tag,file=f",
            "f.1.out",
            "[0] e0 [0] o0 [1] e1 [1] o1 o1",
        ),
    ] {
        assert_eq!(
            output_of(&format!("htrun -n 2 {flags} {job}; cat {files}")),
            expected
        );
    }
    let full = user_types("htrun -n 1 -outfile-pattern /dev/full echo lost");
    assert_fails(full, 1, &["cannot write the ranks' output"]);
}

#[test]
fn the_reported_binding_is_the_real_one() {
    let script = "htrun -n 1 --map-by numa:PE=1 --bind-to hwthread --report-bindings \
                  sed -n 's/Cpus_allowed_list:\\s*//p' /proc/self/status";
    let outcome = user_types(script).succeeded();
    let expected = format!(
        "htrun: rank 0 is bound to the CPUs [{}]\n",
        outcome.stdout.trim()
    );
    assert_eq!(outcome.stderr, expected);
}

#[test]
fn a_wrapper_finds_its_rank_under_the_others_names() {
    let script = "echo $OMPI_COMM_WORLD_RANK $OMPI_COMM_WORLD_LOCAL_RANK $PMI_RANK $MPI_LOCALRANKID \
                  $OMPI_COMM_WORLD_SIZE $PMI_SIZE $MPI_LOCALNRANKS";
    let outcome = shell(2, script).env("PMI_RANK", "7").run().succeeded();
    assert_eq!(
        sorted_lines(&outcome.stdout),
        ["0 0 0 0 2 2 2", "1 1 1 1 2 2 2"]
    );
}

#[test]
fn those_names_do_not_stop_a_program_that_is_taken_out_of_the_job() {
    let script = "unset $(env | grep -o '^HT_[A-Z_]*' | grep -v HT_SIZE); \"$0\"";
    shell(2, script)
        .arg(build::c_program("groups"))
        .run()
        .succeeded();
}
