//! One attempt at each operation. None of them waits: each gives [`Code::Timeout`] instead.

use ht_core::{Error, Fixed, Frame, Platform, Transport};

use super::queue::Queue;
use crate::Node;
use crate::code::{Code, peer_at_fault, require};
use crate::geometry::{MAX_FRAGMENTS, MAX_RANKS};

type Links = Transport<Node, Fixed<MAX_RANKS, MAX_FRAGMENTS>>;
type Sort = fn(&mut Rank, Option<u8>, &mut [u8], &mut Arrival) -> Result<(), Code>;

/// `HT_Frame`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Arrival {
    pub peer: u32,
    pub kind: u32,
    pub length: usize,
}

impl Arrival {
    #[inline(always)]
    fn of(frame: &Frame) -> Self {
        Self {
            peer: frame.peer() as u32,
            kind: frame.head().kind().into(),
            length: frame.length(),
        }
    }
}

/// The transport's state.
// Small cores reach the first fields with shorter code.
#[repr(C)]
pub struct Rank {
    is_closed: bool,
    /// A receive has left another's frame in a ring, so its own may be behind that one.
    is_held_up: bool,
    /// The peer that [`sort`](Self::sort) looked at last.
    turn: usize,
    queues: Option<&'static mut Queue>,
    /// What receives in place of the plain way. It is set with the first queue, so that the linker
    /// drops it from firmware that has none.
    sort: Option<Sort>,
    pub links: Links,
}

fn queue_of<'a>(queues: &'a mut Option<&'static mut Queue>, kind: u8) -> Option<&'a mut Queue> {
    let mut queue = queues.as_deref_mut()?;
    while queue.kind != kind {
        queue = queue.next.as_deref_mut()?;
    }
    Some(queue)
}

fn take(links: &mut Links, frame: &Frame, buffer: &mut [u8]) -> Result<(), Code> {
    links.read(frame, buffer)?;
    Ok(links.consume(frame)?)
}

impl Rank {
    /// `node` is one of at most [`MAX_RANKS`].
    #[inline(always)]
    pub fn new(node: Node) -> Self {
        let description = node.description;
        let links = description.with_settings(|it| Links::new(node, it, Fixed::default()));
        let Ok(links) = links else {
            unreachable!("the node has been checked")
        };
        Self {
            is_closed: false,
            is_held_up: false,
            turn: 0,
            queues: None,
            sort: None,
            links,
        }
    }

    pub fn node(&self) -> &Node {
        self.links.fabric().platform()
    }

    fn ranks(&self) -> usize {
        self.node().layout().ranks()
    }

    #[inline]
    pub fn add_peers(&mut self) {
        // It fails only for a peer that is no rank.
        (0..self.ranks()).for_each(|peer| _ = self.links.add(peer));
    }

    pub fn check_link(&mut self, peer: usize) -> Result<(), Code> {
        Ok(self.links.poll_link(peer)?)
    }

    pub fn connect(&mut self) -> Result<(), Code> {
        let mut outcome = Ok(());
        for peer in 0..self.ranks() {
            match self.check_link(peer) {
                Ok(()) => {}
                // A reset while the others are still booting loses nothing.
                Err(Code::Timeout | Code::Reset) => outcome = Err(Code::Timeout),
                failed => return failed,
            }
        }
        outcome
    }

    pub fn send(&mut self, peer: usize, kind: u8, bytes: &[u8]) -> Result<(), Code> {
        self.check_link(peer)?;
        self.links.send_immediate(peer, kind, bytes)?;
        Ok(())
    }

    /// Takes a frame of any kind that has no queue.
    pub fn receive(&mut self, buffer: &mut [u8], arrival: &mut Arrival) -> Result<(), Code> {
        if let Some(sort) = self.sort {
            return sort(self, None, buffer, arrival);
        }
        match self.links.receive(buffer) {
            Ok(frame) => *arrival = Arrival::of(&frame),
            Err(error) => {
                if let Error::TooLong { length, .. } = error {
                    arrival.length = length;
                }
                peer_at_fault(error).inspect(|&peer| arrival.peer = peer);
                return Err(error.into());
            }
        }
        Ok(())
    }

    /// Takes a frame of the `wanted` kind, or else of any kind that has no queue, from the rings.
    /// The frames before it move to their queues.
    fn sort(
        &mut self,
        wanted: Option<u8>,
        buffer: &mut [u8],
        arrival: &mut Arrival,
    ) -> Result<(), Code> {
        for _ in 0..self.ranks() {
            let next = self.turn + 1;
            let peer = if next < self.ranks() { next } else { 0 };
            (self.turn, arrival.peer) = (peer, peer as u32);
            loop {
                let frame = match self.links.peek(peer) {
                    Err(Error::Busy) => break,
                    other => other?,
                };
                let queue = queue_of(&mut self.queues, frame.head().kind());
                if queue.as_ref().map(|queue| queue.kind) == wanted {
                    *arrival = Arrival::of(&frame);
                    take(&mut self.links, &frame, buffer)?;
                    self.wake_held_up();
                    return Ok(());
                }
                let fill = |room: &mut [u8]| take(&mut self.links, &frame, room);
                if !queue.map_or(Ok(false), |queue| queue.push(peer, frame.length(), fill))? {
                    self.is_held_up = true;
                    break;
                }
            }
        }
        Err(Code::Timeout)
    }

    /// Takes the oldest frame of a kind that has a queue.
    pub fn receive_kind(
        &mut self,
        kind: u8,
        buffer: &mut [u8],
        arrival: &mut Arrival,
    ) -> Result<(), Code> {
        require(!self.is_closed, Code::Closed)?;
        let queue = queue_of(&mut self.queues, kind).ok_or(Code::Kind)?;
        let Some((peer, bytes)) = queue.first() else {
            return self.sort(Some(kind), buffer, arrival);
        };
        *arrival = Arrival {
            peer: peer as u32,
            kind: kind.into(),
            length: bytes.len(),
        };
        (buffer.get_mut(..bytes.len()).ok_or(Code::TooLong)?).copy_from_slice(bytes);
        queue.pop();
        self.wake_held_up();
        Ok(())
    }

    /// No peer will ring again for the frames behind one that has held up a ring.
    fn wake_held_up(&mut self) {
        if core::mem::take(&mut self.is_held_up) {
            self.wake_tasks();
        }
    }

    fn wake_tasks(&self) {
        self.links.fabric().notify(self.node().rank());
    }

    /// `place` makes the queue, if the kind has none.
    pub fn add_queue(
        &mut self,
        kind: u8,
        place: impl FnOnce() -> Result<&'static mut Queue, Code>,
    ) -> Result<(), Code> {
        require(!self.is_closed, Code::Closed)?;
        require(queue_of(&mut self.queues, kind).is_none(), Code::Kind)?;
        let queue = place()?;
        queue.next = self.queues.take();
        self.queues = Some(queue);
        self.sort = Some(Self::sort);
        self.wake_held_up();
        Ok(())
    }

    pub fn close(&mut self) {
        self.is_closed = true;
        self.sort = Some(|_, _, _, _| Err(Code::Closed));
        self.links.finalize();
        self.wake_tasks();
    }
}
