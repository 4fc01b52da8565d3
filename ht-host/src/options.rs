//! Settings as users write them: in code, in `HT_*` variables, or after `htrun --set`.

use std::ffi::OsString;

use ht_core::{Settings, internal::Setting};

use crate::error::{Error, Result};

/// A setting that only hosts have.
pub(crate) struct HostSetting {
    pub name: &'static str,
    meaning: &'static str,
    default: u64,
    values: Values,
}

#[derive(Clone, Copy)]
enum Values {
    Switch,
    UpTo(u64),
    /// Any of these names, as a bit for each.
    SomeOf(&'static [&'static str]),
}

impl Values {
    fn parse(self, name: &str, text: &str) -> std::result::Result<u64, String> {
        match self {
            Self::Switch => switch(text),
            Self::UpTo(max) => match number(text)? {
                value if value > max => Err(format!("{name} must be from 0 to {max}")),
                value => Ok(value),
            },
            Self::SomeOf(names) => {
                let words = text.split(',').map(str::trim);
                let mut words = words.filter(|word| !word.eq_ignore_ascii_case("none"));
                let bits = words.try_fold(0, |bits, word| {
                    Some(bits | 1 << names.iter().position(|it| it.eq_ignore_ascii_case(word))?)
                });
                bits.ok_or_else(|| format!("expected none, or some of {}", names.join(",")))
            }
        }
    }

    fn text(self, value: u64) -> String {
        match (self, value) {
            (Self::Switch, 0) => "off".into(),
            (Self::Switch, _) => "on".into(),
            (Self::UpTo(_), _) => value.to_string(),
            (Self::SomeOf(_), 0) => "none".into(),
            (Self::SomeOf(names), _) => {
                let chosen = (0..names.len()).filter(|bit| value >> bit & 1 != 0);
                chosen.map(|bit| names[bit]).collect::<Vec<_>>().join(",")
            }
        }
    }
}

pub(crate) const SINGLE_COPY: HostSetting = HostSetting {
    name: "single_copy",
    meaning: "Whether large messages go straight from process to process, where the kernel allows it",
    default: 1,
    values: Values::Switch,
};
pub(crate) const SPIN_TIME: HostSetting = HostSetting {
    name: "spin_time",
    meaning: "Microseconds that a waiting rank spins, if every rank has a CPU",
    default: 50,
    values: Values::UpTo(3_600_000_000),
};
pub(crate) const YIELD_TIME: HostSetting = HostSetting {
    name: "yield_time",
    meaning: "Microseconds that it then offers its CPU to others, before it sleeps",
    default: 3000,
    values: Values::UpTo(3_600_000_000),
};
pub(crate) const DETECT_DEADLOCK: HostSetting = HostSetting {
    name: "detect_deadlock",
    meaning: "Whether a job in which no rank can go on is ended",
    default: 1,
    values: Values::Switch,
};
pub(crate) const LINK_TIMEOUT: HostSetting = HostSetting {
    name: "link_timeout",
    meaning: "Seconds that a rank on another machine may be silent before the job is ended; 0 for no limit",
    default: 30,
    values: Values::UpTo(31_536_000),
};
pub(crate) const USE_NETWORK: HostSetting = HostSetting {
    name: "use_network",
    meaning: "Whether a job on one machine opens libfabric, to connect to jobs on others",
    default: 0,
    values: Values::Switch,
};
pub(crate) const CHECK: HostSetting = HostSetting {
    name: "check",
    meaning: "Whether the ranks look for mistakes in their use of MPI, as with `htrun --check`",
    default: 0,
    values: Values::Switch,
};
pub(crate) const CHECK_GO_ON: HostSetting = HostSetting {
    name: "check_go_on",
    meaning: "Whether a checked job goes on after a finding",
    default: 0,
    values: Values::Switch,
};
pub(crate) const CHECK_SKIP: HostSetting = HostSetting {
    name: "check_skip",
    meaning: "The classes of finding that a checked job leaves out",
    default: 0,
    values: Values::SomeOf(&[
        "types",
        "collectives",
        "buffering",
        "buffers",
        "conflicts",
        "leftovers",
    ]),
};
const HOST_SETTINGS: [HostSetting; 9] = [
    SINGLE_COPY,
    SPIN_TIME,
    YIELD_TIME,
    DETECT_DEADLOCK,
    LINK_TIMEOUT,
    USE_NETWORK,
    CHECK,
    CHECK_GO_ON,
    CHECK_SKIP,
];

/// The settings of a job on a host. What is not set has a default that suits the rank count.
///
/// ```
/// let mut options = ht_host::Options::default();
/// options.set("eager_limit", "64 KiB")?;
/// assert_eq!(options.settings(4)?.eager_limit, 65536);
/// # Ok::<(), ht_host::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The last entry for a name counts.
    chosen: Vec<(&'static str, u64)>,
}

/// One line of `htrun --info`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing {
    /// The setting's name.
    pub name: &'static str,
    /// Its value, in a form that [`Options::set`] takes.
    pub value: String,
    /// What it means.
    pub meaning: &'static str,
    /// What kind of value it has.
    pub form: Form,
    /// Whether all ranks of a job must have one value.
    pub is_shared: bool,
}

/// The kind of a setting's value, with the value if that is a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A size, a count or a time.
    Number(u64),
    /// On or off.
    Switch(bool),
    /// Names, with commas between them.
    Names,
}

impl From<Settings> for Options {
    fn from(settings: Settings) -> Self {
        let entry = |setting: &Setting| (setting.name, setting.value(&settings));
        let chosen = Settings::ALL.iter().map(entry).collect();
        Self { chosen }
    }
}

impl Options {
    /// Sets one setting. Sizes may have a unit (`64K`, `64 KiB`), which is a power of 1024.
    pub fn set(&mut self, name: &str, value: &str) -> Result<&mut Self> {
        self.set_as(name.trim(), name.trim(), value)?;
        Ok(self)
    }

    /// `written` is the name as the user gave it, for messages.
    fn set_as(&mut self, written: &str, name: &str, text: &str) -> Result<()> {
        let name = name.to_ascii_lowercase().replace('-', "_");
        let bad = |reason: String| Error::BadValue {
            name: written.into(),
            value: text.into(),
            reason,
        };
        if let Some(setting) = HOST_SETTINGS.iter().find(|setting| setting.name == name) {
            let value = setting.values.parse(&name, text).map_err(bad)?;
            self.chosen.push((setting.name, value));
        } else if let Some(setting) = Settings::ALL.iter().find(|setting| setting.name == name) {
            let value = number(text).map_err(bad)?;
            let mut trial = Settings::HOST;
            let checked = trial.set(setting.name, value);
            checked.map_err(|error| bad(error.to_string()))?;
            self.chosen.push((setting.name, value));
        } else {
            return Err(Error::UnknownSetting {
                name: written.into(),
                nearest: near_miss(&name),
            });
        }
        Ok(())
    }

    /// These options, overridden by the `HT_*` variables of the environment.
    #[doc(hidden)]
    pub fn with_env(self) -> Result<Self> {
        self.with_variables(std::env::vars_os())
    }

    /// The `HT_*` variables of the environment, overridden by these options.
    #[doc(hidden)]
    pub fn over_env(self) -> Result<Self> {
        Self::default().with_env()?.with_variables(self.variables())
    }

    pub(crate) fn with_variables(
        mut self,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self> {
        for (variable, value) in variables {
            let variable = variable.to_string_lossy();
            let Some(name) = variable.strip_prefix("HT_") else {
                continue;
            };
            // `HT_NAME= htrun ...` is how a shell user takes a variable back. Other software has
            // variables that start with `HT_` too.
            if !value.is_empty() && near_miss(name).is_some() {
                self.set_as(&variable, name, &value.to_string_lossy())?;
            }
        }
        Ok(self)
    }

    /// What has been set, as environment variables.
    #[doc(hidden)]
    pub fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let variable = |name: &str| format!("HT_{}", name.to_ascii_uppercase()).into();
        let chosen = self.chosen.iter();
        chosen.map(move |&(name, value)| {
            let setting = HOST_SETTINGS.iter().find(|setting| setting.name == name);
            let text = setting.map_or_else(|| value.to_string(), |it| it.values.text(value));
            (variable(name), text.into())
        })
    }

    pub(crate) fn chosen(&self, name: &str) -> Option<u64> {
        let last = self.chosen.iter().rfind(|(chosen, _)| *chosen == name);
        last.map(|&(_, value)| value)
    }

    pub(crate) fn get(&self, setting: &HostSetting) -> u64 {
        self.chosen(setting.name).unwrap_or(setting.default)
    }

    /// The transport's settings for a job of `ranks` ranks.
    pub fn settings(&self, ranks: usize) -> Result<Settings> {
        let mut settings = Settings::HOST;
        settings.window_size = default_window(ranks.max(1) as u64);
        // The rings of a job in which all talk to all grow with the square of its size.
        settings.ring_slots = settings.ring_slots.min(match ranks {
            ..=64 => u32::MAX,
            65..=256 => 64,
            _ => 32,
        });
        self.applied_to(settings)
    }

    /// `settings`, with what has been set in their place.
    pub(crate) fn applied_to(&self, mut settings: Settings) -> Result<Settings> {
        for setting in Settings::ALL {
            if let Some(value) = self.chosen(setting.name) {
                settings.set(setting.name, value)?;
            }
        }
        if self.chosen("free_list_num").is_none() {
            settings.free_list_num = settings.free_list_num.min(settings.free_list_max);
        }
        settings.check()?;
        Ok(settings)
    }

    /// Every setting, with the value that it has in a job of `ranks` ranks.
    #[doc(hidden)]
    pub fn list(&self, ranks: usize) -> Result<Vec<Listing>> {
        let settings = self.settings(ranks)?;
        let transport = Settings::ALL.iter().map(|setting| Listing {
            name: setting.name,
            value: setting.value(&settings).to_string(),
            meaning: setting.meaning,
            form: Form::Number(setting.value(&settings)),
            is_shared: true,
        });
        let host = HOST_SETTINGS.iter().map(|setting| Listing {
            name: setting.name,
            value: setting.values.text(self.get(setting)),
            meaning: setting.meaning,
            form: match setting.values {
                Values::Switch => Form::Switch(self.get(setting) != 0),
                Values::UpTo(_) => Form::Number(self.get(setting)),
                Values::SomeOf(_) => Form::Names,
            },
            is_shared: setting.name == CHECK.name,
        });
        Ok(transport.chain(host).collect())
    }
}

/// Window memory is a hole in the region's file until it is used, so only that file's size counts.
fn default_window(ranks: u64) -> u64 {
    const MORE_THAN_ANY_MACHINE: u64 = 1 << 46;
    let room = crate::os::files::size_limit().min(usize::MAX as u64) / 4;
    (room / ranks).min(MORE_THAN_ANY_MACHINE) & !0xffff
}

/// The setting whose name is `name`, or differs from it only by a typing mistake: by case,
/// by separators, and by one letter and another for each ten.
fn near_miss(name: &str) -> Option<&'static str> {
    let letters = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    let name = letters(name);
    let transport = Settings::ALL.iter().map(|setting| setting.name);
    transport
        .chain(HOST_SETTINGS.iter().map(|setting| setting.name))
        .map(|known| (strsim::osa_distance(&letters(known), &name), known))
        .filter(|(mistakes, known)| *mistakes <= 1 + known.len() / 10)
        .min()
        .map(|(_, known)| known)
}

/// A whole number, perhaps with a unit that is a power of 1024.
pub fn number(text: &str) -> std::result::Result<u64, String> {
    // "1.000" and "1,000" mean different things to different people.
    let whole = Some(text.trim()).filter(|text| !text.contains(['.', ',']));
    let units = parse_size::Config::new().with_binary();
    let size = whole.and_then(|text| units.parse_size(text).ok());
    size.ok_or_else(|| "expected a whole number, such as 4096, 64K or 2 MiB".into())
}

fn switch(text: &str) -> std::result::Result<u64, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "on" | "yes" | "true" => Ok(1),
        "0" | "off" | "no" | "false" => Ok(0),
        _ => Err("expected on or off".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(variables: &[(&str, &str)]) -> Result<Options> {
        Options::default().with_variables(
            variables
                .iter()
                .map(|&(name, value)| (name.into(), value.into())),
        )
    }

    #[test]
    fn sizes_as_people_type_them() {
        for text in ["65536", "64K", "64k", "64 KiB", "64kb", " 64K\r", "65_536"] {
            let options = from(&[("HT_EAGER_LIMIT", text)]).unwrap();
            assert_eq!(options.settings(2).unwrap().eager_limit, 65536, "{text:?}");
        }
    }

    #[test]
    fn bad_values_are_refused_with_the_name_as_written() {
        for text in [
            "-1",
            "lots",
            "1.000",
            "1,000",
            "64 Q",
            "2G",
            "99999999999999999999999",
        ] {
            let message = from(&[("HT_EAGER_LIMIT", text)]).unwrap_err().to_string();
            assert!(
                message.contains("HT_EAGER_LIMIT") && message.contains(text),
                "{message}"
            );
        }
        assert!(from(&[("HT_SINGLE_COPY", "2")]).is_err());
        assert!(from(&[("HT_SPIN_TIME", "1T")]).is_err());
    }

    #[test]
    fn only_near_misses_of_a_setting_are_refused() {
        for name in [
            "HT_RANK",
            "HT_SIZE",
            "HT_CC",
            "HT_JOB_RANKS",
            "HT_TEST_SEED",
            "HT_HOME",
            "HT_ROOT",
            "HT_CACHE",
            "HT_CLOCK",
            "HT_SIM_TIME",
            "HT_START_TIME",
            "HT_",
            "HTML",
        ] {
            assert!(from(&[(name, "x")]).unwrap().chosen.is_empty(), "{name}");
        }
        from(&[("HT_EAGER_LIMIT", ""), ("HT_EAGRE_LIMIT", "")]).unwrap();
        for (name, meant) in [
            ("HT_EAGRE_LIMIT", "eager_limit"),
            ("HT_EAGERLIMIT", "eager_limit"),
            ("HT_EGER_LIMT", "eager_limit"),
            ("HT_CHECKS", "check"),
            ("HT_detect_deadlocks", "detect_deadlock"),
            ("HT_FREE_LIST_MAXI", "free_list_max"),
        ] {
            let message = from(&[(name, "1")]).unwrap_err().to_string();
            assert!(
                message.contains(name) && message.contains(meant),
                "{message}"
            );
        }
        let message = Options::default().set("home", "1").unwrap_err().to_string();
        assert!(
            message.starts_with("unknown setting \"home\"; `"),
            "{message}"
        );
    }

    #[test]
    fn every_listed_value_can_be_set_again() {
        let mut options = Options::default();
        for listing in Options::default().list(4).unwrap() {
            options.set(listing.name, &listing.value).unwrap();
        }
        assert_eq!(
            options.settings(4).unwrap(),
            Options::default().settings(4).unwrap()
        );
    }

    #[test]
    fn a_small_maximum_lowers_the_initial_size_unless_that_was_set() {
        assert_eq!(
            from(&[("HT_FREE_LIST_MAX", "2")])
                .unwrap()
                .settings(2)
                .unwrap()
                .free_list_num,
            2
        );
        assert!(
            from(&[("HT_FREE_LIST_MAX", "2"), ("HT_FREE_LIST_NUM", "3")])
                .unwrap()
                .settings(2)
                .is_err()
        );
    }

    #[cfg(target_pointer_width = "64")]
    #[test]
    fn the_largest_job_fits_a_39_bit_address_space() {
        let settings = Options::default().settings(ht_core::MAX_RANKS).unwrap();
        let layout =
            ht_core::Layout::new(ht_core::MAX_RANKS, &settings, ht_core::Contents::Zeroed).unwrap();
        assert!((layout.window(0).start as u64) < 1 << 38);
    }
}
