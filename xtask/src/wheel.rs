//! An installed tree as a Python wheel, which pip unpacks at the top of a virtual environment.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

const VERSION: &str = env!("CARGO_PKG_VERSION");

struct Wheel {
    archive: ZipWriter<File>,
    record: String,
}

impl Wheel {
    fn add(&mut self, name: &str, bytes: &[u8], mode: u32) -> Result<()> {
        (self.archive).start_file(name, SimpleFileOptions::default().unix_permissions(mode))?;
        self.archive.write_all(bytes)?;
        let hash = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes));
        self.record += &format!("{name},sha256={hash},{}\n", bytes.len());
        Ok(())
    }

    /// A wheel cannot hold a link, so one becomes a copy.
    fn copy(&mut self, name: &str, file: &Path) -> Result<()> {
        self.add(
            name,
            &fs::read(file)?,
            fs::metadata(file)?.permissions().mode(),
        )
    }
}

/// Packs `tree` into `directory`. `label` marks a special build, such as `+debug`.
pub fn pack(tree: &Path, directory: &Path, label: &str) -> Result<PathBuf> {
    let name = format!("ht_mpi-{VERSION}{label}");
    let tag = format!(
        "py3-none-linux_{}",
        rustix::system::uname().machine().to_string_lossy()
    );
    let path = directory.join(format!("{name}-{tag}.whl"));
    let mut wheel = Wheel {
        archive: ZipWriter::new(File::create(&path)?),
        record: String::new(),
    };
    for entry in WalkDir::new(tree).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        let place = match entry.depth() {
            1 => "dist-info/licenses",
            _ => "data/data",
        };
        if entry.file_type().is_file() {
            let relative = entry.path().strip_prefix(tree)?.display();
            wheel.copy(&format!("{name}.{place}/{relative}"), entry.path())?;
        }
    }
    // Where mpi4py looks when no launcher has pointed the way.
    wheel.copy(
        &format!("{name}.data/data/lib/libmpi.so.12"),
        &tree.join("lib/ht/libmpi.so.12"),
    )?;

    let metadata = format!(
        "Metadata-Version: 2.4\nName: ht-mpi\nVersion: {VERSION}{label}\n\
         Summary: An MPI for shared memory\nLicense-Expression: {}\n\
         License-File: LICENSE-APACHE\nLicense-File: LICENSE-MIT\n",
        env!("CARGO_PKG_LICENSE")
    );
    let format =
        format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n");
    let info = |file| format!("{name}.dist-info/{file}");
    wheel.add(&info("METADATA"), metadata.as_bytes(), 0o644)?;
    wheel.add(&info("WHEEL"), format.as_bytes(), 0o644)?;
    let record = format!("{}{},,\n", wheel.record, info("RECORD"));
    wheel.add(&info("RECORD"), record.as_bytes(), 0o644)?;
    wheel.archive.finish()?;
    Ok(path)
}
