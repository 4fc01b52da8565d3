//! Booting a flash image in an emulator, and decoding its log.

use std::env;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Signal, set_parent_process_death_signal};

use super::catalog::Hardware;
use super::firmware::{Firmware, build_dir, in_boards_workspace, replace};
use super::image::Image;
use crate::shell::Run;
use crate::tools::Tool;
use crate::workspace::cargo;

/// How much of a job's file a guest sees. The mps2-an521 allows no other size.
const WINDOW: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Machine {
    Virt32,
    Virt64,
    An521,
}

impl Machine {
    pub fn qemu(self) -> Tool {
        let misc = "sudo apt-get install qemu-system-misc";
        let (program, install) = match self {
            Self::Virt32 => ("qemu-system-riscv32", misc),
            Self::Virt64 => ("qemu-system-riscv64", misc),
            Self::An521 => ("qemu-system-arm", "sudo apt-get install qemu-system-arm"),
        };
        Tool { program, install }
    }

    /// Writes what the machine boots from, beside `elf`.
    pub fn write_flash(self, elf: &Path, image: &Image) -> Result<PathBuf> {
        let path = elf.with_extension("bin");
        replace(&path, |draft| {
            let mut file = File::create(draft)?;
            file.write_all(&image.bytes)?;
            if self != Self::An521 {
                // QEMU wants a file of the flash's exact size.
                file.set_len(32 << 20)?;
            }
            Ok(())
        })?;
        Ok(path)
    }
}

/// A node's place in a job that `htrun --job` runs.
pub struct Joined {
    file: PathBuf,
    offset: u64,
    size: u64,
    first_rank: u64,
    pub cores: u32,
    ranks: u64,
    start_seconds: u64,
}

impl Joined {
    /// `None` unless `htrun --job` started this process.
    pub fn from_environment() -> Result<Option<Self>> {
        let Some(file) = env::var_os("HT_JOB_REGION") else {
            return Ok(None);
        };
        let number = |name: &str| -> Result<u64> {
            let text =
                env::var(name).with_context(|| format!("HT_JOB_REGION is set, but not {name}"))?;
            text.parse().with_context(|| format!("{name} is `{text}`"))
        };
        Ok(Some(Self {
            file: file.into(),
            offset: number("HT_JOB_OFFSET")?,
            size: number("HT_JOB_BYTES")?,
            first_rank: number("HT_JOB_FIRST_RANK")?,
            cores: number("HT_JOB_OWN_RANKS")?.try_into()?,
            ranks: number("HT_JOB_RANKS")?,
            start_seconds: number("HT_JOB_START_SECONDS")?,
        }))
    }

    /// Makes the file as long as the guest's window.
    fn extend_file(&self) -> Result<()> {
        ensure!(
            self.offset.saturating_add(self.size) <= WINDOW,
            "an emulated board sees only the first 16 MiB of {}; lower the region's offset or size",
            self.file.display()
        );
        let context = || format!("cannot share {} with an emulator", self.file.display());
        if fs::metadata(&self.file).with_context(context)?.len() < WINDOW {
            let file = OpenOptions::new().write(true).open(&self.file);
            file.and_then(|file| file.set_len(WINDOW))
                .with_context(context)?;
        }
        Ok(())
    }

    /// What `boards/support/src/emulated/arguments.rs` reads.
    fn words(&self) -> [String; 5] {
        [
            format!("ranks={}", self.ranks),
            format!("first={}", self.first_rank),
            format!("offset={}", self.offset),
            format!("bytes={}", self.size),
            format!("start_seconds={}", self.start_seconds),
        ]
    }
}

/// One boot of an emulated board.
pub struct Boot<'a> {
    pub firmware: &'a Firmware,
    pub cores: u32,
    pub joined: Option<&'a Joined>,
    /// More words for the firmware's command line.
    pub words: &'a [String],
}

impl Boot<'_> {
    /// Starts the board from its flash image, and shows its log until it stops.
    pub fn run(&self) -> Result<ExitStatus> {
        show_log(self.qemu()?, &self.firmware.elf)
    }

    fn qemu(&self) -> Result<Command> {
        let Firmware { board, elf } = self.firmware;
        let Hardware::Emulated(machine) = board.hardware else {
            bail!("there is no emulator for {}", board.name);
        };
        let mut command = Command::new(machine.qemu().require()?);
        let flash = machine.write_flash(elf, &Image::read(elf)?)?;
        command.args(["-display", "none", "-monitor", "none", "-serial", "none"]);
        // A guest's fences hold against other processes only if QEMU expects several CPUs.
        command.args(["-accel", "tcg,thread=multi"]);

        let mut words = vec![format!("cores={}", self.cores)];
        if let Some(joined) = self.joined {
            joined.extend_file()?;
            words.extend(joined.words());
            let path = escaped(&joined.file.to_string_lossy());
            command.arg("-object").arg(format!(
                "memory-backend-file,id=shared,share=on,size={WINDOW},mem-path={path}"
            ));
        }
        words.extend_from_slice(self.words);
        let arguments: String = words
            .iter()
            .map(|word| format!(",arg={}", escaped(word)))
            .collect();
        command
            .arg("-semihosting-config")
            .arg(format!("enable=on,target=native{arguments}"));

        let shares = self.joined.is_some();
        let flash = escaped(&flash.to_string_lossy());
        if machine == Machine::An521 {
            let memory = if shares { ",memory-backend=shared" } else { "" };
            command.arg("-machine").arg(format!("mps2-an521{memory}"));
            command
                .arg("-device")
                .arg(format!("loader,addr=0x10000000,force-raw=on,file={flash}"));
        } else {
            command.args(["-machine", "virt", "-bios", "none"]);
            command
                .arg("-smp")
                .arg(format!("{},maxcpus={}", self.cores, board.cores));
            command.arg("-drive").arg(format!(
                "if=pflash,unit=0,format=raw,readonly=on,file={flash}"
            ));
            if shares {
                command.args(["-device", "ivshmem-plain,memdev=shared"]);
            }
        }
        Ok(command)
    }
}

/// A value inside one of QEMU's comma-separated options.
fn escaped(text: &str) -> String {
    text.replace(',', ",,")
}

/// Runs an image of the board rp2040 on an emulated chip, and shows its log until it stops.
pub fn run_rp2040(elf: &Path) -> Result<ExitStatus> {
    show_log(rp2040_emulator(elf, None)?, elf)
}

/// The emulator's command for that image. It counts instructions by the word that `meter` names.
pub fn rp2040_emulator(elf: &Path, meter: Option<&str>) -> Result<Command> {
    let image = Image::read(elf)?;
    let flash = elf.with_extension("bin");
    replace(&flash, |draft| Ok(fs::write(draft, &image.bytes)?))?;
    let mut command = Command::new(host_program("rp2040-emulator")?);
    command.arg(flash);
    for symbol in ["HT_EXIT", "_core1_stack_end"].into_iter().chain(meter) {
        let address = image.globals.get(symbol).with_context(|| {
            let elf = elf.display();
            format!("only HT's own images can be emulated, and {elf} has no symbol {symbol}")
        })?;
        command.arg(address.to_string());
    }
    Ok(command)
}

fn show_log(mut emulator: Command, elf: &Path) -> Result<ExitStatus> {
    let mut decoder = log_decoder(elf)?;
    let die_with_xtask = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
    // SAFETY: it is a plain system call, which is allowed between fork and exec.
    unsafe { emulator.pre_exec(die_with_xtask) };
    let mut emulator = emulator
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start the emulator")?;
    (decoder.stdin(emulator.stdout.take().expect("piped above"))).run()?;
    Ok(emulator.wait()?)
}

/// A command that decodes the log of `elf` from its standard input.
pub fn log_decoder(elf: &Path) -> Result<Command> {
    let mut decoder = Command::new(host_program("ht-log")?);
    decoder.arg(elf);
    Ok(decoder)
}

/// Builds a package of the `boards` workspace that runs on the host.
pub fn host_program(package: &str) -> Result<PathBuf> {
    in_boards_workspace(cargo(["build", "--quiet", "--package", package])).run()?;
    Ok(build_dir().join("debug").join(package))
}
