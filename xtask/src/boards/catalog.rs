//! The boards, and the apps that they can run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::cross::{RISCV32, RISCV64, THUMBV6M, THUMBV8M, THUMBV8M_FPU, Target};
use super::emulator::Machine;
use crate::workspace::root;

pub struct Board {
    pub name: &'static str,
    pub about: &'static str,
    /// Its library in `boards`: the directory, the package, and any feature of `ht-app` for it.
    pub package: &'static str,
    /// Rank 0's, if the cores differ.
    pub target: Target,
    pub cores: u32,
    pub hardware: Hardware,
}

#[derive(Clone, Copy)]
pub enum Hardware {
    Emulated(Machine),
    Chip(Chip),
}

#[derive(Clone, Copy)]
pub struct Chip {
    pub probe_rs_name: &'static str,
    /// `None` if it has no USB boot loader.
    pub uf2_family: Option<u32>,
    /// By rank. It is empty if all cores run one image.
    pub core_images: &'static [CoreImage],
}

/// The program for one core: the package `LIBRARY-CORE`, in `boards/LIBRARY/CORE`.
pub struct CoreImage {
    pub core: &'static str,
    pub target: Target,
}

impl CoreImage {
    pub fn package(&self, board: &Board) -> String {
        format!("{}-{}", board.package, self.core)
    }
}

pub const QEMU_RISCV64: Board = Board {
    name: "qemu-riscv64",
    about: "QEMU virt, up to 8 RV64 harts",
    package: "qemu-riscv",
    target: RISCV64,
    cores: 8,
    hardware: Hardware::Emulated(Machine::Virt64),
};

pub const QEMU_RISCV32: Board = Board {
    name: "qemu-riscv32",
    about: "QEMU virt, up to 8 RV32 harts, without compare-and-swap",
    package: "qemu-riscv",
    target: RISCV32,
    cores: 8,
    hardware: Hardware::Emulated(Machine::Virt32),
};

pub const MPS2_AN521: Board = Board {
    name: "mps2-an521",
    about: "QEMU, two Cortex-M33",
    package: "mps2-an521",
    target: THUMBV8M,
    cores: 2,
    hardware: Hardware::Emulated(Machine::An521),
};

pub const MPS2_AN521_V6M: Board = Board {
    name: "mps2-an521-v6m",
    about: "the same, built for Cortex-M0+, without compare-and-swap",
    target: THUMBV6M,
    ..MPS2_AN521
};

pub const RP2040: Board = Board {
    name: "rp2040",
    about: "Raspberry Pi Pico, two Cortex-M0+",
    package: "rp2040",
    target: THUMBV6M,
    cores: 2,
    hardware: Hardware::Chip(Chip {
        probe_rs_name: "RP2040",
        uf2_family: Some(0xe48b_ff56),
        core_images: &[],
    }),
};

pub const RP2350: Board = Board {
    name: "rp2350",
    about: "Raspberry Pi Pico 2, two Cortex-M33",
    package: "rp2350",
    target: THUMBV8M_FPU,
    cores: 2,
    hardware: Hardware::Chip(Chip {
        probe_rs_name: "RP235x",
        // An Arm image for the secure state.
        uf2_family: Some(0xe48b_ff59),
        core_images: &[],
    }),
};

pub const NRF5340: Board = Board {
    name: "nrf5340",
    about: "Nordic nRF5340 DK, two Cortex-M33 with an image each",
    package: "nrf5340",
    target: THUMBV8M_FPU,
    cores: 2,
    hardware: Hardware::Chip(Chip {
        probe_rs_name: "nRF5340_xxAA",
        uf2_family: None,
        core_images: &[
            CoreImage {
                core: "application",
                target: THUMBV8M_FPU,
            },
            CoreImage {
                core: "network",
                target: THUMBV8M,
            },
        ],
    }),
};

pub const BOARDS: &[Board] = &[
    QEMU_RISCV64,
    QEMU_RISCV32,
    MPS2_AN521,
    MPS2_AN521_V6M,
    RP2040,
    RP2350,
    NRF5340,
];

impl Board {
    pub fn named(name: &str) -> Result<&'static Self> {
        BOARDS
            .iter()
            .find(|board| board.name.eq_ignore_ascii_case(name))
            .with_context(|| {
                let names: Vec<_> = BOARDS.iter().map(|board| board.name).collect();
                format!(
                    "no board is called `{name}`; choose one of {}",
                    names.join(", ")
                )
            })
    }

    pub fn core_images(&self) -> &'static [CoreImage] {
        match self.hardware {
            Hardware::Chip(chip) => chip.core_images,
            Hardware::Emulated(_) => &[],
        }
    }

    /// Refuses `what`, which is a single program, if each core needs its own.
    pub fn require_one_image(&self, what: &str) -> Result<()> {
        ensure!(
            self.core_images().is_empty(),
            "{name} needs an image for each core, and {what} is only one; use `cargo xtask flash \
             --board {name} --app FILE.rs`, or see docs/{}.md for firmware of your own",
            self.package,
            name = self.name
        );
        Ok(())
    }
}

/// A source file with a `pub fn run(mpi: &Mpi)`, which every rank calls.
pub struct App {
    pub name: String,
    pub source: PathBuf,
}

impl App {
    /// The examples that keep their host's `main` away from boards, in name order.
    pub fn examples() -> Result<Vec<Self>> {
        let mut apps = Vec::new();
        for entry in root().join("ht-mpi/examples").read_dir()? {
            let path = entry?.path();
            let source = if path.is_dir() {
                path.join("main.rs")
            } else {
                path
            };
            if fs::read_to_string(&source).is_ok_and(|text| text.contains(r#"target_os = "none""#))
            {
                apps.push(Self::at(&source)?);
            }
        }
        apps.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(apps)
    }

    /// An example by its name, or any app by the path of its source.
    pub fn named(name: &str) -> Result<Self> {
        if name.ends_with(".rs") {
            return Self::at(Path::new(name));
        }
        let mut apps = Self::examples()?;
        match apps.iter().position(|app| app.name == name) {
            Some(index) => Ok(apps.swap_remove(index)),
            None => {
                let names: Vec<_> = apps.into_iter().map(|app| app.name).collect();
                bail!(
                    "no app is called `{name}`; choose one of {}, or give the path of a .rs file",
                    names.join(", ")
                )
            }
        }
    }

    pub fn at(source: &Path) -> Result<Self> {
        let source = source
            .canonicalize()
            .with_context(|| format!("cannot find the app {}", source.display()))?;
        let named_by = match source.parent() {
            Some(directory) if source.ends_with("main.rs") => directory,
            _ => &source,
        };
        let name = named_by.file_stem().unwrap_or_default();
        Ok(Self {
            name: name.to_string_lossy().into_owned(),
            source,
        })
    }
}
