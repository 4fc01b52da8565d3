//! Finds the headers of an Open MPI that the component supports. The build script and xtask use it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

const SUPPORTED: [&str; 2] = ["4.1", "5.0"];
const HOW_TO_GET: &str = "sudo apt-get install libopenmpi-dev openmpi-bin";

/// Has the Makefile of a configured source print its version and then where its headers are.
const SHOW_SOURCE: &str = "--eval=ht-show: ; @echo $(PACKAGE_VERSION) -I$(abs_top_srcdir) \
    -I$(abs_top_srcdir)/opal/include -I$(abs_top_builddir)/opal/include $(CPPFLAGS)";

pub struct Headers {
    /// One of those that are supported.
    pub series: &'static str,
    pub include: Vec<PathBuf>,
    /// Where `libopen-pal` is. Open MPI's own build has none yet, and does the linking.
    pub libraries: Vec<PathBuf>,
}

/// Returns the series of `version`, which is that of the Open MPI at `place`.
pub fn check_version(place: &Path, version: &str) -> Result<&'static str, String> {
    let series = (SUPPORTED.into_iter()).find(|series| version.starts_with(&format!("{series}.")));
    series.ok_or(format!(
        "{} is from Open MPI {version}, and only {} are supported",
        place.display(),
        SUPPORTED.join(" and ")
    ))
}

fn words(program: impl AsRef<OsStr>, arguments: &[&OsStr]) -> Option<Vec<String>> {
    let mut command = Command::new(program);
    let output = (command
        .args(arguments)
        .env_remove("MAKEFLAGS")
        .output()
        .ok())
    .filter(|output| output.status.success())?;
    let text = String::from_utf8_lossy(&output.stdout);
    Some(text.split_whitespace().map(str::to_owned).collect())
}

impl Headers {
    /// Of the installation with the compiler wrapper `mpicc`. They come from `source`, if that
    /// names where the same series was configured. The error says what to install.
    pub fn of(mpicc: &Path, source: Option<&Path>) -> Result<Self, String> {
        let name = mpicc.display();
        let show = |what: &str| {
            words(mpicc, &[format!("--showme:{what}").as_ref()])
                .ok_or(format!("there is no Open MPI at {name}: {HOW_TO_GET}"))
        };
        let banner = show("version")?;
        let version = banner.iter().skip_while(|word| *word != "MPI").nth(1);
        let series = check_version(mpicc, version.map_or("of an unknown version", |it| it))?;
        let libraries = Vec::from_iter(show("libdirs")?.into_iter().map(PathBuf::from));
        if let Some(source) = source {
            let configured = Self::in_source(source)?;
            if configured.series != series {
                let (source, other) = (source.display(), configured.series);
                return Err(format!(
                    "{name} is from Open MPI {series}, but {source} from {other}"
                ));
            }
            return Ok(Self {
                libraries,
                ..configured
            });
        }
        let mut include = Vec::from_iter(show("incdirs")?.into_iter().map(PathBuf::from));
        // The internal headers lie below the public ones, and include each other from there.
        let internal = (include.iter().map(|directory| directory.join("openmpi")))
            .find(|directory| directory.join("opal/mca/btl/btl.h").exists())
            .ok_or(format!(
                "the Open MPI at {name} lacks its internal headers: on Debian, {HOW_TO_GET}; \
                 elsewhere, configure the source of Open MPI {series} and add --open-mpi-source DIR"
            ))?;
        include.push(internal);
        Ok(Self {
            series,
            include,
            libraries,
        })
    }

    /// Of the Open MPI that `configure` has set up in `directory`.
    pub fn in_source(directory: &Path) -> Result<Self, String> {
        let options = ["-s", "--old-file=Makefile", SHOW_SOURCE, "ht-show", "-C"].map(OsStr::new);
        let words = (directory.join("opal/include/opal_config.h").exists())
            .then(|| words("make", &[&options[..], &[directory.as_os_str()]].concat()))
            .flatten();
        let (version, flags) =
            (words.as_ref().and_then(|words| words.split_first())).ok_or(format!(
                "make finds no configured Open MPI in {}: run its configure there",
                directory.display()
            ))?;
        let include = (flags.iter().filter_map(|flag| flag.strip_prefix("-I")))
            .map(|relative| directory.join(relative))
            .collect();
        Ok(Self {
            series: check_version(directory, version)?,
            include,
            libraries: Vec::new(),
        })
    }
}
