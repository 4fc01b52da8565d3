//! Sending, and keeping in order what has to wait for room.

use ht_core::internal::copy_short;
use ht_core::{Error, Fragment, Region, Result};

use crate::control::{self, Control};
use crate::message::{BESIDE_FRAGMENT, IN_SLOT, Message, PADDING};
use crate::node::State;
use crate::opal;

/// An entry of a peer's backlog. None holds a fragment, or it could starve those ahead of it.
pub enum Outgoing {
    Message(Box<Message>),
    Control(Control),
    /// Bytes of this process that the peer is to write at the address `to`.
    Stream {
        from: *const u8,
        to: u64,
        length: usize,
    },
}

#[inline(always)]
fn write_header(slot: Region<'_>, header: &[u8]) {
    let to = slot.pointer(4 + PADDING, header.len());
    // SAFETY: the slot is this process's to write.
    unsafe { copy_short(header.as_ptr(), to, header.len()) }
}

impl State {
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
            let fill = |slot: Region<'_>| {
                write_header(slot, header);
                fill(slot.pointer(4 + PADDING + header.len(), length));
            };
            (self.transport).push_in_place(peer, (tag, PADDING + whole), None, fill);
            self.count_sent(peer);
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
        let fill = |slot: Region<'_>| write_header(slot, header);
        (self.transport).push_in_place(peer, head, Some(fragment), fill);
        self.transport.prefetch_fragment(length);
        self.count_sent(peer);
    }

    #[inline(always)]
    fn count_sent(&mut self, peer: usize) {
        self.links[peer].messages_sent += 1;
    }

    /// Sends or queues a message. Returns whether it is done with, and no callback will come.
    #[inline]
    pub fn send(&mut self, mut message: Box<Message>) -> bool {
        let peer = message.peer;
        if !self.can_send(peer) || self.transmit(&mut message).is_err() {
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

    /// Sends or queues the transport's own traffic.
    pub fn post(&mut self, peer: usize, mut outgoing: Outgoing) {
        if !self.can_send(peer) || self.advance(peer, &mut outgoing).is_err() {
            self.delay(peer, outgoing);
        }
    }

    #[inline(always)]
    pub fn post_control(&mut self, peer: usize, control: &Control) {
        if !self.links[peer].backlog.is_empty() || self.push_control(peer, control).is_err() {
            self.delay(peer, Outgoing::Control(*control));
        }
    }

    #[inline(always)]
    fn push_control(&mut self, peer: usize, control: &Control) -> Result<()> {
        self.transport.check_room(peer)?;
        let head = (control::TAG, size_of::<Control>());
        // SAFETY: the slot is this process's to write, and a request has no padding.
        let fill = |slot: Region<'_>| unsafe {
            slot.pointer(4, head.1)
                .cast::<Control>()
                .write_unaligned(*control)
        };
        self.transport.push_in_place(peer, head, None, fill);
        Ok(())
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
                match self.advance(peer, first) {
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
        let (peer, tag, length) = (message.peer, message.tag, message.bytes().len());
        self.transport.check_room(peer)?;
        let Some(mut fragment) = message.fragment.take() else {
            // SAFETY: both hold `length` bytes.
            let fill = |to| unsafe { copy_short(message.start(), to, length) };
            return self.push(peer, tag, &[], length, fill);
        };
        fragment.truncate(length);
        self.send_fragment(peer, tag, &[], fragment);
        Ok(())
    }

    /// Sends as much of `outgoing` as has room, and succeeds if that is all of it.
    fn advance(&mut self, peer: usize, outgoing: &mut Outgoing) -> Result<()> {
        match outgoing {
            Outgoing::Message(message) => self.transmit(message),
            Outgoing::Control(control) => self.push_control(peer, control),
            Outgoing::Stream { from, to, length } => {
                while *length > 0 {
                    self.transport.check_room(peer)?;
                    let step = self.transport.fragment_size().min(*length);
                    let head = Control::write(*to).head()?;
                    let fragment = self.transport.allocate(peer, step)?;
                    // SAFETY: whoever queued the stream keeps its bytes until the peer has them,
                    // and the fragment is new.
                    unsafe { from.copy_to_nonoverlapping(self.address_of(&fragment), step) };
                    self.transport.send(peer, &head, &mut Some(fragment))?;
                    (*from, *to, *length) =
                        (from.wrapping_add(step), *to + step as u64, *length - step);
                }
                Ok(())
            }
        }
    }
}
