//! A C rank whose peer in a mixed job is reset.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use ht_tests::{build, capture};

#[test]
fn an_exchange_that_finds_a_reset_leaves_the_next_message() {
    let (directory, program) = (tempfile::tempdir().unwrap(), build::c_program("reset"));
    fs::write(directory.path().join("region"), [0; 8192]).unwrap();
    let run = |rank: usize, life: u32| {
        let file = directory.path().join(format!("{rank}.toml"));
        let job = format!(
            "version = 1\n\
             region = {{ path = 'region', size = 8192 }}\n\
             host = [{{ first_rank = {rank}, command = [{program:?}, '{life}'] }}]\n\
             node = [{{ first_rank = {}, name = 'other' }}]\n",
            1 - rank
        );
        fs::write(&file, job).unwrap();
        let mut htrun = Command::new(build::htrun());
        capture(htrun.arg("--job").arg(file), Duration::from_secs(120)).succeeded();
    };
    thread::scope(|scope| {
        scope.spawn(|| run(0, 0));
        (1..=5).for_each(|life| run(1, life));
    });
}
