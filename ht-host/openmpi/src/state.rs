//! What a process changes as it sends and receives.

use std::collections::VecDeque;

use ht_core::internal::RingReader;
use ht_core::{Head, Result, Transport, WindowHeap};
use ht_host::STORE;
use ht_host::internal::Server;

use crate::message::Message;
use crate::opal::Completion;
use crate::platform::Polling;

pub struct State {
    pub transport: Transport<Polling>,
    pub heap: WindowHeap,
    /// By local rank.
    pub links: Box<[Link]>,
    /// The peers that have been added and have begun to send.
    pub sources: Vec<Source>,
    /// The transport's count of sources when that list was made, unless it is out of date.
    pub listed: usize,
    /// The peers whose backlog is not empty.
    pub delayed: Vec<usize>,
    /// Sent messages whose callbacks are due.
    pub sent: VecDeque<Box<Message>>,
    #[expect(
        clippy::vec_box,
        reason = "Open MPI holds their addresses while they are in use"
    )]
    pub spare: Vec<Box<Message>>,
    /// How many operations are pending, on all links together.
    pub pending: usize,
    pub flushes: u8,
    /// Hands out the region to the other ranks, if this one made it.
    _server: Option<Server>,
}

// SAFETY: its pointers are to messages and buffers that Open MPI has handed over, for any thread.
unsafe impl Send for State {}

#[derive(Default)]
pub struct Link {
    pub backlog: VecDeque<Outgoing>,
    /// In the order in which the peer answers.
    pub pending: VecDeque<Pending>,
    /// Whether a thread is leading a cooperative copy with the peer.
    pub is_leading: bool,
    pub messages_sent: u64,
}

/// An entry of a peer's backlog. None holds a fragment, or it could starve those ahead of it.
pub enum Outgoing {
    Message(Box<Message>),
    /// A frame of the transport's own.
    Frame(Head, Data),
}

/// The start and length of bytes in this process, which stay valid until a peer has them.
#[derive(Clone, Copy)]
pub struct Data(pub *const u8, pub usize);

impl Data {
    pub const NONE: Self = Self(std::ptr::dangling(), 0);
}

/// A put, get or atomic whose requests the owner has not all answered.
pub struct Pending {
    /// Room for the data of the answers to come, or null if that is not wanted.
    pub into: *mut u8,
    /// The bytes that those answers cover.
    pub left: usize,
    pub done: Completion,
}

pub struct Source {
    pub reader: RingReader<'static>,
    /// Whether a callback is reading its first frame.
    pub is_delivering: bool,
    /// Frames that have come since this process last sent to it.
    pub streak: u8,
    /// Whether the slot of an answer is to be taken when its frame is released.
    pub answers_soon: bool,
}

impl State {
    pub fn new(transport: Transport<Polling>, ranks: usize, server: Option<Server>) -> Self {
        Self {
            transport,
            heap: WindowHeap::new(STORE),
            links: (0..ranks).map(|_| Link::default()).collect(),
            sources: Vec::new(),
            listed: 0,
            delayed: Vec::new(),
            sent: VecDeque::new(),
            spare: Vec::new(),
            pending: 0,
            flushes: 0,
            _server: server,
        }
    }

    pub fn add(&mut self, peer: usize) -> Result<()> {
        self.listed = usize::MAX;
        self.transport.add(peer)
    }

    pub fn remove(&mut self, peer: usize) -> Result<()> {
        self.transport.remove(peer)?;
        self.sources.retain(|source| source.reader.peer() != peer);
        Ok(())
    }
}
