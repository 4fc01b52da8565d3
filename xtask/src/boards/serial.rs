//! The serial port that a chip's log comes through.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, ControlModes, OptionalActions};

const BAUD: u32 = include!("../../../boards/support/src/pico/image/baud.in");

/// Opens it to read raw bytes.
pub fn open(device: &Path) -> Result<File> {
    let open = || -> rustix::io::Result<_> {
        let port = rustix::fs::open(
            device,
            OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let mut settings = termios::tcgetattr(&port)?;
        settings.make_raw();
        settings.set_speed(BAUD)?;
        settings.control_modes |= ControlModes::CLOCAL | ControlModes::CREAD;
        termios::tcsetattr(&port, OptionalActions::Now, &settings)?;
        Ok(port.into())
    };
    open().with_context(|| format!("cannot use {} as a serial port", device.display()))
}
