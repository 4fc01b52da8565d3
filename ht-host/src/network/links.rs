//! All the links of a rank, and the wire that they share. A link is made when it is first used.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ht_core::internal::{Header, Signal};
use zerocopy::FromBytes;

use super::home::{Home, Remote};
use super::link::{Arrival, Link};
use super::wire::{Event, Wire};

/// Credit that is not urgent waits for a packet to carry it for so many polls.
const CREDIT_POLLS: u32 = 64;

/// What a poll has brought the rank.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    pub any: bool,
    pub ended_bulks: u32,
}

pub(super) struct Links {
    pub wire: Box<dyn Wire>,
    pub by_peer: BTreeMap<usize, Link>,
    /// The peers whose links may have something to send.
    listed: Vec<usize>,
    /// Polls since all credit was last sent.
    credit_age: u32,
    pub parcels: VecDeque<(usize, Vec<u8>)>,
    /// The heads of other machines that have said that they are done.
    pub done: Vec<usize>,
    pub is_released: bool,
}

impl Links {
    pub fn new(wire: Box<dyn Wire>) -> Self {
        Self {
            wire,
            by_peer: BTreeMap::new(),
            listed: Vec::new(),
            credit_age: 0,
            parcels: VecDeque::new(),
            done: Vec::new(),
            is_released: false,
        }
    }

    /// The link to `peer`, which the next poll sends from.
    pub fn open(&mut self, home: &Home, peer: usize) -> &mut Link {
        let link = self.by_peer.entry(peer).or_insert_with(|| {
            home.remote(peer).inspect(|it| it.connect(&mut *self.wire));
            Link::default()
        });
        list(&mut self.listed, peer, link);
        link
    }

    /// Sends what the rank has written for `peer`.
    pub fn flush(&mut self, home: &Home, peer: usize) {
        let Some(remote) = home.remote(peer) else {
            return;
        };
        match self.by_peer.get_mut(&peer) {
            Some(link) => {
                let has_sent_all = send(&mut *self.wire, &remote, link, false);
                if !has_sent_all {
                    list(&mut self.listed, peer, link);
                }
            }
            None if Link::default().has_news(remote.pair()) => {
                self.open(home, peer);
                self.flush(home, peer);
            }
            None => {}
        }
    }

    /// Has the next poll look at every link.
    pub fn list_all(&mut self) {
        for (&peer, link) in &mut self.by_peer {
            list(&mut self.listed, peer, link);
        }
    }

    pub fn has_unsent(&self) -> bool {
        !self.listed.is_empty()
    }

    /// Takes in what has come, and sends what is due. If it is `thorough`, so is all credit.
    pub fn poll(&mut self, home: &Home, thorough: bool) -> News {
        let (mut news, mut newcomers) = (News::default(), Vec::new());
        self.wire.poll(&mut |event| {
            let Some(remote) = peer_of(&event, home) else {
                return;
            };
            let (peer, pair) = (remote.place, remote.pair());
            let link = self.by_peer.entry(peer).or_insert_with(|| {
                newcomers.push(peer);
                Link::default()
            });
            news.any = true;
            match event {
                Event::Failed(_, reason) => _ = link.fault.get_or_insert(reason),
                Event::Bulk(_, ended) => {
                    link.silence = Duration::ZERO;
                    link.ended_bulks.extend(ended);
                    link.open_bulks -= usize::from(ended.is_some());
                    news.ended_bulks += u32::from(ended.is_some());
                }
                Event::Packet(packet) => {
                    let received = link.receive(pair, packet, &mut |arrival| match arrival {
                        Arrival::Parcel(bytes) => self.parcels.push_back((peer, bytes)),
                        // How a job ends is a matter for its own ranks.
                        Arrival::Signal(_) if remote.visitor.is_some() => {}
                        Arrival::Signal(Signal::Failed(status)) => {
                            let (word, status) = (home.memory.exit_status(), status.max(1).into());
                            _ = word.compare_exchange(0, status, SeqCst, SeqCst);
                        }
                        Arrival::Signal(Signal::Done) => self.done.push(peer),
                        Arrival::Signal(_) => self.is_released = true,
                    });
                    if received.is_err() {
                        remote.blame(INVALID);
                    }
                    // Only an answer to a ping, or this rank's presence, can be due.
                    if link.has_news(pair) {
                        list(&mut self.listed, peer, link);
                    }
                }
            }
        });
        for remote in newcomers.into_iter().filter_map(|peer| home.remote(peer)) {
            remote.connect(&mut *self.wire);
        }
        self.send_listed(home, thorough);
        news
    }

    fn send_listed(&mut self, home: &Home, thorough: bool) {
        self.credit_age += 1;
        let with_credit = thorough || self.credit_age >= CREDIT_POLLS;
        self.listed.retain(|&peer| {
            let ends = self.by_peer.get_mut(&peer).zip(home.remote(peer));
            ends.is_some_and(|(link, remote)| {
                link.is_listed = !send(&mut *self.wire, &remote, link, with_credit);
                link.is_listed
            })
        });
        if with_credit || self.listed.is_empty() {
            self.credit_age = 0;
        }
    }
}

pub(super) const INVALID: &str = "it has sent invalid data";

fn list(listed: &mut Vec<usize>, peer: usize, link: &mut Link) {
    if !std::mem::replace(&mut link.is_listed, true) {
        listed.push(peer);
    }
}

/// `None` for a stranger's packet.
fn peer_of<'h>(event: &Event<'_>, home: &'h Home) -> Option<Remote<'h>> {
    match *event {
        Event::Bulk(peer, _) | Event::Failed(peer, _) => home.remote(peer),
        Event::Packet(packet) => home.sender(&Header::read_from_prefix(packet).ok()?.0),
    }
}

/// Sends the link's news, and its credit too if `with_credit`. True if nothing of either is left.
fn send(wire: &mut dyn Wire, remote: &Remote<'_>, link: &mut Link, with_credit: bool) -> bool {
    let (pair, key) = (remote.pair(), remote.key());
    if link.is_closed || link.fault.is_some() {
        return true;
    }
    let greet = |greeting| {
        let mut fill = |packet: &mut _| Link::pack_greeting(pair.home.rank, key, greeting, packet);
        wire.send(remote.place, &mut fill)
    };
    if !link.opening.advance(greet) {
        return false;
    }
    while link.has_news(pair) || with_credit && link.owes_credit(pair) {
        if !wire.send(remote.place, &mut |packet| link.pack(pair, key, packet)) {
            return false;
        }
    }
    !link.owes_credit(pair)
}
