//! A region with a name, for jobs with bare-metal nodes: a file, or a device such as `/dev/uio0`.
//!
//! Nobody makes such a region afresh, so ranks shake hands over whatever it holds. An
//! [`Assignment`] says all that a process must know, and reaches it in `HT_JOB_*` variables.

mod assignment;
mod ownership;
mod place;
mod sysfs;
mod uio;

use std::time::Duration;

use ht_core::{Backoff, Contents, Features, Layout, Region, Settings};

pub use assignment::{Assignment, RegisterWrite, Uio};
pub use place::{Claim, Place};

use crate::os::mapping::Mapping;
use crate::{Options, Result};
use uio::Interrupts;

/// One Linux rank's hold on a named region.
pub(crate) struct Named {
    pub rank: usize,
    pub layout: Layout,
    pub settings: Settings,
    mapping: Mapping,
    pub features: Features,
    interrupts: Option<Interrupts>,
    /// The longest sleep.
    pub poll: Duration,
    pub backoff: Backoff,
    _claim: Claim,
}

impl Named {
    /// `wake` is called, from a thread of its own, for each interrupt of the doorbell's device.
    pub fn open(
        assignment: &Assignment,
        options: &Options,
        wake: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let settings = assignment.settings(options)?;
        let (rank, uio) = (assignment.first_rank, assignment.uio.as_ref());
        let claim = assignment.place.claim(rank..rank + 1)?;
        let (mapping, is_device) = assignment.place.map()?;
        Ok(Self {
            rank,
            layout: Layout::new(assignment.ranks, &settings, Contents::Unknown)?,
            settings,
            mapping,
            features: match is_device {
                true => Features::ALIGNED_ONLY,
                false => Features::BASE,
            },
            interrupts: uio.map(|uio| Interrupts::open(uio, wake)).transpose()?,
            poll: assignment.poll,
            backoff: Backoff::new(assignment.poll),
            _claim: claim,
        })
    }

    pub fn region(&self) -> Region<'_> {
        self.mapping.region()
    }

    /// How long the next sleep may be, given that some peers cannot ring.
    pub fn next_sleep(&self) -> Duration {
        Duration::from_micros(self.backoff.next_micros().into())
    }

    pub fn ring(&self, peer: usize) {
        if let Some(interrupts) = &self.interrupts {
            interrupts.ring(peer);
        }
    }
}
