//! HT as a Rust user gets it: with Cargo alone, outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::Run;
use crate::workspace::{cargo, root, target_dir};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LIBRARIES: [&str; 4] = ["ht-core", "ht-host", "ht-mpi-derive", "ht-mpi"];

const PROGRAM: &str = r#"
#[derive(Clone, Copy, ht_mpi::Element)]
struct Greeting(u64);

fn main() -> ht_mpi::Result<()> {
    let mpi = ht_mpi::init()?;
    let world = mpi.world();
    let mut greeting = Greeting(world.all_reduce_one(world.rank() as u64, ht_mpi::Sum)?);
    world.broadcast(3, &mut greeting)?;
    println!("{} of {}: {}", world.rank(), world.size(), greeting.0);
    Ok(())
}
"#;

/// From the last commit, by its URL, and then from the archives that a registry would hold.
pub fn test() -> Result<()> {
    let url = format!("file://{}", root().display());
    let dependency = format!("{{ git = {url:?} }}");
    run_job(
        tempfile::tempdir()?.path(),
        &["--git", &url, "htrun"],
        &dependency,
    )?;

    let home = tempfile::tempdir()?;
    let packages = || LIBRARIES.into_iter().chain(["ht-mpi-opencl", "htrun"]);
    cargo(["package", "--quiet", "--allow-dirty", "--no-verify"])
        .args(packages().map(|name| format!("--package={name}")))
        .run()?;
    for name in packages() {
        Command::new("tar")
            .arg("-xf")
            .arg(target_dir().join(format!("package/{name}-{VERSION}.crate")))
            .current_dir(&home)
            .run()?;
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            let path = home.path().join(format!("{name}-{VERSION}/{file}"));
            ensure!(path.is_file(), "the package {name} has no {file}");
        }
    }
    // The archives name each other as a registry's crates.
    let patches = LIBRARIES.map(|name| format!("{name}.path = '{name}-{VERSION}'\n"));
    fs::create_dir(home.path().join(".cargo"))?;
    fs::write(
        home.path().join(".cargo/config.toml"),
        format!("[patch.crates-io]\n{}", patches.concat()),
    )?;
    let launcher = format!("htrun-{VERSION}");
    run_job(home.path(), &["--path", &launcher], &format!("{VERSION:?}"))
}

/// Installs the launcher from `source`, and runs a new crate that has this `dependency` on ht-mpi.
fn run_job(home: &Path, source: &[&str], dependency: &str) -> Result<()> {
    let built = target_dir().join("outside");
    let cargo_at_home = |args: &[&str]| {
        cargo(args.iter().copied())
            .current_dir(home)
            .env("CARGO_TARGET_DIR", &built)
            .run()
    };
    cargo_at_home(&[&["install", "--quiet", "--debug", "--root=."], source].concat())?;
    fs::create_dir_all(home.join("greet/src"))?;
    fs::write(home.join("greet/src/main.rs"), PROGRAM)?;
    fs::write(
        home.join("greet/Cargo.toml"),
        format!(
            "package = {{ name = 'greet', edition = '2024' }}\ndependencies.ht-mpi = {dependency}"
        ),
    )?;
    cargo_at_home(&["build", "--quiet", "--manifest-path=greet/Cargo.toml"])?;

    let output = Command::new(home.join("bin/htrun"))
        .args(["-n", "4", "--timeout=120"])
        .arg(built.join("debug/greet"))
        .read()?;
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort_unstable();
    ensure!(
        lines == ["0 of 4: 6", "1 of 4: 6", "2 of 4: 6", "3 of 4: 6"],
        "the job printed:\n{output}"
    );
    println!("four ranks ran with htrun from `{}`", source.join(" "));
    Ok(())
}
