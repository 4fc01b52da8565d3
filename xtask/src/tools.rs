//! Programs that a task needs and that the user may lack.

use std::path::PathBuf;
use std::{env, error, fmt};

use crate::shell::Run;
use crate::workspace::cargo;

/// A program, and the command that installs it.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    /// Its name on `PATH`.
    pub program: &'static str,
    /// The command that installs it.
    pub install: &'static str,
}

pub const CC: Tool = Tool {
    program: "cc",
    install: "sudo apt-get install gcc",
};
pub const CMAKE: Tool = Tool {
    program: "cmake",
    install: "sudo apt-get install cmake make",
};
pub const CXX: Tool = Tool {
    program: "c++",
    install: "sudo apt-get install g++",
};
pub const PKG_CONFIG: Tool = Tool {
    program: "pkg-config",
    install: "sudo apt-get install pkgconf",
};
pub const PYTHON: Tool = Tool {
    program: "python3",
    install: "sudo apt-get install python3-dev python3-venv",
};
pub const GFORTRAN: Tool = Tool {
    program: "gfortran",
    install: "sudo apt-get install gfortran",
};
pub const IP: Tool = Tool {
    program: "ip",
    install: "sudo apt-get install iproute2",
};
pub const FI_PINGPONG: Tool = Tool {
    program: "fi_pingpong",
    install: "sudo apt-get install libfabric-bin",
};
pub const SLURM: Tool = Tool {
    program: "srun",
    install: "sudo apt-get install slurmctld slurmd slurm-client",
};
pub const PYFLAKES: Tool = Tool {
    program: "pyflakes3",
    install: "sudo apt-get install pyflakes3",
};
pub const SHELLCHECK: Tool = Tool {
    program: "shellcheck",
    install: "sudo apt-get install shellcheck",
};

impl Tool {
    /// Finds the program. A step of `cargo xtask test` that passes the error on is skipped with
    /// a note, or fails under `CI=true`.
    pub fn require(self) -> Result<PathBuf, Missing> {
        which::which(self.program).map_err(|_| Missing::new(self.program, self.install))
    }
}

/// Checks for rustfmt and Clippy, which rustup's minimal profile leaves out.
pub fn lints() -> anyhow::Result<()> {
    for command in ["fmt", "clippy"] {
        let install = "rustup component add rustfmt clippy";
        (cargo([command, "--version"]).read())
            .map_err(|_| Missing::new(format!("`cargo {command}`"), install))?;
    }
    Ok(())
}

/// Whether `CI=true` is set.
pub fn in_ci() -> bool {
    env::var("CI").is_ok_and(|value| value.eq_ignore_ascii_case("true"))
}

/// The error that says what to install.
#[derive(Debug)]
pub struct Missing {
    what: String,
    install: String,
}

impl Missing {
    /// `what` is absent, and the command `install` provides it.
    pub fn new(what: impl Into<String>, install: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            install: install.into(),
        }
    }

    /// Whether work may go on without it. In CI nothing is optional.
    pub fn is_tolerated(&self) -> bool {
        !in_ci()
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} is missing; install it with `{}`",
            self.what, self.install
        )
    }
}

impl error::Error for Missing {}
