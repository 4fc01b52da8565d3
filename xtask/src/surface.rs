//! `cargo xtask surface`: lists all that users may rely on, in `tests/surface`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use clap::CommandFactory;
use object::Object;

use crate::boards::cross::compiler_fact;
use crate::install::{self, open_mpi};
use crate::shell::Run;
use crate::tools::{GFORTRAN, Missing};
use crate::workspace::{Profile, cargo, root, target_dir};

type Lines = BTreeSet<String>;

/// A file in `tests/surface`, and what makes its lines.
type List = (&'static str, fn() -> Result<Lines>);

const LISTS: [List; 11] = [
    ("ht-core", || rust_api("ht-core")),
    ("ht-host", || rust_api("ht-host")),
    ("ht-mpi", || rust_api("ht-mpi")),
    ("ht-mpi-opencl", || rust_api("ht-mpi-opencl")),
    ("features", cargo_features),
    ("c", c_symbols),
    ("mpich-abi", || {
        exports(&prefix().join("lib/ht/libmpi.so.12"))
    }),
    ("fortran", fortran_symbols),
    ("open-mpi", component_surface),
    ("htrun", launcher_options),
    ("xtask", || Ok(xtask_options())),
];

fn file(name: &str) -> PathBuf {
    root().join(format!("tests/surface/{name}.txt"))
}

/// Writes the lists anew.
pub fn run() -> Result<()> {
    for (name, list) in LISTS {
        let text: String = list()?.into_iter().map(|line| line + "\n").collect();
        fs::write(file(name), text)?;
    }
    Ok(())
}

/// The step of `cargo xtask test`. A missing tool leaves only its own list unchecked.
pub fn test() -> Result<()> {
    let (mut changes, mut unchecked) = (String::new(), Ok(()));
    for (name, list) in LISTS {
        let now = match list() {
            Err(error) if error.is::<Missing>() => {
                eprintln!("{name} is not checked: {error}");
                unchecked = Err(error.context(format!("the list of {name}")));
                continue;
            }
            other => other?,
        };
        let kept = fs::read_to_string(file(name))?;
        let kept: Lines = kept.lines().map(Into::into).collect();
        for line in kept.symmetric_difference(&now) {
            let sign = if now.contains(line) { '+' } else { '-' };
            changes += &format!("{name}: {sign} {line}\n");
        }
    }
    ensure!(
        changes.is_empty(),
        "{changes}The public surface has changed. A line that is gone breaks users; \
         if the change is meant, run `cargo xtask surface`."
    );
    unchecked
}

fn rust_api(package: &str) -> Result<Lines> {
    // Rustdoc's JSON changes with the compiler.
    let wanted = env!("CARGO_PKG_RUST_VERSION");
    if !compiler_fact("release")?.starts_with(&format!("{wanted}.")) {
        let install = format!("rustup override set {wanted}");
        bail!(Missing::new(format!("Rust {wanted}"), install));
    }
    let name = package.replace('-', "_");
    let json = target_dir().join(format!("doc/{name}.json"));
    // The argument only makes Cargo see that this is not the build of the HTML pages.
    cargo(["rustdoc", "--quiet", "--lib", "--package", package])
        .args(["--", "--cfg=json"])
        .env("RUSTDOC", root().join("xtask/src/rustdoc-json.sh"))
        .run()?;
    let items = cargo(["run", "--quiet", "--package=xtask", "--example=rust_api"])
        .arg(json)
        .read()?;
    // These two are unstable, so no program can name them.
    let is_stable = |line: &&str| !line.contains("::Freeze ") && !line.contains("::UnsafeUnpin ");
    Ok(items.lines().filter(is_stable).map(Into::into).collect())
}

fn cargo_features() -> Result<Lines> {
    let mut lines = Lines::new();
    for directory in [
        "ht-core",
        "ht-core/c",
        "ht-host",
        "ht-mpi",
        "ht-mpi/c",
        "ht-mpi/opencl",
    ] {
        let manifest = fs::read_to_string(root().join(directory).join("Cargo.toml"))?;
        if let Some(toml::Value::Table(features)) = manifest.parse::<toml::Table>()?.get("features")
        {
            lines.extend(features.keys().map(|name| format!("{directory} {name}")));
        }
    }
    Ok(lines)
}

fn prefix() -> PathBuf {
    target_dir().join("surface")
}

/// What a shared library exports. A function and its profiling twin share a line.
fn exports(library: &Path) -> Result<Lines> {
    let bytes = fs::read(library).with_context(|| library.display().to_string())?;
    let exports = object::File::parse(&*bytes)?.exports()?;
    let names = exports.iter().map(|export| export.name().escape_ascii());
    let mut lines: Lines = names.map(|name| name.to_string()).collect();
    for twin in lines.clone() {
        if let Some(name) = twin.strip_prefix(['P', 'p'])
            && lines.remove(name)
        {
            lines.remove(&twin);
            lines.insert(format!("{name} {twin}"));
        }
    }
    Ok(lines)
}

fn c_symbols() -> Result<Lines> {
    install::for_c(&prefix(), Profile::Debug)?;
    exports(&prefix().join("lib/libmpi_abi.so"))
}

fn fortran_symbols() -> Result<Lines> {
    GFORTRAN.require()?;
    install::everything(&prefix(), Profile::Debug)?;
    let mut symbols = exports(&prefix().join("lib/libht_fortran.so"))?;
    // The compiler's own helpers for derived types change with its version.
    symbols.retain(|name| !name.contains("_MOD___"));
    Ok(symbols)
}

/// Its symbols and its MCA parameters.
fn component_surface() -> Result<Lines> {
    let missing = |_| Missing::new("Open MPI", "sudo apt-get install libopenmpi-dev");
    let found = open_mpi::Args::default().find().map_err(missing)?;
    found.install(&prefix(), Profile::Debug)?;
    let mut lines = exports(&prefix().join("lib/openmpi/mca_btl_ht.so"))?;
    let search_path = found.search_path(&prefix())?;
    for framework in ["btl", "mpool"] {
        let listing = Command::new(found.programs.mpicc.with_file_name("ompi_info"))
            .args(["--parsable", "--param", framework, "ht", "--level", "9"])
            .env("OMPI_MCA_opal_mca_base_component_path", &search_path)
            .read()?;
        let start = format!("mca:{framework}:ht:param:");
        let names =
            (listing.lines()).filter_map(|line| line.strip_prefix(&start)?.split(':').next());
        lines.extend(names.map(|name| format!("--mca {name}")));
    }
    Ok(lines)
}

fn launcher_options() -> Result<Lines> {
    let htrun = Profile::Debug.build(["--package=htrun"])?.join("htrun");
    let first_column = |option: &str| {
        let text = Command::new(&htrun).arg(option).read()?;
        let rows = text.lines().filter_map(|line| line.strip_prefix("  "));
        let cells = rows.filter_map(|row| row.trim_start().split("  ").next());
        anyhow::Ok(cells.map(String::from).collect::<Vec<_>>())
    };
    let mut flags = first_column("--help")?;
    flags.retain(|cell| cell.starts_with('-'));
    let settings = first_column("--info")?.into_iter();
    Ok(settings
        .map(|name| format!("--set {name}"))
        .chain(flags)
        .collect())
}

fn xtask_options() -> Lines {
    let mut grammar = crate::Task::command();
    grammar.build();
    let mut lines = Lines::new();
    for task in grammar.get_subcommands() {
        for option in task.get_arguments() {
            lines.insert(format!("{} {option}", task.get_name()));
        }
    }
    lines
}
