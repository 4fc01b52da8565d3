//! The MCA parameters `btl_ht_*`, and the settings that follow from them.

use std::error::Error;
use std::ffi::CString;
use std::sync::atomic::{AtomicUsize, Ordering};

use ht_core::Settings;
use ht_host::Options;

use crate::opal::{self, Component, Module};

/// Room for the largest header that Open MPI adds to `rndv_eager_limit`.
const HEADER: usize = 256;

/// A number that Open MPI fills in when it is registered.
pub struct Parameter(AtomicUsize);

impl Parameter {
    pub const fn new(default: usize) -> Self {
        Self(AtomicUsize::new(default))
    }

    #[inline]
    pub fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    /// # Safety
    /// Open MPI is registering `component`.
    pub unsafe fn register(&'static self, component: *mut Component, name: &str, help: &str) {
        let [name, help] = [name, help].map(|text| CString::new(text).unwrap_or_default());
        // SAFETY: Open MPI copies the texts, and the value is static.
        unsafe { opal::ht_opal_parameter(component, name.as_ptr(), help.as_ptr(), self.0.as_ptr()) }
    }
}

pub static JOINT_COPY_SIZE: Parameter = Parameter::new(32 << 10);
pub static STATISTICS: Parameter = Parameter::new(0);
static SINGLE_COPY: Parameter = Parameter::new(1);

/// The settings of ht-core that Open MPI has no parameter for. 0 leaves the last two to ht-host.
static SETTINGS: [(&str, Parameter); 5] = [
    (
        "free_list_num",
        Parameter::new(Settings::HOST.free_list_num as usize),
    ),
    (
        "free_list_inc",
        Parameter::new(Settings::HOST.free_list_inc as usize),
    ),
    (
        "free_list_max",
        Parameter::new(Settings::HOST.free_list_max as usize),
    ),
    ("ring_slots", Parameter::new(0)),
    ("window_size", Parameter::new(0)),
];

fn suits_rank_count(name: &str) -> bool {
    matches!(name, "ring_slots" | "window_size")
}

/// A pool is mapped whole, so unless the user has chosen its size it is less than `possible`.
pub fn pool_size(possible: u64, ranks: usize) -> u64 {
    let is_chosen = |(name, value): &(&str, Parameter)| *name == "window_size" && value.get() != 0;
    let share = (ht_host::internal::address_space() / 4 / ranks) & !0xffff;
    match SETTINGS.iter().any(is_chosen) {
        true => possible,
        false => possible.min(Settings::HOST.window_size).min(share as u64),
    }
}

/// # Safety
/// Open MPI is registering `component`.
pub unsafe fn register(component: *mut Component) {
    // SAFETY: this closure does not outlive the registration of `component`.
    let register = |value: &'static Parameter, name, help: &str| unsafe {
        value.register(component, name, help)
    };
    for setting in Settings::ALL {
        if let Some((name, value)) = SETTINGS.iter().find(|(name, _)| *name == setting.name) {
            let note = if suits_rank_count(name) {
                " (0: to suit the rank count)"
            } else {
                ""
            };
            register(value, name, &format!("{}{note}", setting.meaning));
        }
    }
    register(
        &SINGLE_COPY,
        "single_copy",
        "1 to copy from process to process where the kernel allows it, 0 never to",
    );
    register(
        &JOINT_COPY_SIZE,
        "joint_copy_size",
        "Smallest copy, in bytes, with which the other process is asked to help",
    );
    register(
        &STATISTICS,
        "statistics",
        "1 to print at the end what went to each peer",
    );
}

/// What the parameters ask of ht-host.
pub fn options(module: &Module) -> Result<Options, Box<dyn Error>> {
    let sizes = [
        ("eager_limit", module.eager_limit),
        ("max_send_size", module.max_send_size),
    ];
    if let Some((name, size)) = sizes.iter().find(|(_, size)| *size < HEADER) {
        return Err(format!("{name} is {size}, and must be at least {HEADER}").into());
    }
    let fragment = (module.eager_limit.max(module.max_send_size))
        .max(module.rndv_eager_limit.saturating_add(HEADER));
    let mut options = Options::default();
    options.set("max_send_size", &fragment.to_string())?;
    options.set("single_copy", &SINGLE_COPY.get().to_string())?;
    for (name, value) in &SETTINGS {
        let is_default =
            *name == "free_list_num" && value.get() == Settings::HOST.free_list_num as usize;
        match value.get() {
            0 if *name == "free_list_max" => return Err("free_list_max must be at least 1".into()),
            0 if suits_rank_count(name) => {}
            // Left unset, it follows a smaller free_list_max.
            _ if is_default => {}
            value => _ = options.set(name, &value.to_string())?,
        }
    }
    Ok(options)
}
