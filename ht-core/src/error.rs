//! What can go wrong, and who is at fault.

/// The result of a transport call.
pub type Result<T> = core::result::Result<T, Error>;

/// A failure of the transport. A variant with a `peer` names the rank at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
// A whole word for the tag lets a Cortex-M0+ move results by words and not by bytes.
#[repr(u32)]
pub enum Error {
    #[error("no room to send now; try again after the peer has read")]
    Busy,
    #[error("{0}")]
    Full(Capacity),
    #[error("there is no setting of that name")]
    UnknownSetting,
    #[error("setting {0}")]
    BadSetting(&'static str),
    #[error("a job has 1 to {max} ranks, not {ranks}", max = crate::MAX_RANKS)]
    BadRankCount { ranks: usize },
    #[error("the region has {size} bytes, but these ranks and settings need {needed}")]
    RegionTooSmall { size: usize, needed: usize },
    #[error("the region's header is not valid: {0}")]
    BadHeader(&'static str),
    #[error("rank {peer} is not in the job")]
    NoSuchPeer { peer: usize },
    #[error("the link to rank {peer} is not up")]
    NotConnected { peer: usize },
    #[error("rank {peer} did not start in time")]
    Absent { peer: usize },
    #[error("rank {peer} speaks format versions {oldest} to {newest}, and this rank only {ours}", ours = crate::FORMAT_VERSION)]
    NoCommonVersion {
        peer: usize,
        oldest: u16,
        newest: u16,
    },
    #[error(
        "rank {peer} lays the region out differently; give all ranks the same rank count and settings"
    )]
    LayoutMismatch { peer: usize },
    #[error("rank {peer} was reset; what was on its way to or from it is lost")]
    PeerReset { peer: usize },
    #[error("rank {peer} gave up a message half way")]
    Aborted { peer: usize },
    #[error("rank {peer} wrote invalid data into the region")]
    Corrupt { peer: usize },
    #[error("{length} bytes do not fit in the {room} that there is room for")]
    TooLong { length: usize, room: usize },
    #[error("{length} bytes at offset {offset} are outside the window memory")]
    OutOfRange { offset: usize, length: usize },
    #[error("without cache coherence only rank {peer} may write its window memory")]
    NotCoherent { peer: usize },
    #[error("the deadline passed")]
    TimedOut,
}

/// A table or pool that can fill up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
pub enum Capacity {
    #[error("this rank's storage is full; on a board, raise the size of its Arena")]
    Storage,
    #[error("the endpoint table is too small for the job; raise RANKS in Fixed<RANKS, _>")]
    Endpoints,
    #[error(
        "the fragment table is smaller than free_list_max; raise FRAGMENTS in Fixed<_, FRAGMENTS>"
    )]
    Fragments,
    #[error("window memory is full; raise the setting window_size")]
    Window,
    #[cfg(not(target_os = "none"))]
    #[error("the machine, or this job's cgroup, has too little memory left")]
    Machine,
    #[cfg(not(target_os = "none"))]
    #[error("window memory cannot be mapped; raise `ulimit -v` or vm.max_map_count")]
    AddressSpace,
}

/// Why an operation with a known peer failed: the [`Error`] of the same name, in one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "`Error` describes them")]
pub enum Failure {
    NoStorage,
    NoSuchPeer,
    NotConnected,
    Absent,
    PeerReset,
    NoCommonVersion,
    LayoutMismatch,
    Corrupt,
    Aborted,
}
