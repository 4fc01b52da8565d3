//! Programming a chip through a debug probe.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Result, ensure};

use super::catalog::Chip;
use crate::shell::Run;
use crate::tools::Tool;

const PROBE_RS: Tool = Tool {
    program: "probe-rs",
    install: "cargo install --locked probe-rs-tools",
};

/// The `probe-rs` program, with a probe attached.
pub struct Probe {
    program: PathBuf,
}

impl Probe {
    pub fn find() -> Result<Self> {
        let program = PROBE_RS.require()?;
        let listing = Command::new(&program).arg("list").read()?;
        ensure!(
            !listing.contains("No debug probes"),
            "no debug probe is attached; connect one to the board's SWD pins"
        );
        Ok(Self { program })
    }

    /// Programs images that stay on the chip beside the next one.
    pub fn preload(&self, chip: Chip, images: &[PathBuf]) -> Result<()> {
        // Unlocking a chip erases it, which would lose the earlier images.
        let mut may_unlock = Some("--allow-erase-all");
        images
            .iter()
            .try_for_each(|elf| self.download(chip).args(may_unlock.take()).arg(elf).run())
    }

    /// Programs the chip and restarts it.
    pub fn program(&self, chip: Chip, elf: &Path) -> Result<()> {
        self.download(chip).arg(elf).run()?;
        self.command("reset", chip).run()
    }

    /// Programs the chip and shows its log, until the user interrupts.
    pub fn run(&self, chip: Chip, elf: &Path) -> Result<ExitStatus> {
        // Boards put the rank where defmt has its timestamp.
        Ok(self
            .command("run", chip)
            .args(["--log-format", "[{t}] {s}"])
            .arg(elf)
            .status()?)
    }

    fn download(&self, chip: Chip) -> Command {
        let mut command = self.command("download", chip);
        command.arg("--verify");
        command
    }

    fn command(&self, verb: &str, chip: Chip) -> Command {
        let mut command = Command::new(&self.program);
        command.args([verb, "--chip", chip.probe_rs_name]);
        command
    }
}
