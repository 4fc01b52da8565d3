//! Rewrites the generated files that the repository keeps: `cargo run -p ht-mpi-api`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use ht_mpi_api::{Implementations, Platform, header, support_page};

fn generated() -> io::Result<[(PathBuf, String); 2]> {
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let find = |platform| Implementations::find(&library.join("src"), platform);
    let support = support_page(&find(Platform::Host)?, &find(Platform::Firmware)?);
    Ok([
        (library.join("include/mpi.h"), header()),
        (library.join("../../docs/support.md"), support),
    ])
}

fn main() -> io::Result<()> {
    for (path, text) in generated()? {
        fs::write(path, text)?;
    }
    Ok(())
}

#[test]
fn the_generated_files_are_current() -> io::Result<()> {
    for (path, text) in generated()? {
        let is_current = fs::read_to_string(&path)? == text;
        assert!(is_current, "{path:?} is stale: `cargo run -p ht-mpi-api`");
    }
    Ok(())
}
