//! The constants of the region's format that several modules need.

/// The size of a cache line in the wire format.
pub const LINE: usize = 64;
/// The most ranks in a job.
pub const MAX_RANKS: usize = 4096;
/// The most ranks that one rank knows, of its own job and of those that it is connected to.
pub const MAX_PEERS: usize = 4 * MAX_RANKS;
/// The version of the wire format that this release speaks.
pub const FORMAT_VERSION: u16 = 1;

pub(crate) const PAGE: usize = 4096;

/// The offsets of the words in a rank's presence line, and the bits of the first.
pub(crate) mod presence {
    /// 0 when awake, or else [`ASLEEP`] and perhaps [`WANTS_CREDIT`].
    pub const SLEEP: usize = 0;
    /// How many sends the rank has tried to cancel.
    pub const CANCELS: usize = 4;
    /// 1 once the rank has finalized.
    pub const FINALIZED: usize = 8;
    /// The scopes in which the rank may still send.
    pub const SCOPES: usize = 12;

    pub const ASLEEP: u32 = 1;
    pub const WANTS_CREDIT: u32 = 2;
}
