//! The static libraries for C firmware, and the programs in `boards/footprint/c`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;

use super::catalog::MPS2_AN521_V6M;
use super::cross::THUMBV6M;
use crate::shell::Run;
use crate::tools::Tool;
use crate::workspace::{root, target_dir};

pub const CLANG: Tool = Tool {
    program: "clang",
    install: "sudo apt-get install clang",
};

/// What the Rust images fix through their constants and types.
const BUILD_SETTINGS: [(&str, &str); 3] = [
    ("HT_BUILD_RANKS", "2"),
    ("HT_BUILD_REGION_SIZE", "4096"),
    ("HT_BUILD_DATATYPES", "MPI_UINT32_T"),
];

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub enum Library {
    Transport,
    Mpi,
}

impl Library {
    fn build(self) -> Result<PathBuf> {
        let (package, file): (&[_], _) = match self {
            Self::Transport => (&["--package=ht-c"], "libht.a"),
            Self::Mpi => (
                &["--package=ht-mpi-c", "--no-default-features"],
                "libmpi_abi.a",
            ),
        };
        (THUMBV6M.cargo("rustc")?)
            .args(["--quiet", "--profile=firmware", "--crate-type=staticlib"])
            .args(package)
            .envs(BUILD_SETTINGS)
            .run()?;
        Ok(target_dir().join(THUMBV6M.0).join("firmware").join(file))
    }

    /// Links `boards/footprint/c/NAME.c` as `footprint-c-NAME.elf`, and returns one core's program.
    pub fn footprint_image(self, name: &str) -> Result<PathBuf> {
        CLANG.require()?;
        let library = self.build()?;
        let directory = target_dir().join("firmware").join(MPS2_AN521_V6M.name);
        fs::create_dir_all(&directory)?;
        let sources = root().join("boards/footprint/c");
        Command::new(sources.join("an521/link.sh"))
            .args([directory.join(format!("footprint-c-{name}")), library])
            .arg(sources.join(format!("{name}.c")))
            .run()?;
        Ok(directory.join(format!("footprint-c-{name}-core1.elf")))
    }
}

/// Clippy, on the code that only firmware has.
pub fn lint() -> Result<()> {
    (THUMBV6M.cargo("clippy")?)
        .args(["--package=ht-c", "--package=ht-mpi-c"])
        .args(["--no-default-features", "--features=ht-c/transport"])
        .args(["--no-deps", "--", "-Dwarnings"])
        .run()
}
