//! What the links need of a network: packets and bulk transfers that arrive, in any order.

use std::os::fd::RawFd;

use ht_core::internal::Bulk;

/// One rank's endpoint. No method blocks.
///
/// # Safety
/// A bulk transfer touches only its range, and no longer once it is reported to have ended.
pub unsafe trait Wire: Send {
    /// Learns where `peer` is, and the key of its endpoint. It comes before all else with that peer.
    fn connect(&mut self, peer: usize, address: &[u8], key: u64);

    /// Sends as many bytes as `fill` says that it has written. False, with no call of it, while too
    /// many packets are on their way to `peer`.
    fn send(&mut self, peer: usize, fill: &mut dyn FnMut(&mut [u8]) -> usize) -> bool;

    /// Starts one side of a transfer.
    ///
    /// # Safety
    /// The range is valid for the access until the transfer has ended.
    unsafe fn start_bulk(&mut self, bulk: Bulk);

    /// Moves things on, and gives `each` what has happened.
    fn poll(&mut self, each: &mut dyn FnMut(Event<'_>));

    /// Stops trying to reach `peer`, whose number may then be given to another.
    fn forget(&mut self, peer: usize);

    /// How a thread can wait until another poll has something to do.
    fn readiness(&mut self) -> Readiness;
}

/// What a poll has found.
#[derive(Debug)]
pub enum Event<'a> {
    /// It may come from anyone, and hold anything.
    Packet(&'a [u8]),
    /// Part of a bulk transfer with that peer has moved. With its own id, that was the last.
    Bulk(usize, Option<u32>),
    /// That peer cannot be reached, for this reason.
    Failed(usize, String),
}

/// When to poll again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// At once.
    Now,
    /// In a moment, since nothing will tell.
    Soon,
    /// When this descriptor, which lasts as long as the wire, is readable.
    On(RawFd),
}
