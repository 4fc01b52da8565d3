//! Spawning and connecting across machines.

use ht_tests::Outcome;

use crate::shell;

const SPREAD: &str = "mpiexec.hydra -hosts one:2,two:1 -n 3";
const ON_ONE: &str = r#""$HT_TEST_ON" three env HT_USE_NETWORK=on "$HTRUN" -n 2"#;

/// Prints the statuses of the two jobs. The client starts once `meanwhile` has run.
fn meet([server, client]: [&str; 2], story: &str, meanwhile: &str) -> Outcome {
    let script = format!(
        r#"export HT_LINK_TIMEOUT=3
        {server} "$P" server {story} & server=$!
        {client} "$P" client {story} & client=$!
        until [ -e port ]; do sleep 0.05; done
        {meanwhile}
        touch go; wait $server; echo $?; wait $client; echo $?"#
    );
    shell("jobs_apart", &script).succeeded()
}

#[test]
fn a_job_on_several_machines_spawns() {
    shell("spawn", &format!("{SPREAD} \"$P\"")).succeeded();
}

#[test]
fn jobs_on_different_machines_connect_again_and_again() {
    let stranger = r#"place=$(sed 's|.*@||; s|/.*||; s|:|/|' port)
        bash -c "echo stranger > /dev/tcp/$place && : > /dev/tcp/$place" || echo unreachable"#;
    let beside = "mpiexec.hydra -hosts three,one -n 2";
    for launchers in [[SPREAD, ON_ONE], [ON_ONE, SPREAD], [SPREAD, beside]] {
        let outcome = meet(launchers, "", stranger);
        assert_eq!(outcome.stdout, "0\n0\n", "{outcome}");
    }
}

#[test]
fn a_job_that_has_no_network_is_told_how_to_get_one() {
    let outcome = meet([SPREAD, r#""$HTRUN" -n 2"#], "refused", "");
    assert_eq!(outcome.stdout, "0\n0\n", "{outcome}");
}

#[test]
fn the_death_of_a_client_ends_its_server() {
    let alone = "HT_USE_NETWORK=on";
    for server in [SPREAD, ON_ONE] {
        let outcome = meet([server, alone], "dies", "");
        assert_eq!(outcome.stdout.lines().rev().nth(1), Some("1"), "{outcome}");
        let report = "has lost rank 0 of another job (on front)";
        assert!(outcome.stderr.contains(report), "{outcome}");
    }
}
