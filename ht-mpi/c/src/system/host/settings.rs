//! The settings of this process, which a tool may change until MPI starts.

use std::sync::{Mutex, PoisonError};
use std::vec::Vec;

use ht_host::internal::{Listing, join_as, launched_size};
use ht_host::{Host, Options, Result};

#[derive(Default)]
struct Settings {
    /// What tools have written, which overrides the environment.
    written: Options,
    /// Once the rank has joined.
    in_force: Option<Vec<Listing>>,
}

fn with_settings<T>(action: impl FnOnce(&mut Settings) -> T) -> T {
    static SETTINGS: Mutex<Option<Settings>> = Mutex::new(None);
    let mut settings = SETTINGS.lock().unwrap_or_else(PoisonError::into_inner);
    action(settings.get_or_insert_default())
}

pub(super) fn join() -> Result<Host> {
    with_settings(|settings| {
        let host = join_as(settings.written.clone().over_env()?)?;
        settings.in_force = Some(host.options()?.list(1)?);
        Ok(host)
    })
}

/// Each setting, with the value that the rank has or would get.
pub fn list() -> Result<Vec<Listing>> {
    with_settings(|settings| match &settings.in_force {
        Some(listings) => Ok(listings.clone()),
        None => settings.written.clone().over_env()?.list(launched_size()),
    })
}

/// `None` once it is too late.
pub fn set(name: &str, value: &str) -> Option<Result<()>> {
    with_settings(|settings| {
        settings.in_force.is_none().then(|| {
            let mut changed = settings.written.clone();
            changed.set(name, value)?.settings(launched_size())?;
            settings.written = changed;
            Ok(())
        })
    })
}
