//! What sysfs says about a UIO device.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{major, minor};

/// In a PCI device's configuration space: the high byte of the command register, and its bit.
const COMMAND_HIGH: u64 = 5;
const INTERRUPT_DISABLE: u8 = 1 << 2;

/// The directory of a UIO device.
pub(super) struct Attributes(pub PathBuf);

fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

impl Attributes {
    /// `None` unless `path`, which `metadata` describes, is a UIO device.
    pub fn of(path: &Path, metadata: &Metadata) -> io::Result<Option<Self>> {
        let is_uio = metadata.file_type().is_char_device()
            && (path.canonicalize()?.file_name())
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"uio"));
        let (major, minor) = (major(metadata.rdev()), minor(metadata.rdev()));
        Ok(is_uio.then(|| Self(format!("/sys/dev/char/{major}:{minor}").into())))
    }

    fn read(&self, name: &str) -> io::Result<String> {
        let path = self.0.join(name);
        let text = fs::read_to_string(&path).map_err(naming(&path))?;
        Ok(text.trim().into())
    }

    /// Where a map's memory starts in its first page.
    pub fn map_offset(&self, map: u32) -> io::Result<u64> {
        let text = self.read(&format!("maps/map{map}/offset"))?;
        u64::from_str_radix(text.trim_start_matches("0x"), 16).map_err(io::Error::other)
    }

    /// The configuration space, if the driver leaves it to its user to enable the interrupt there.
    pub fn pci_config(&self) -> io::Result<Option<PciConfig>> {
        if self.read("name")? != "uio_pci_generic" {
            return Ok(None);
        }
        let path = self.0.join("device/config");
        let file = File::options().read(true).write(true).open(&path);
        Ok(Some(PciConfig(file.map_err(naming(&path))?)))
    }
}

pub(super) struct PciConfig(File);

impl PciConfig {
    /// The driver sets Interrupt Disable at each interrupt, and never clears it.
    pub fn enable_interrupt(&self) -> io::Result<()> {
        let mut command = [0];
        self.0.read_exact_at(&mut command, COMMAND_HIGH)?;
        self.0
            .write_all_at(&[command[0] & !INTERRUPT_DISABLE], COMMAND_HIGH)
    }
}

#[cfg(test)]
impl Attributes {
    /// A stand-in in `directory`, for a device whose map 0 starts at `offset`.
    pub fn stand_in(directory: &Path, driver: &str, offset: u64) -> Self {
        for (name, text) in [
            ("name", format!("{driver}\n")),
            ("maps/map0/offset", format!("{offset:#x}\n")),
            ("device/config", "\x7f".repeat(8)),
        ] {
            let path = directory.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Self(directory.into())
    }
}
