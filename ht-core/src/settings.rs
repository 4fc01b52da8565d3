//! The tunable sizes, and the table that gives them names.

use crate::Error::{BadSetting, UnknownSetting};
use crate::Result;

macro_rules! settings {
    ($($name:ident: $type:ty, $min:literal..=$max:literal, $meaning:literal;)*) => {
        /// Sizes that shape the region and choose between protocols. Start from [`HOST`](Self::HOST)
        /// or [`SMALL`](Self::SMALL) and assign to fields.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Settings {
            $(
                #[doc = concat!($meaning, ".")]
                pub $name: $type,
            )*
        }

        impl Settings {
            /// Every setting, by name.
            #[doc(hidden)]
            pub const ALL: &[Setting] = &[$(Setting {
                name: stringify!($name),
                meaning: $meaning,
                rule: concat!(stringify!($name), " must be from ", $min, " to ", $max),
                min: $min,
                max: $max,
                get: |settings| settings.$name as u64,
                put: |settings, value| settings.$name = value as $type,
            }),*];

            const fn check_ranges(&self) -> Result<()> {
                $(if !matches!(self.$name as u64, $min..=$max) {
                    return Err(BadSetting(concat!(stringify!($name), " must be from ", $min, " to ", $max)));
                })*
                Ok(())
            }
        }
    };
}

settings! {
    free_list_num: u32, 0..=32768, "Fragments in a rank's free list at the start";
    free_list_inc: u32, 1..=32768, "Fragments by which the free list grows when it is empty";
    free_list_max: u32, 0..=32768, "Most fragments that a rank may have";
    eager_limit: u32, 0..=1073741824, "Largest message, in bytes, sent without waiting for its receive";
    rndv_eager_limit: u32, 0..=16777216, "Bytes of a larger message that travel with its envelope";
    max_send_size: u32, 64..=16777216, "Size of a fragment in bytes";
    rdma_pipeline_send_length: u32, 0..=1073741824, "Bytes of a single-copy message that go through fragments all the same";
    min_rdma_pipeline_size: u32, 1..=4294967295, "Smallest message, in bytes, that uses single copy";
    eager_budget: u32, 0..=1073741824, "Bytes that one rank may send another ahead of its receives";
    ring_slots: u32, 2..=256, "Cache lines in the ring from one rank to another; a power of two";
    cancel_slots: u32, 0..=16777216, "Operations under way up to which a send can be cancelled";
    window_size: u64, 0..=70368744177664, "Bytes of window memory that a rank may allocate";
    start_timeout: u32, 1..=31536000, "Seconds that start-up waits for the other ranks";
}

impl Settings {
    /// For processes: memory is plentiful, and costs nothing until it is touched.
    pub const HOST: Self = Self {
        free_list_num: 16,
        free_list_inc: 8,
        free_list_max: 64,
        eager_limit: 64 << 10,
        // A fragment, so that its two copies hide the handshake.
        rndv_eager_limit: 32 << 10,
        max_send_size: 32 << 10,
        rdma_pipeline_send_length: 0,
        min_rdma_pipeline_size: 32 << 10,
        eager_budget: 2 << 20,
        ring_slots: 128,
        cancel_slots: 1 << 20,
        window_size: 1 << 30,
        start_timeout: 60,
    };

    /// For microcontrollers: two ranks fit in a region of 4 KiB.
    pub const SMALL: Self = Self {
        free_list_num: 2,
        free_list_inc: 1,
        free_list_max: 2,
        eager_limit: 128,
        rndv_eager_limit: 0,
        max_send_size: 256,
        rdma_pipeline_send_length: 0,
        min_rdma_pipeline_size: 32 << 10,
        eager_budget: 384,
        ring_slots: 4,
        cancel_slots: 16,
        window_size: 512,
        start_timeout: 30,
    };

    /// Sets the setting called `name`, in any letter case.
    #[doc(hidden)]
    pub fn set(&mut self, name: &str, value: u64) -> Result<()> {
        let is_named = |setting: &&Setting| setting.name.eq_ignore_ascii_case(name);
        let setting = Self::ALL.iter().find(is_named).ok_or(UnknownSetting)?;
        if !(setting.min..=setting.max).contains(&value) {
            return Err(BadSetting(setting.rule));
        }
        (setting.put)(self, value);
        Ok(())
    }

    /// Checks each value, and the values against each other.
    pub const fn check(&self) -> Result<()> {
        if let Err(error) = self.check_ranges() {
            Err(error)
        } else if !self.ring_slots.is_power_of_two() {
            Err(BadSetting("ring_slots must be a power of two"))
        } else if self.free_list_num > self.free_list_max {
            Err(BadSetting("free_list_num must not be above free_list_max"))
        } else {
            Ok(())
        }
    }
}

/// One entry of [`Settings::ALL`].
#[derive(Debug)]
pub struct Setting {
    /// The name, as Open MPI spells it where it has the same setting.
    pub name: &'static str,
    /// What it means, in one line.
    pub meaning: &'static str,
    rule: &'static str,
    min: u64,
    max: u64,
    get: fn(&Settings) -> u64,
    put: fn(&mut Settings, u64),
}

impl Setting {
    /// Its value in `settings`.
    pub fn value(&self, settings: &Settings) -> u64 {
        (self.get)(settings)
    }
}
