//! The components' tests in other builds of Open MPI than Debian's.
//!
//! Sources and builds stay under `target/open-mpi`, so a second run takes only the tests' time.

use std::fs;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::cluster::mpiexec;
use crate::bench;
use crate::install::open_mpi;
use crate::peers::{self, Peer};
use crate::shell::Run;
use crate::tools::{PKG_CONFIG, Tool};
use crate::workspace::{cargo, root, target_dir};

const PACKAGES: &str = "sudo apt-get install autoconf automake flex libtool make";

/// A release of Open MPI, and what keeps it from building the libraries that it bundles.
struct Release {
    debian_suite: &'static str,
    autogen: &'static [&'static str],
    configure: &'static [&'static str],
}

const VERSION_4: Release = Release {
    debian_suite: "bookworm",
    autogen: &[
        "--no-oshmem",
        "--exclude=io-romio321,pmix-pmix3x,hwloc-hwloc201,event-libevent2022",
    ],
    configure: &["--without-verbs", "--without-psm"],
};

const VERSION_5: Release = Release {
    debian_suite: "trixie",
    autogen: &["--no-3rdparty=prrte,hwloc,libevent"],
    // Debian 12's PMIx is too old for it. The launcher of conda-forge stands in for its own.
    configure: &[
        "--with-pmix=internal",
        "--without-prrte",
        "--disable-sphinx",
    ],
};

/// For a quick build of what the tests use.
const CONFIGURE: &str = "--with-ht --with-libevent=external --with-hwloc=external \
    --disable-mpi-fortran --disable-oshmem --disable-io-romio --without-ofi --without-ucx \
    --without-psm2 --disable-dependency-tracking CFLAGS=-O0";

impl Release {
    fn directory(&self) -> PathBuf {
        target_dir().join("open-mpi").join(self.debian_suite)
    }

    /// Its source, with the components as they are now.
    fn source(&self) -> Result<PathBuf> {
        for program in ["autoconf", "automake", "flex", "libtoolize", "make"] {
            let install = PACKAGES;
            Tool { program, install }.require()?;
        }
        let source = self.directory().join("source");
        if !source.exists() {
            (Command::new("sh").arg(root().join("tests/open_mpi/source.sh")))
                .arg(self.debian_suite)
                .arg(&source)
                .run()?;
        }
        crate::open_mpi_tree::add_to(&source)?;
        let done = self.directory().join("autogen-done");
        if !done.exists() {
            println!("autogen.pl in {}", source.display());
            (Command::new(source.join("autogen.pl")).arg("--force"))
                .args(self.autogen)
                .current_dir(&source)
                .read()?;
            fs::write(done, "")?;
        }
        Ok(source)
    }

    /// Returns the directory, called `name`, that is set up to install under its own `prefix`.
    fn configure(&self, name: &str, options: &[&str]) -> Result<PathBuf> {
        let (source, build) = (self.source()?, self.directory().join(name));
        if build.join("libtool").exists() {
            return Ok(build);
        }
        println!("configure in {}", build.display());
        fs::create_dir_all(&build)?;
        Command::new(source.join("configure"))
            .arg(format!("--prefix={}/prefix", build.display()))
            .args(CONFIGURE.split_whitespace())
            .args([self.configure, options].concat())
            .current_dir(&build)
            .read()?;
        Ok(build)
    }

    /// Installs a build with the components and `--enable-debug`, and returns its tests.
    fn install(&self, name: &str, options: &[&str]) -> Result<Command> {
        let build = self.configure(name, &[options, &["--enable-debug"]].concat())?;
        println!("make install in {}", build.display());
        let jobs = std::thread::available_parallelism().map_or(1, NonZero::get);
        (Command::new("make").args(["--silent", "install"]))
            .arg(format!("--jobs={jobs}"))
            .current_dir(&build)
            .read()?;
        let mut tests = tests();
        (tests.env("HT_TEST_OPEN_MPI_WITH_HT", build.join("prefix/bin/mpicc")))
            .env("HT_BUILD_OPEN_MPI_SOURCE", build);
        Ok(tests)
    }
}

fn tests() -> Command {
    let mut command = cargo(["test", "--package=ht-tests", "--test=open_mpi"]);
    command.args(["--", "--include-ignored"]);
    command
}

/// In conda-forge's build, which comes without its internal headers.
pub fn version_5(peers: &peers::Args) -> Result<()> {
    let args = open_mpi::Args {
        open_mpi_cc: Some(mpiexec(Peer::OpenMpi, peers)?.with_file_name("mpicc")),
        open_mpi_source: Some(VERSION_5.configure("headers", &[])?),
    };
    tests().envs(args.find()?.variables()).run()?;
    bench::check_component(&args)
}

/// As a module of version 4.1, and linked into a static version 5.
pub fn in_tree(peers: &peers::Args) -> Result<()> {
    let launcher = mpiexec(Peer::OpenMpi, peers)?;
    (VERSION_5.install("static", &["--enable-static", "--disable-shared"])?)
        .env("HT_TEST_MPIEXEC", launcher)
        // Two builds of PMIx do not agree on the layout of the memory that they would share.
        .env("PMIX_MCA_gds", "hash")
        .run()?;
    let pmix = (Command::new(PKG_CONFIG.require()?).args(["--variable=prefix", "pmix"])).read()?;
    let pmix = format!("--with-pmix={}", pmix.trim());
    VERSION_4.install("modules", &[&pmix])?.run()
}
