//! What the network can do to a job, and what libfabric can ask of it. No launcher plays a part.

use std::process::Command;

use ht_tests::{Outcome, build};

use crate::{assert_prints, hidden, shell};

const HOSTS: &str = "mpiexec.hydra -hosts one:2,two:1,three:1 -n 4";

/// Starts the `case` of `machines.c` in a cluster of its own. Once the job is ready, `script` runs on
/// the front end. Its `await WORDS` returns when that command succeeds.
fn disturb((variables, case): (&str, &str), script: &str) -> Outcome {
    let script = format!(
        r#"cat > script <<'END'
        await() {{ until "$@"; do sleep 0.05; done; }}
        touch go
        {variables} {HOSTS} {} > out &
        job=$!
        await test -e ready
        {script}
        cat out
END
        sh "$CLUSTER/isolated.sh" sh -eu script"#,
        hidden(case)
    );
    shell("machines", &script).succeeded()
}

const ALL_WELL: [&str; 4] = ["rank 0: 0", "rank 1: 0", "rank 2: 0", "rank 3: 0"];

#[test]
fn lost_packets_cost_only_time() {
    // A queue that is too short for a burst drops its tail.
    let script = "tc qdisc add dev two root tbf rate 400mbit burst 16k limit 24k
        has_lost() { tc -s qdisc show dev two | grep -Eq 'dropped [0-9]{3}'; }
        await has_lost; rm go; wait $job";
    assert_prints(disturb(("", "chatter"), script), &ALL_WELL);
}

#[test]
fn a_stranger_disturbs_nothing() {
    let script = r#"ports=$(ip netns exec two ss -Hltn | awk '{ sub(/.*:/, "", $4); print $4 }')
        test -n "$ports"
        for port in $ports; do
            bash -c "exec 3<>/dev/tcp/two/$port; printf x >&3; exec sleep 100" &
            for bytes in 0 7 64 100000; do
                timeout 1 bash -c "yes stranger | head -c $bytes > /dev/tcp/two/$port" || true
            done
        done
        rm go; wait $job"#;
    assert_prints(disturb(("", "chatter"), script), &ALL_WELL);
}

/// [`disturb`] with a short timeout. The ranks that it names must all end with 1.
fn assert_ends(case: &str, script: &str, ranks: &[usize]) -> String {
    let awaited = ranks
        .iter()
        .map(|rank| format!("\nawait grep -q 'rank {rank}: ' out"));
    let outcome = disturb(
        ("HT_LINK_TIMEOUT=3", case),
        &awaited.fold(script.into(), |all: String, it| all + &it),
    );
    for rank in ranks {
        assert!(
            outcome.stdout.contains(&format!("rank {rank}: 1\n")),
            "{outcome}"
        );
    }
    outcome.stderr
}

#[test]
fn a_partition_ends_the_job_and_names_its_sides() {
    // Each sends its packets for the other to a device that does not exist. Neither is the other's
    // neighbour in the tree of machines.
    let script = "ip -n two neighbour replace 192.0.2.3 lladdr 02:00:00:00:00:01 dev wire
        ip -n three neighbour replace 192.0.2.2 lladdr 02:00:00:00:00:01 dev wire";
    let report = assert_ends("chatter", script, &[0, 1, 2, 3]);
    let [two, three] = ["rank 2 (on two)", "rank 3 (on three)"];
    let is_named =
        |(one, other)| report.contains(&format!("{one} has lost {other}: no answer for 3 s"));
    assert!(
        [(two, three), (three, two)].into_iter().any(is_named),
        "{report}"
    );
}

#[test]
fn a_machine_that_dies_is_named_even_if_no_rank_talks_to_it() {
    let script = "ip link set dev three down; kill -STOP $(ip netns pids three)
        for pid in $(ip netns pids three); do grep -qx machines /proc/$pid/comm && kill -KILL $pid; done; true";
    let report = assert_ends("wait_in_silence", script, &[0, 1, 2]);
    assert!(
        report.contains("HT: rank 0 (on one) has lost rank 3 (on three)"),
        "{report}"
    );
}

#[test]
fn a_rank_that_dies_alone_on_its_machine_is_named() {
    let script = "for pid in $(ip netns pids two); do grep -qx machines /proc/$pid/comm && kill -KILL $pid; done; true";
    let report = assert_ends("chatter", script, &[0, 1, 3]);
    assert!(report.contains("has lost rank 2 (on two)"), "{report}");
}

#[test]
fn a_rank_may_leave_in_any_way_once_it_has_finalized() {
    let job = format!("HT_LINK_TIMEOUT=2 {HOSTS} \"$P\"");
    assert_prints(shell("machines", &format!("{job} leave_at_once")), &["42"]);
    shell("machines", &format!("{job} finalize_at_exit")).succeeded();
}

#[test]
fn epochs_end_while_the_owner_computes() {
    shell("machines", &format!("{HOSTS} \"$P\" owner_computes")).succeeded();
}

#[test]
fn the_scenarios_pass_on_machines_that_take_the_ranks_in_turn() {
    let checks = env!("CARGO_BIN_EXE_board_checks");
    shell(
        "machines",
        &format!("mpiexec.hydra -hosts one,two,three -n 5 '{checks}' scenarios"),
    )
    .succeeded();
}

#[test]
fn a_file_that_is_not_shared_can_only_be_read() {
    let own = "mount -t tmpfs none own && echo data > own/input && exec \"$P\" unshared_files";
    let script =
        format!("mkdir own; mpiexec.hydra -hosts one,two -n 2 unshare --mount sh -c '{own}'");
    shell("machines", &script).succeeded();
}

#[test]
fn what_keeps_a_job_from_the_network_is_named() {
    for (variable, phrases) in [
        (
            "LD_LIBRARY_PATH=.",
            ["rank 2 (on two)", "apt-get install libfabric1"],
        ),
        (
            "FI_TCP_IFACE=lo FI_PROVIDER=tcp",
            ["rank 2 (on two)", "no provider and interface"],
        ),
        (
            "FI_PROVIDER=udp,ofi_rxd",
            ["rank 2 (on two)", "name one in FI_PROVIDER"],
        ),
        (
            "HT_CHECK=on",
            ["check needs a job on one machine", "srun -N 1"],
        ),
    ] {
        let rank = format!("[ $RANK != 2 ] || export {variable}; exec \"$P\" places");
        let script = format!("echo > libfabric.so.1; {HOSTS} sh -c '{rank}'");
        shell("machines", &script).failed_with(&phrases);
    }
}

/// Runs the cases that move data, with `variables` set.
fn assert_moves_data(variables: &str) {
    for case in ["chatter", "owner_computes"] {
        shell("machines", &format!("{variables} {HOSTS} \"$P\" {case}")).succeeded();
    }
}

#[test]
fn a_providers_modes_and_limits_are_followed() {
    let directory = tempfile::tempdir().unwrap();
    let real = Command::new("cc")
        .arg("-print-file-name=libfabric.so")
        .output()
        .unwrap()
        .stdout;
    build::succeed(
        Command::new("cc")
            .args([
                "-std=gnu11",
                "-Wall",
                "-Wextra",
                "-Werror",
                "-shared",
                "-fPIC",
                "-Wl,-Bsymbolic",
            ])
            .arg(format!(
                "-DREAL_LIBFABRIC={:?}",
                String::from_utf8_lossy(&real).trim()
            ))
            .arg(build::root().join("tests/cluster/strict_provider.c"))
            .arg("-o")
            .arg(directory.path().join("libfabric.so.1")),
    );
    assert_moves_data(&format!("LD_LIBRARY_PATH='{}'", directory.path().display()));
}

#[test]
fn a_provider_that_is_layered_over_connections_works_too() {
    assert_moves_data("FI_PROVIDER='tcp;ofi_rxm'");
}

#[test]
fn the_libfabric_that_comes_with_mpich_works_too() {
    assert_moves_data(r#"LD_PRELOAD="${HT_TEST_MPIEXEC%/*}"/../lib/libfabric.so.1"#);
}
