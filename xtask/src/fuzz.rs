//! `cargo xtask fuzz`: runs the targets of `tests/fuzz` under libFuzzer and AddressSanitizer.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::boards::cross;
use crate::shell::Run;
use crate::tools::{CXX, Tool};
use crate::workspace::{cargo, target_dir};

const TARGETS: [&str; 5] = ["header", "fragments", "handshake", "datatypes", "links"];

const CARGO_FUZZ: Tool = Tool {
    program: "cargo-fuzz",
    install: "cargo install --locked cargo-fuzz",
};

#[derive(clap::Args)]
pub struct Args {
    /// How long the targets run, all at the same time
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Run only these targets
    #[arg(value_parser = TARGETS, default_values = TARGETS)]
    targets: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    CARGO_FUZZ.require()?;
    CXX.require()?;
    let (home, host) = (target_dir().join("fuzz"), cross::compiler_fact("host")?);
    cargo(["fuzz", "build", "--fuzz-dir=tests/fuzz", "--target", &host])
        .env("CARGO_TARGET_DIR", &home)
        .env("CARGO_PROFILE_RELEASE_LTO", "off")
        .env("RUSTC_BOOTSTRAP", "1")
        .run()?;
    let programs = home.join(host).join("release");
    let outcomes: Vec<_> = thread::scope(|threads| {
        let (programs, home) = (&programs, &home);
        let runs: Vec<_> = (args.targets.iter())
            .map(|name| threads.spawn(move || fuzz(&programs.join(name), &home.join(name), args)))
            .collect();
        let outcomes = runs.into_iter().map(|run| run.join());
        outcomes.map(|run| run.expect("no panic")).collect()
    });
    for (name, outcome) in args.targets.iter().zip(&outcomes) {
        match outcome {
            Ok(summary) => println!("{name}: {summary}"),
            Err(error) => eprintln!("{name}: {error:#}"),
        }
    }
    ensure!(outcomes.iter().all(Result::is_ok), "a target failed");
    Ok(())
}

/// Runs one target, which keeps its corpus, log and findings in `directory`.
fn fuzz(program: &Path, directory: &Path, args: &Args) -> Result<String> {
    fs::create_dir_all(directory.join("corpus"))?;
    let log = directory.join("log");
    Command::new(program)
        .arg(format!("-max_total_time={}", args.seconds))
        .args(["-timeout=30", "-max_len=1024", "-len_control=20", "corpus"])
        .current_dir(directory)
        .stderr(File::create(&log)?)
        .run()
        .with_context(|| format!("see {}", log.display()))?;
    let log = fs::read_to_string(log)?;
    Ok(log.lines().last().unwrap_or_default().to_owned())
}

#[cfg(test)]
mod tests {
    use crate::workspace::{files_with_extension, root};

    #[test]
    fn no_target_is_left_out() {
        let programs = files_with_extension(&root().join("tests/fuzz/src/bin"), "rs").unwrap();
        assert_eq!(programs.len(), super::TARGETS.len(), "{programs:?}");
    }
}
