//! What a platform offers whose job has several machines.

use crate::Features;

/// Bytes that go from one rank's buffer straight to that of a remote peer.
#[derive(Clone, Copy, Debug)]
pub struct Bulk {
    /// The other rank.
    pub peer: usize,
    /// Whether this rank has the source.
    pub sends: bool,
    /// The start of this rank's range.
    pub start: *mut u8,
    /// The bytes in it, which are not 0.
    pub length: usize,
    /// The id of the receive, by which both sides know the transfer.
    pub receive: u32,
    /// The id of this rank's own operation.
    pub own: u32,
}

/// The links to a rank's *remote* peers, which are those on other machines.
///
/// Each machine has a region that is laid out for the whole job, and a link keeps a pair's parts of
/// two such regions alike. So frames to a remote peer are written as any others, and
/// [`Platform::ring`](super::Platform::ring) sends them off. Links go on while the rank computes or sleeps.
///
/// # Safety
/// A bulk transfer touches only its range, and no longer once it is reported to have ended.
pub unsafe trait Network: Sync {
    /// A number that `peer` has in common with just the ranks that it shares memory with.
    fn machine_of(&self, peer: usize) -> u64;

    /// Takes in what has come. A rank that waits does so in [`Platform::pause`](super::Platform::pause).
    fn poll(&self);

    /// Starts one side of a transfer. The receiver's comes first.
    ///
    /// # Safety
    /// The range is valid for the access until the transfer has ended.
    unsafe fn start_bulk(&self, bulk: Bulk);

    /// The [`own`](Bulk::own) id of a transfer with `peer` that has ended, once for each.
    fn take_ended_bulk(&self, peer: usize) -> Option<u32>;

    /// Tells `peer` the new value of one of this rank's cancel words.
    fn send_cancel(&self, peer: usize, slot: u32, word: u32);

    /// Whether the count of claims that this rank has from `peer` is later than all those cancels.
    fn has_answered_cancels(&self, peer: usize) -> bool;

    /// Ends the job, since `peer` has sent invalid data while it may have buffers in use.
    fn refuse(&self, peer: usize) -> !;

    /// Queues bytes for the service of `peer`. Parcels keep their order, and go at the next ring at
    /// the latest.
    fn send_parcel(&self, peer: usize, bytes: &[u8]);

    /// Gives `each` the parcels that have come, with their senders. False if there were none.
    fn take_parcels(&self, each: &mut dyn FnMut(usize, &[u8])) -> bool;
}

impl Features {
    /// The platform has a network. Only for a zeroed region.
    #[doc(hidden)]
    pub const NETWORK: Self = Self(1 << 27);
}
