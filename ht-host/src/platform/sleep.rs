//! Sleeping until a rank's doorbell rings.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::named::Named;
use crate::network::Network;
use crate::os::now;
use crate::region::{ControlBlock, Memory};

/// The longest sleep of a rank that may miss a ring.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Where a rank's threads sleep.
#[derive(Clone)]
pub(crate) struct Sleeper {
    pub memory: Arc<Memory>,
    pub rank: usize,
    /// Peers count on a `membarrier` that this process is denied.
    pub may_miss_rings: bool,
    /// Whether the launcher is told of a sleep that only a peer can end.
    pub watched: bool,
    /// The job's region, if it has a name. `memory` then holds only this rank's control block,
    /// which could not live in memory that may hold garbage and takes neither atomics nor futexes.
    pub named: Option<Arc<Named>>,
    /// The links to other machines, if the job has several.
    pub network: Option<Arc<Network>>,
}

impl Sleeper {
    #[inline]
    pub fn control(&self) -> ControlBlock<'_> {
        ControlBlock::of(&self.memory, self.rank)
    }

    pub fn sleep(&self, ticket: u32, deadline: Option<Duration>) {
        let control = self.control();
        let left = deadline.map(|deadline| deadline.saturating_sub(now()));
        let poll = self.may_miss_rings.then_some(POLL_INTERVAL);
        let backoff = self.named.as_deref().map(Named::next_sleep);
        let timeout = [left, poll, backoff].into_iter().flatten().min();
        let counts = [
            (self.watched && timeout.is_none()).then(|| control.sleepers()),
            std::thread::panicking().then(|| control.unwinding()),
        ];
        let counts = || counts.iter().flatten();
        counts().for_each(|count| _ = count.fetch_add(1, Ordering::SeqCst));
        let sleep = || control.doorbell().sleep(ticket, timeout);
        match &self.network {
            Some(network) => network.while_asleep(sleep),
            None => sleep(),
        }
        counts().for_each(|count| _ = count.fetch_sub(1, Ordering::SeqCst));
    }
}
