//! Finds the headers of an Open MPI that the component supports. The build script and xtask use it.

use std::path::{Path, PathBuf};
use std::process::Command;

const SUPPORTED: &str = "4.1";
const HOW_TO_GET: &str = "sudo apt-get install libopenmpi-dev openmpi-bin, \
    or configure Open MPI 4.1 with --with-devel-headers";

pub struct Headers {
    pub include: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
}

impl Headers {
    /// Asks the compiler wrapper `mpicc`. The error says what to install.
    pub fn of(mpicc: &Path) -> Result<Self, String> {
        let name = mpicc.display();
        let show = |what: &str| {
            let output = Command::new(mpicc).arg(format!("--showme:{what}")).output();
            let output = output.ok().filter(|output| output.status.success());
            (output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()))
                .ok_or(format!("there is no Open MPI at {name}: {HOW_TO_GET}"))
        };
        let banner = show("version")?;
        let version = (banner.split_once("Open MPI "))
            .and_then(|(_, rest)| rest.split_whitespace().next())
            .unwrap_or("of an unknown version");
        if !version.starts_with(&format!("{SUPPORTED}.")) {
            return Err(format!(
                "{name} is from Open MPI {version}, and only {SUPPORTED} is supported"
            ));
        }
        let paths = |list: String| Vec::from_iter(list.split_whitespace().map(PathBuf::from));
        let mut include = paths(show("incdirs")?);
        // The internal headers lie below the public ones, and include each other from there.
        let internal = (include.iter().map(|directory| directory.join("openmpi")))
            .find(|directory| directory.join("opal/mca/btl/btl.h").exists())
            .ok_or(format!(
                "the Open MPI at {name} lacks its internal headers: {HOW_TO_GET}"
            ))?;
        include.push(internal);
        Ok(Self {
            include,
            libraries: paths(show("libdirs")?),
        })
    }
}
