//! Builds what the tests run, once for each test process.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs};

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("tests is inside the checkout")
}

/// Where Cargo puts debug builds.
pub fn debug_dir() -> PathBuf {
    // A test runs as TARGET/PROFILE/deps/NAME.
    let test = env::current_exe().expect("a running program has a path");
    test.ancestors()
        .nth(3)
        .expect("tests are started by Cargo")
        .join("debug")
}

/// The launcher.
pub fn htrun() -> &'static Path {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| cargo_build(&["--package=htrun"]).join("htrun"));
    &PATH
}

/// The program `ht-mpi/examples/NAME`.
pub fn example(name: &str) -> PathBuf {
    cargo_build(&[
        "--package=ht-mpi",
        "--features=ndarray,num-complex",
        "--example",
        name,
    ])
    .join("examples")
    .join(name)
}

/// The directory that holds `mpi.h`.
pub fn c_include_dir() -> PathBuf {
    root().join("ht-mpi/c/include")
}

/// A build of the library with AddressSanitizer, to test in place of the ordinary one.
fn sanitized_library() -> Option<PathBuf> {
    env::var_os("HT_TEST_SANITIZED_LIBRARY").map(PathBuf::from)
}

/// The directories of MPICH's `mpi.h` and of HT's `libmpi.so.12`, if the C tests are to use those.
fn mpich_abi() -> Option<(PathBuf, PathBuf)> {
    let directory = |name| env::var_os(name).map(PathBuf::from);
    directory("HT_TEST_MPICH_HEADER").zip(directory("HT_TEST_MPICH_ABI"))
}

/// The directory that holds `libmpi_abi.so` and `libmpi_abi.so.1`.
pub fn c_library_dir() -> &'static Path {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        with_soname(sanitized_library().unwrap_or_else(|| cargo_build(&["--package=ht-mpi-c"])))
    });
    &DIRECTORY
}

/// Links to the library in a directory of their own. Cargo puts the one above on `LD_LIBRARY_PATH`,
/// where a debug library would be loaded in place of the optimised, sanitized or installed one.
fn with_soname(built: PathBuf) -> PathBuf {
    let directory = built.join("c-library");
    fs::create_dir_all(&directory).expect("a writable target");
    for name in ["libmpi_abi.so", "libmpi_abi.so.1"] {
        match std::os::unix::fs::symlink("../libmpi_abi.so", directory.join(name)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => panic!("{error}"),
            _ => {}
        }
    }
    directory
}

/// The program built from `tests/c/NAME.c` and linked with HT.
pub fn c_program(name: &str) -> PathBuf {
    compile_c(name, c_library_dir(), "-O0", None)
}

/// Like [`c_program`], with a communicator of three jobs in place of its `MPI_COMM_WORLD`.
pub fn c_program_across_jobs(name: &str) -> PathBuf {
    compile_c(name, c_library_dir(), "-O0", Some("across_jobs"))
}

/// Like [`c_program`], optimised and linked with the library that users install.
pub fn optimised_c_program(name: &str) -> PathBuf {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        // The same build as `cargo xtask install` makes, so that neither undoes the other.
        let library = [
            "--package=ht-mpi-c",
            "--lib",
            "--crate-type=cdylib,staticlib",
        ];
        succeed(cargo("rustc").arg("--release").args(library));
        with_soname(debug_dir().with_file_name("release"))
    });
    compile_c(name, &DIRECTORY, "-O2", None)
}

/// `prelude` names a header that comes before the program.
fn compile_c(name: &str, library: &Path, level: &str, prelude: Option<&str>) -> PathBuf {
    static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    let file = Path::new(name).file_name().expect("a program's name");
    let file = Path::new(prelude.unwrap_or_default()).join(file);
    let header = |name| format!("--include={}/tests/c/{name}.h", root().display());
    let mpich_abi = mpich_abi();
    let library = mpich_abi.as_ref().map_or(library, |it| &it.1);
    let program = match mpich_abi {
        Some(_) => debug_dir().join("mpich-abi-tests").join(level).join(file),
        None => library.join("c-tests").join(file),
    };
    if built.contains(&program) {
        return program;
    }
    fs::create_dir_all(program.parent().expect("a directory")).expect("a writable target");
    // Another test process may be running the old file.
    let draft = program.with_extension(std::process::id().to_string());
    succeed(
        Command::new("cc")
            .args([
                "-std=gnu11",
                level,
                "-g",
                "-Wall",
                "-Wextra",
                "-Werror",
                "-pthread",
                "-I",
            ])
            .arg(
                mpich_abi
                    .as_ref()
                    .map_or(c_include_dir(), |it| it.0.clone()),
            )
            .args(prelude.map(header))
            .arg(root().join(format!("tests/c/{name}.c")))
            .arg("-o")
            .arg(&draft)
            .arg("-L")
            .arg(library)
            .args(["-Xlinker", "-rpath", "-Xlinker"])
            .arg(library)
            .args(sanitized_library().map(|_| "-fsanitize=address"))
            .args(match mpich_abi {
                // Compilers warn of its constants where it declares arrays.
                Some(_) => ["-w", "-l:libmpi.so.12"].as_slice(),
                None => &["-lmpi_abi"],
            })
            .arg("-lm"),
    );
    fs::rename(draft, &program).expect("a writable target");
    built.insert(program.clone());
    program
}

fn cargo_build(args: &[&str]) -> PathBuf {
    succeed(&mut cargo_command(args));
    debug_dir()
}

/// `cargo build ARGS`, whose results go to [`debug_dir`].
pub fn cargo_command(args: &[&str]) -> Command {
    let mut command = cargo("build");
    command.args(args);
    command
}

fn cargo(subcommand: &str) -> Command {
    // Set for a user who cannot run Cargo, by one who has built everything.
    if env::var_os("HT_TEST_BUILT").is_some() {
        return Command::new("true");
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).args([subcommand, "--quiet"]);
    // These describe the tests' own package. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs a compiler, with no deadline: it may have to wait for another build.
#[track_caller]
pub fn succeed(command: &mut Command) {
    match command.output() {
        Ok(output) => assert!(
            output.status.success(),
            "{command:?} failed\n{}",
            String::from_utf8_lossy(&output.stderr)
        ),
        Err(error) => panic!("cannot start {command:?}: {error}"),
    }
}
