//! Sending, and keeping in order what has to wait for room.

use ht_core::internal::{Line, copy_short};
use ht_core::{Error, Fragment, Head, Result};

use crate::message::{BESIDE_FRAGMENT, IN_SLOT, Message, PADDING};
use crate::opal::{self, Descriptor};
use crate::state::{Data, Outgoing, State};

/// The tags of the transport's own frames. Open MPI keeps 16 for transports, and has given out
/// only lower ones.
pub const REQUEST: u8 = opal::TAG_BTL + 0x0d;
pub const ANSWER: u8 = REQUEST + 1;
pub const HELP: u8 = REQUEST + 2;

/// More spare messages than this are freed, with their private buffers.
const MAX_SPARE: usize = 64;

#[inline(always)]
fn write_header(slot: Line<'_>, header: &[u8]) {
    let to = slot.pointer(4 + PADDING, header.len());
    // SAFETY: the slot is this process's to write.
    unsafe { copy_short(header.as_ptr(), to, header.len()) }
}

impl State {
    /// A message of `length` bytes, in a fragment if it needs one and could go at once.
    ///
    /// It never runs short: Open MPI would try again only after some other send had completed.
    #[inline]
    pub fn new_message(&mut self, peer: usize, length: usize, flags: u32) -> Box<Message> {
        let mut message = self.spare.pop().unwrap_or_else(Message::empty);
        // Open MPI may send a descriptor of its own again, and a fragment is gone once it is sent.
        if length > IN_SLOT && flags & opal::BTL_OWNS_DESCRIPTOR != 0 && self.can_send(peer) {
            message.fragment = self.transport.allocate(peer, length).ok();
        }
        let in_fragment = (message.fragment.as_ref()).map(|fragment| self.address_of(fragment));
        message.reserve(in_fragment, length);
        (message.descriptor, message.peer) = (Descriptor::of(flags), peer);
        message
    }

    #[inline]
    pub fn free_message(&mut self, mut message: Box<Message>) {
        if let Some(fragment) = message.fragment.take() {
            self.transport.free(fragment);
        }
        if self.spare.len() < MAX_SPARE {
            self.spare.push(message);
        }
    }

    #[inline]
    fn address_of(&self, fragment: &Fragment) -> *mut u8 {
        let range = fragment.range();
        (self.transport.fabric().region()).pointer(range.start, range.len())
    }

    /// Whether the ring to `peer` has room, and nothing waits for it.
    #[inline]
    pub fn can_send(&mut self, peer: usize) -> bool {
        self.links[peer].backlog.is_empty() && self.transport.check_room(peer).is_ok()
    }

    /// Sends `header` and the `length` bytes that `fill` writes, if the ring has room and no
    /// fragment is lacking.
    #[inline(always)]
    pub fn push(
        &mut self,
        peer: usize,
        tag: u8,
        header: &[u8],
        length: usize,
        fill: impl FnOnce(*mut u8),
    ) -> Result<()> {
        self.transport.check_room(peer)?;
        let whole = header.len() + length;
        if whole <= IN_SLOT {
            let fill = |slot: Line<'_>| {
                write_header(slot, header);
                fill(slot.pointer(4 + PADDING + header.len(), length));
            };
            (self.transport).push_in_place(peer, (tag, PADDING + whole), None, fill);
        } else if header.len() <= BESIDE_FRAGMENT {
            // The receiver matches the header while the rest is on its way.
            let fragment = self.transport.allocate(peer, length)?;
            fill(self.address_of(&fragment));
            self.send_fragment(peer, tag, header, fragment);
        } else {
            return Err(Error::Busy);
        }
        Ok(())
    }

    /// The ring must have room.
    #[inline(always)]
    fn send_fragment(&mut self, peer: usize, tag: u8, header: &[u8], fragment: Fragment) {
        let (head, length) = ((tag, PADDING + header.len()), fragment.range().len());
        let fill = |slot: Line<'_>| write_header(slot, header);
        (self.transport).push_in_place(peer, head, Some(fragment), fill);
        self.transport.prefetch_fragment(length);
    }

    /// Sends or queues a message. Returns whether it is done with, and no callback will come.
    #[inline]
    pub fn send(&mut self, mut message: Box<Message>) -> bool {
        let peer = message.peer;
        self.links[peer].messages_sent += 1;
        if !self.links[peer].backlog.is_empty() || self.transmit(&mut message).is_err() {
            if let Some(fragment) = message.spill() {
                self.transport.free(fragment);
            }
            self.delay(peer, Outgoing::Message(message));
        } else if message.descriptor.flags & opal::ALWAYS_CALL_BACK != 0 || !message.is_ours() {
            self.sent.push_back(message);
        } else {
            self.free_message(message);
            return true;
        }
        false
    }

    /// Sends or queues a frame of the transport's own.
    #[inline(always)]
    pub fn post(&mut self, peer: usize, tag: u8, header: &[u8], data: Data) {
        if !self.links[peer].backlog.is_empty() || self.push_data(peer, tag, header, data).is_err()
        {
            let head = Head::new(tag, header).expect("the transport's headers fit in a slot");
            self.delay(peer, Outgoing::Frame(head, data));
        }
    }

    #[inline(always)]
    fn push_data(&mut self, peer: usize, tag: u8, header: &[u8], data: Data) -> Result<()> {
        let Data(from, length) = data;
        // SAFETY: the bytes of a `Data` are valid, and `push` gives room for them in a new frame.
        let fill = |to| unsafe { copy_short(from, to, length) };
        self.push(peer, tag, header, length, fill)
    }

    #[cold]
    fn delay(&mut self, peer: usize, outgoing: Outgoing) {
        let backlog = &mut self.links[peer].backlog;
        if backlog.is_empty() {
            self.delayed.push(peer);
        }
        backlog.push_back(outgoing);
    }

    /// Sends what now has room. A link that is broken shows here, with its peer.
    pub fn send_delayed(&mut self) -> std::result::Result<(), (usize, Error)> {
        for index in (0..self.delayed.len()).rev() {
            let peer = self.delayed[index];
            let mut backlog = std::mem::take(&mut self.links[peer].backlog);
            while let Some(first) = backlog.front_mut() {
                let outcome = match first {
                    Outgoing::Message(message) => self.transmit(message),
                    Outgoing::Frame(head, data) => {
                        self.push_data(peer, head.kind(), head.bytes(), *data)
                    }
                };
                match outcome {
                    Ok(()) => {}
                    Err(Error::Busy) => break,
                    Err(error) => return Err((peer, error)),
                }
                if let Some(Outgoing::Message(message)) = backlog.pop_front() {
                    self.sent.push_back(message);
                }
            }
            if backlog.is_empty() {
                self.delayed.swap_remove(index);
            }
            self.links[peer].backlog = backlog;
        }
        Ok(())
    }

    #[inline]
    fn transmit(&mut self, message: &mut Message) -> Result<()> {
        let (peer, tag, length) = (message.peer, message.tag, message.length());
        if message.fragment.is_none() {
            return self.push_data(peer, tag, &[], Data(message.start(), length));
        }
        self.transport.check_room(peer)?;
        if let Some(mut fragment) = message.fragment.take() {
            fragment.truncate(length);
            self.send_fragment(peer, tag, &[], fragment);
        }
        Ok(())
    }
}
