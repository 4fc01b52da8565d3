//! `ht-log FIRMWARE.elf`: decodes the defmt stream on standard input.
//!
//! It runs on the host. It is apart from xtask because the decoder is slow to compile.

use std::io::{self, Read, Write};
use std::{env, fs};

use anyhow::{Context, Result};
use defmt_decoder::{DecodeError, Frame, Table};

fn main() -> Result<()> {
    let path = env::args_os()
        .nth(1)
        .context("usage: ht-log FIRMWARE.elf")?;
    let elf = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let Some(table) = Table::parse(&elf)? else {
        // Firmware that does not use defmt writes plain text.
        return Ok(io::copy(&mut io::stdin(), &mut io::stdout()).map(drop)?);
    };
    let mut decoder = table.new_stream_decoder();
    let mut chunk = [0; 4096];
    loop {
        match io::stdin().read(&mut chunk)? {
            0 => return Ok(()),
            length => decoder.received(&chunk[..length]),
        }
        loop {
            match decoder.decode() {
                Ok(frame) => show(&frame)?,
                Err(DecodeError::UnexpectedEof) => break,
                Err(DecodeError::Malformed) => eprintln!("ht-log: skipped a damaged log frame"),
            }
        }
    }
}

/// `println!` goes to standard output, and what has a level to standard error.
fn show(frame: &Frame) -> io::Result<()> {
    // Boards put the rank where defmt has its timestamp.
    let rank = frame
        .display_timestamp()
        .map(|rank| format!("[{rank}] "))
        .unwrap_or_default();
    let message = frame.display_message();
    // One write a line, since several nodes may share the terminal.
    match frame.level() {
        None => io::stdout().write_all(format!("{rank}{message}\n").as_bytes()),
        Some(level) => {
            io::stderr().write_all(format!("{rank}{}: {message}\n", level.as_str()).as_bytes())
        }
    }
}
