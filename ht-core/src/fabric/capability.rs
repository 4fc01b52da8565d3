//! What a job may do beyond the base protocol. This is the one place that decides it.

use crate::{Fabric, Features, Platform};

/// A protocol that only some regions have.
#[derive(Clone, Copy)]
pub(crate) enum Capability {
    /// Links are up from the start and no rank is ever reset, so there is no handshake.
    PermanentLinks,
    /// A sender announces itself before its first frame, and only announced rings are polled.
    Announcements,
    /// A large message may be copied straight from the sender's buffer to the receiver's.
    SingleCopy,
    /// Ranks of other jobs may be peers.
    Guests,
    /// Frames may be written and read where they lie, with ordinary loads and stores.
    InPlaceFrames,
}

impl<P: Platform> Fabric<P> {
    /// Whether this rank may use `capability`.
    #[inline(always)]
    pub(crate) fn allows(&self, capability: Capability) -> bool {
        use Capability::*;
        // The format has the first four in a zeroed region, and none in any other.
        let in_format = P::has_capabilities() && self.layout().is_zeroed();
        match capability {
            PermanentLinks | Announcements | SingleCopy | Guests => in_format,
            InPlaceFrames => {
                let special = Features::ALIGNED_ONLY.with(Features::NON_COHERENT);
                !self.features().has(special)
            }
        }
    }
}
