//! Jobs that were started apart, and meet at a port.

use std::process::Command;
use std::time::Duration;

use ht_tests::{Job, Outcome, build, c_test, capture};

c_test!(ports, [2, 5]);

/// Starts `ports` in two ways, as a server and as a client, and gives how each ends.
fn two_jobs(launchers: [&[&str]; 2], story: &str) -> [Outcome; 2] {
    let (program, directory) = (build::c_program("ports"), tempfile::tempdir().unwrap());
    let run = |launcher: &[&str], role| {
        let mut command = Command::new(match launcher {
            [] => &program,
            _ => build::htrun(),
        });
        command
            .args(launcher)
            .args((!launcher.is_empty()).then_some(&program));
        capture(
            command.args([role, story]).current_dir(&directory),
            Duration::from_secs(120),
        )
    };
    std::thread::scope(|scope| {
        let server = scope.spawn(|| run(launchers[0], "server"));
        let client = run(launchers[1], "client");
        [server.join().unwrap(), client]
    })
}

#[track_caller]
fn both_succeed(launchers: [&[&str]; 2], story: &str) {
    for outcome in two_jobs(launchers, story) {
        outcome.succeeded();
    }
}

#[test]
fn two_jobs_connect_again_and_again() {
    let small_rings = ["-n", "3", "--set", "ring_slots=4"];
    for launchers in [
        [&["-n", "2"][..], &small_rings],
        [&[], &[]],
        [&[], &["-n", "2"]],
    ] {
        both_succeed(launchers, "");
    }
}

#[test]
fn the_death_of_a_client_ends_its_server() {
    for server in [&["-n", "2"][..], &[]] {
        for client in [&["-n", "2"][..], &[]] {
            let [server, _] = two_jobs([server, client], "dies");
            assert_ne!(server.status.code(), Some(99), "{server}");
            server.failed_with(&["connected to", "has failed"]);
        }
    }
}

#[test]
fn waiting_for_another_job_is_no_deadlock() {
    both_succeed([&["-n", "2"], &["-n", "1"]], "slow");
}

#[test]
fn a_setting_that_differs_is_named_on_every_rank() {
    let client = ["-n", "2", "--set", "max_send_size=4K"];
    both_succeed([&["-n", "2"], &client], "differs");
}

#[test]
fn two_processes_join_over_a_socket() {
    Job::c("ports").arg("join").without_launcher().succeeds();
}

/// It takes root to be another user.
#[test]
fn another_user_finds_no_name_and_gets_no_connection() {
    use ht_host::internal::dynamic::{Port, Publication, look_up};
    use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};

    if !rustix::process::geteuid().is_root() {
        return;
    }
    let port = Port::open().unwrap();
    let _published = Publication::new(port.name().as_bytes(), b"port").unwrap();
    // For the calling thread alone.
    let become_nobody = || {
        let nobody = rustix::process::Uid::from_raw(65534);
        rustix::thread::set_thread_res_uid(None, nobody, None).unwrap();
    };
    let as_nobody = || {
        become_nobody();
        assert_eq!(look_up(port.name().as_bytes()).unwrap(), None);
        let refusal = Port::connect(port.name()).unwrap_err().to_string();
        assert!(refusal.contains("another user"), "{refusal}");
    };
    std::thread::scope(|scope| scope.spawn(as_nobody).join().unwrap());
    // A client that does not check for itself is turned away by the port.
    let knock = || {
        become_nobody();
        let client = net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None).unwrap();
        let address = SocketAddrUnix::new_abstract_name(port.name().as_bytes()).unwrap();
        net::connect(&client, &address).unwrap();
        rustix::io::write(&client, &ht_host::internal::handshake::knock()).unwrap();
        client
    };
    let _client = std::thread::scope(|scope| scope.spawn(knock).join().unwrap());
    let mut tries = 0..3;
    let mut meanwhile = || tries.next().map(|_| Duration::from_millis(10));
    assert!(port.accept(&mut meanwhile).is_err());
}
