//! How a job on several machines notices a failure, and how it ends.
//!
//! Every link is pinged when it has been silent for a while. The machines' heads form a tree of
//! links, so each machine is watched, and news of a failure reaches all. A process that exits stays
//! until all do, since a peer may yet open a link to it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ht_core::internal::Signal;

use super::home::Remote;
use super::links::Links;
use super::{Link, Network};
use crate::diagnostics::roll::{Presence, Roll};
use crate::guests::GuestJob;
use crate::os::process::at_exit;
use crate::region::{ControlBlock, Stage};

pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// A link is pinged after this share of the timeout.
const PING_SHARE: u32 = 8;
/// Once the wire has failed, the peer's machine has this long to give the true cause.
const GRACE: Duration = Duration::from_secs(1);
/// How long a process waits to hear that its last signals have arrived.
const PARTING: Duration = Duration::from_millis(500);

static LINGERING: OnceLock<(Arc<Network>, Option<&'static Roll>)> = OnceLock::new();

/// When the links were last looked over.
pub(super) struct Rounds(Instant);

impl Rounds {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub fn is_due(&self) -> bool {
        self.0.elapsed() >= WATCH_INTERVAL
    }
}

impl Network {
    fn has_failed(&self) -> bool {
        self.home.memory.exit_status().load(SeqCst) != 0
    }

    /// Pings the links that are quiet, and ends the job if one has been silent for too long.
    pub(super) fn watch(&self, links: &mut Links, rounds: &mut Rounds) {
        if self.is_head && self.has_failed() {
            self.signal_failure(links);
        }
        if !rounds.is_due() {
            return;
        }
        // The time for which this process was stopped does not count: its peers may have been too.
        let passed = std::mem::replace(rounds, Rounds::new())
            .0
            .elapsed()
            .min(2 * WATCH_INTERVAL);
        for peer in self.neighbours.all().filter(|_| self.is_head) {
            if !links.by_peer.contains_key(&peer) {
                links.open(&self.home, peer).ping();
            }
        }
        let (mut quiet, mut has_found_failure) = (Vec::new(), false);
        for (&peer, link) in links.by_peer.iter_mut().filter(|(_, link)| !link.is_closed) {
            let Some(remote) = self.home.remote(peer) else {
                continue;
            };
            link.silence += passed;
            match self.why_lost(link) {
                Some(_) if !self.misses(&remote, link) => {
                    link.is_closed = true;
                    links.wire.forget(peer);
                    self.control().doorbell().ring();
                }
                Some(why) => has_found_failure |= remote.blame(&why),
                None if link.is_answered()
                    && self
                        .timeout
                        .is_some_and(|it| link.silence >= it / PING_SHARE) =>
                {
                    quiet.push(peer);
                }
                None => {}
            }
        }
        for peer in quiet {
            links.open(&self.home, peer).ping();
            links.flush(&self.home, peer);
        }
        if has_found_failure {
            self.signal_failure(links);
        }
    }

    /// Whether the loss of that peer is a failure of the job.
    fn misses(&self, remote: &Remote<'_>, link: &Link) -> bool {
        let has_left = self.home.seat().presence()[0] != 0;
        let is_needed = |job: &GuestJob| !has_left && job.is_connected() || link.open_bulks != 0;
        !remote.pair().has_peer_finalized()
            && remote.visitor.as_ref().is_none_or(|it| is_needed(&it.job))
    }

    fn why_lost(&self, link: &Link) -> Option<String> {
        if let Some(fault) = &link.fault {
            return (link.silence >= GRACE).then(|| format!("the network reports \"{fault}\""));
        }
        let seconds = self.timeout.filter(|&it| link.silence >= it)?.as_secs();
        Some(format!(
            "no answer for {seconds} s (HT_LINK_TIMEOUT); it or its machine has died, or no \
             packets get through"
        ))
    }

    fn signal_failure(&self, links: &mut Links) {
        let status = self.home.memory.exit_status().load(SeqCst) as u8;
        if !self.has_spread_failure.swap(true, SeqCst) {
            self.signal(links, self.neighbours.all(), Signal::Failed(status));
        }
    }

    fn signal(&self, links: &mut Links, peers: impl Iterator<Item = usize>, signal: Signal) {
        for peer in peers {
            let link = links.open(&self.home, peer);
            link.signal(signal);
            link.ping();
            links.flush(&self.home, peer);
        }
    }

    /// Polls until `is_done`, with pauses that grow while nothing comes.
    fn poll_until(&self, mut is_done: impl FnMut(&mut Links) -> bool) {
        const SHORTEST: Duration = Duration::from_micros(20);
        const LONGEST: Duration = Duration::from_millis(20);
        let (mut rounds, mut pause) = (Rounds::new(), SHORTEST);
        loop {
            let mut links = self.links();
            let has_news = self.poll_links(&mut links, true);
            if self.stand_in.is_exiting() {
                self.watch(&mut links, &mut rounds);
            }
            if is_done(&mut links) {
                return;
            }
            drop(links);
            pause = if has_news {
                SHORTEST
            } else {
                (pause + pause / 8).min(LONGEST)
            };
            std::thread::sleep(pause);
        }
    }

    /// Waits a moment for the neighbours' answers.
    fn await_neighbours(&self) {
        let start = Instant::now();
        let is_over = |link: &Link| link.is_answered() || link.fault.is_some();
        self.poll_until(|links| {
            let has_answered = |peer| links.by_peer.get(&peer).is_none_or(is_over);
            self.neighbours.all().all(has_answered) || start.elapsed() >= PARTING
        });
    }

    /// [`spread_failure`](Self::spread_failure), unless that is for another rank of the machine to do.
    pub(crate) fn pass_on_failure(&self, has_found_it: bool) {
        if self.is_head || has_found_it || self.has_spread_failure.load(SeqCst) {
            self.spread_failure();
        }
    }

    /// Tells the next machines that the job has failed, before this process ends.
    pub(crate) fn spread_failure(&self) {
        self.signal_failure(&mut self.links());
        self.await_neighbours();
    }

    /// Waits until the peers have all that the rank has sent, and know that it has left.
    pub(crate) fn deliver_all(&self) {
        let mut links = self.links();
        links.by_peer.values_mut().for_each(Link::ping);
        links.list_all();
        drop(links);
        self.poll_until(|links| {
            let is_served = |(&peer, link): (&usize, &Link)| {
                // A visitor does not stay for this job's end.
                let has_gone = |it: Remote<'_>| {
                    it.pair().has_peer_finalized() && (link.fault.is_some() || it.visitor.is_some())
                };
                link.is_answered() || self.home.remote(peer).is_none_or(has_gone)
            };
            links.by_peer.iter().all(is_served) || self.has_failed()
        });
    }

    /// Stops the thread at the process's exit. With a `roll`, which says which ranks of this machine
    /// have a process, it then lingers.
    pub(super) fn watch_exit(self: &Arc<Self>, roll: Option<&'static Roll>) {
        _ = LINGERING.set((Arc::clone(self), roll));
        at_exit(|| {
            if let Some((network, _)) = LINGERING.get() {
                network.note_exit();
                network.linger_if_exiting();
            }
        });
    }

    /// A program may also finalize in an exit handler, after HT's has run.
    pub(crate) fn linger_if_exiting(&self) {
        let has_left = self.control().stage() == Stage::Finalized;
        if let Some((_, Some(roll))) = LINGERING
            .get()
            .filter(|_| has_left && self.stand_in.is_exiting())
        {
            self.linger(&|rank| roll.presence(rank) == Presence::Gone);
        }
    }

    /// Answers the peers until all ranks exit, or the job fails.
    fn linger(&self, is_gone: &dyn Fn(usize) -> bool) {
        let (memory, directory) = (&self.home.memory, &self.home.directory);
        let is_exiting = |rank| ControlBlock::of(memory, rank).is_exiting();
        is_exiting(self.home.rank).store(1, SeqCst);
        let mut awaited: Vec<_> = directory.beside(self.home.rank).collect();
        if !self.is_head {
            return self.poll_until(|_| {
                memory.may_exit().load(SeqCst) != 0 || self.has_failed() || is_gone(awaited[0])
            });
        }
        let is_closed =
            |links: &Links, peer| links.by_peer.get(&peer).is_some_and(|it| it.is_closed);
        self.poll_until(|links| {
            while awaited
                .pop_if(|rank| is_exiting(*rank).load(SeqCst) != 0 || is_gone(*rank))
                .is_some()
            {}
            let is_done = |child: &usize| links.done.contains(child) || is_closed(links, *child);
            awaited.is_empty() && self.neighbours.children.iter().all(is_done) || self.has_failed()
        });
        if let Some(parent) = self.neighbours.parent.filter(|_| !self.has_failed()) {
            self.signal(&mut self.links(), [parent].into_iter(), Signal::Done);
            self.poll_until(|links| {
                links.is_released || is_closed(links, parent) || self.has_failed()
            });
        }
        if self.has_failed() {
            return self.spread_failure();
        }
        let children = self.neighbours.children.iter().copied();
        self.signal(&mut self.links(), children, Signal::Release);
        memory.may_exit().store(1, SeqCst);
        self.await_neighbours();
    }
}
