//! Linux ranks and emulated nodes in one job. Every region starts as garbage.

use std::time::Duration;
use std::{fs, thread};

use ht_tests::{Job, Outcome, build};

use crate::support::{
    Image, Site, assert_ran_scenarios, checks_on_linux, host, node, running_node, text,
};

const START_SECONDS: u32 = 200;

/// A Linux process, a 32-bit RISC-V node and two Cortex-M33 cores.
fn on_three_kinds(site: &Site, words: &[&str]) -> Outcome {
    let tables = [
        host(checks_on_linux(), words),
        node(&Image::checks("qemu-riscv32"), 1, words),
        node(&Image::checks("mps2-an521"), 2, words),
    ];
    site.run(START_SECONDS, &tables)
}

#[test]
fn three_kinds_of_rank_pass_the_scenarios() {
    assert_ran_scenarios(
        &on_three_kinds(&Site::new(4096 + 64, 2 << 20), &["scenarios"]).succeeded(),
        4,
    );
}

#[test]
fn three_kinds_of_rank_blur_a_picture_as_one_does() {
    let site = Site::new(0, 1 << 20);
    let [input, alone, together] =
        ["in.png", "alone.png", "together.png"].map(|name| site.directory.path().join(name));
    let picture = image::RgbImage::from_fn(197, 161, |x, y| {
        image::Rgb([(x * y) as u8, (x * 37) as u8, (x ^ y) as u8])
    });
    picture.save(&input).unwrap();
    Job::example("blur")
        .ranks(1)
        .arg(&input)
        .arg(&alone)
        .run()
        .succeeded();

    let tables = [
        host(&build::example("blur"), &[text(&input), text(&together)]),
        node(&Image::of("qemu-riscv32", "blur"), 1, &[]),
        node(&Image::of("mps2-an521", "blur"), 2, &[]),
    ];
    site.run(START_SECONDS, &tables).succeeded();
    assert!(fs::read(&together).unwrap() == fs::read(alone).unwrap());
    assert!(image::open(together).unwrap().to_rgb8() != picture);
}

#[test]
fn the_one_sided_examples_run_on_a_board_and_beside_linux() {
    for (app, phrase) in [("halo", "post and start:"), ("work_counter", "2262 primes")] {
        let image = Image::of("qemu-riscv32", app);
        let tables = [host(&build::example(app), &[]), node(&image, 2, &[])];
        for outcome in [
            image.boot(&[]),
            Site::new(0, 256 << 10).run(START_SECONDS, &tables),
        ] {
            let outcome = outcome.succeeded();
            assert!(outcome.stdout.contains(phrase), "{outcome}");
        }
    }
}

#[test]
fn linux_offloads_a_blur_to_two_boards() {
    let image = Image::of("mps2-an521-v6m", "offload");
    let tables = [
        host(&build::example("offload"), &[]),
        node(&image, 1, &[]),
        node(&image, 1, &[]).replace("name = \"", "name = \"second "),
    ];
    let mixed = Site::new(0, 256 << 10).run(START_SECONDS, &tables);
    assert!(mixed.succeeded().stdout.contains("2 devices blurred"));
    // A board can be the host too.
    let alone = image.boot(&[]).succeeded();
    assert!(alone.stdout.contains("1 devices blurred"), "{alone}");
}

#[test]
fn linux_ranks_may_follow_the_nodes() {
    let tables = [
        node(&Image::checks("mps2-an521"), 1, &["scenarios", "only=p2p"]) + "first_rank = 0\n",
        host(checks_on_linux(), &["scenarios", "only=p2p"]) + "first_rank = 1\nranks = 3\n",
    ];
    let outcome = Site::new(0, 256 << 10)
        .run(START_SECONDS, &tables)
        .succeeded();
    assert!(outcome.stdout.contains("[0] passed: p2p"), "{outcome}");
}

/// Each side has a job file that leaves the other to something else. The second round starts over
/// what the first has left.
#[test]
fn either_side_may_already_run() {
    let site = Site::new(0, 4096);
    let linux = [
        host(checks_on_linux(), &["large"]),
        running_node("board", 1),
    ];
    let board = [
        running_node("linux", 1),
        node(&Image::checks("qemu-riscv32"), 1, &["large"]),
    ];
    for (first, second) in [(&linux, &board), (&board, &linux)] {
        let outcomes = thread::scope(|scope| {
            let early = scope.spawn(|| site.run(START_SECONDS, first));
            thread::sleep(Duration::from_secs(2));
            [site.run(START_SECONDS, second), early.join().unwrap()].map(Outcome::succeeded)
        });
        assert!(
            outcomes
                .iter()
                .any(|outcome| outcome.stdout.contains("65536 bytes came back"))
        );
    }
}

#[test]
fn a_missing_node_is_named() {
    let site = Site::new(0, 4096);
    let absent = running_node("absent", 1);
    for present in [
        host(checks_on_linux(), &["large"]),
        node(&Image::checks("mps2-an521"), 1, &["large"]),
    ] {
        site.run(1, &[present, absent.clone()])
            .failed_with(&["did not start in time", "rank 1"]);
    }
}

#[test]
fn a_node_that_aborts_ends_the_job() {
    let outcome = on_three_kinds(&Site::new(0, 64 << 10), &["abort"]);
    let outcome = outcome.failed_with(&["node \"qemu-riscv32\", rank 1", "exited with code 42"]);
    assert_eq!(outcome.status.code(), Some(42));
}

#[test]
fn a_node_that_is_reset_gives_its_peer_an_error() {
    let image = Image::checks("qemu-riscv32");
    let boot_twice = ["sh", "-c", r#""$@" first-life && "$@" second-life"#, "sh"].map(String::from);
    let command = [&boot_twice[..], &image.command(&["--"])].concat();
    let tables = [
        host(checks_on_linux(), &["survivor"]),
        format!("{}command = {command:?}\n", running_node("board", 1)),
    ];
    let outcome = Site::new(0, 4096).run(START_SECONDS, &tables).succeeded();
    assert!(outcome.stdout.contains("was reset"), "{outcome}");
}

/// Load can only lower the CPU time that a spinning rank gets, so it cannot make this fail.
#[test]
fn idle_ranks_sleep() {
    let timed = |name: &str, ranks, words: Vec<String>| {
        let timer =
            ["bash", "-c", r#"TIMEFORMAT='cpu %U %S'; time "$@""#, "bash"].map(String::from);
        format!(
            "{}command = {:?}\n",
            running_node(name, ranks),
            [&timer[..], &words].concat()
        )
    };
    let tables = [
        host(checks_on_linux(), &["idle"]),
        timed(
            "riscv",
            2,
            Image::checks("qemu-riscv32").command(&["--", "idle"]),
        ),
        timed(
            "arm",
            2,
            Image::checks("mps2-an521").command(&["--", "idle"]),
        ),
    ];
    let outcome = Site::new(0, 64 << 10)
        .run(START_SECONDS, &tables)
        .succeeded();
    let seconds = |line: &str| {
        line.replace(',', ".")
            .split(' ')
            .map(|time| time.parse::<f64>().unwrap())
            .sum()
    };
    let times: Vec<f64> = outcome
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("cpu "))
        .map(seconds)
        .collect();
    // Two cores that spun for the 5 seconds would take up to 10.
    assert!(
        times.len() == 2 && times.iter().all(|&time| time < 2.0),
        "{outcome}"
    );
}
