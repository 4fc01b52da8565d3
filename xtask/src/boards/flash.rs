//! `cargo xtask flash`: an app or a project onto a board.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::catalog::{App, BOARDS, Board, Chip, Hardware, RP2040};
use super::emulator::{Boot, Joined, log_decoder, run_rp2040};
use super::exit_like;
use super::firmware::{Firmware, replace};
use super::image::Image;
use super::probe::Probe;
use super::project::Project;
use super::serial;
use crate::shell::Run;

#[derive(clap::Args)]
pub struct Args {
    /// Name the boards and the apps
    #[arg(long, exclusive = true)]
    list: bool,
    /// The board
    #[arg(long, required_unless_present_any = ["list", "project"])]
    board: Option<String>,
    /// An example's name, or the path of a .rs file
    #[arg(long, required_unless_present_any = ["list", "elf", "project"])]
    app: Option<String>,
    /// A project that `cargo xtask new` has made, in place of a board and an app
    #[arg(long, conflicts_with_all = ["board", "app"], value_name = "DIR")]
    project: Option<PathBuf>,
    /// Firmware that is already linked, in place of an app
    #[arg(long, conflicts_with = "app", value_name = "FILE")]
    elf: Option<PathBuf>,
    /// Start it and show its log. On an emulated board, exit as the job does
    #[arg(long)]
    run: bool,
    /// Run an rp2040 image on an emulator, in place of the chip
    #[arg(long, requires = "run")]
    emulate: bool,
    /// How many cores of an emulated board take part [default: up to 4]
    #[arg(short = 'n', long, requires = "run")]
    ranks: Option<u32>,
    /// Write a UF2 file for a chip's USB boot loader, and use no probe
    // A project's runner always passes --run, before the user's options.
    #[arg(long, overrides_with = "run", conflicts_with_all = ["emulate", "ranks", "words"])]
    uf2: bool,
    /// Then show the log that comes from the board's UART, through this serial port
    #[arg(long, requires = "uf2", value_name = "DEVICE")]
    serial: Option<PathBuf>,
    /// Words for an emulated board's command line
    #[arg(last = true, requires = "run")]
    words: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let board = match (&args.board, &args.project) {
        (Some(name), _) => Board::named(name)?,
        (None, Some(directory)) => Project::open(directory)?.board,
        (None, None) => return list(),
    };
    ensure!(
        !args.uf2 || matches!(board.hardware, Hardware::Chip(chip) if chip.uf2_family.is_some()),
        "{} has no USB boot loader; leave out --uf2",
        board.name
    );
    if args.elf.is_some() {
        board.require_one_image("--elf")?;
    }
    match board.hardware {
        Hardware::Chip(chip) => to_chip(args, board, chip),
        Hardware::Emulated(machine) => {
            if args.run {
                machine.qemu().require()?;
                return emulate(args, board);
            }
            let elf = firmware(args, board)?.elf;
            let image = Image::read(&elf)?;
            let path = machine.write_flash(&elf, &image)?;
            println!(
                "wrote {} ({} bytes used); --run boots it",
                path.display(),
                image.bytes.len()
            );
            Ok(())
        }
    }
}

fn list() -> Result<()> {
    println!("boards:");
    for board in BOARDS {
        println!("  {:<16} {}", board.name, board.about);
    }
    println!("apps:");
    for app in App::examples()? {
        println!("  {}", app.name);
    }
    Ok(())
}

fn firmware(args: &Args, board: &'static Board) -> Result<Firmware> {
    match (&args.project, args.elf.clone()) {
        (Some(_), Some(elf)) => Ok(Firmware { board, elf }),
        (Some(directory), None) => Project::open(directory)?.build(),
        (None, Some(elf)) => Firmware::import(board, &elf),
        (None, None) => Firmware::of_app(board, &app(args)?),
    }
}

fn app(args: &Args) -> Result<App> {
    App::named(args.app.as_deref().unwrap_or_default())
}

fn emulate(args: &Args, board: &'static Board) -> Result<()> {
    let joined = Joined::from_environment()?;
    ensure!(
        joined.is_none() || args.ranks.is_none(),
        "the job file gives a node's ranks; leave out -n"
    );
    let cores = joined
        .as_ref()
        .map(|joined| joined.cores)
        .or(args.ranks)
        .unwrap_or(board.cores.min(4));
    ensure!(
        (1..=board.cores).contains(&cores),
        "{} runs 1 to {} ranks, not {cores}",
        board.name,
        board.cores
    );
    let boot = Boot {
        firmware: &firmware(args, board)?,
        cores,
        joined: joined.as_ref(),
        words: &args.words,
    };
    exit_like(boot.run()?)
}

fn to_chip(args: &Args, board: &'static Board, chip: Chip) -> Result<()> {
    ensure!(
        args.ranks.is_none_or(|ranks| ranks == board.cores) && args.words.is_empty(),
        "{} always runs {} ranks and has no command line",
        board.name,
        board.cores
    );
    if args.emulate {
        ensure!(
            board.name == RP2040.name,
            "there is no emulator for {}; leave out --emulate to run it on the chip",
            board.name
        );
        exit_like(run_rp2040(&firmware(args, board)?.elf)?);
    }
    if let (true, Some(family)) = (args.uf2, chip.uf2_family) {
        let port = args.serial.as_deref().map(serial::open).transpose()?;
        let elf = firmware(args, board)?.elf;
        let path = elf.with_extension("uf2");
        let contents = Image::read(&elf)?.to_uf2(family);
        replace(&path, |draft| Ok(fs::write(draft, contents)?))?;
        println!("wrote {}", path.display());
        println!(
            "hold BOOTSEL while you plug the board in, and copy the file to the drive that appears"
        );
        return port.map_or(Ok(()), |port| log_decoder(&elf)?.stdin(port).run());
    }
    let probe = Probe::find().context(match chip.uf2_family {
        Some(_) => "cannot program the chip (--uf2 writes a file and needs no probe)",
        None => "cannot program the chip",
    })?;
    let elf = firmware(args, board)?.elf;
    // Rank 0 starts the other cores, so their images go first.
    let others = (chip.core_images.iter().skip(1))
        .map(|image| Ok(Firmware::of_core(board, image, &app(args)?)?.elf))
        .collect::<Result<Vec<_>>>()?;
    probe.preload(chip, &others)?;
    if args.run {
        exit_like(probe.run(chip, &elf)?);
    }
    probe.program(chip, &elf)
}
