//! Sending, and keeping in order what has to wait for room.

use std::slice;

use ht_core::{Error, Head, Region, Result};

use crate::control::Control;
use crate::message::Message;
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

impl State {
    /// Whether the ring to `peer` has room, and nothing waits for it.
    #[inline]
    pub fn can_send(&mut self, peer: usize) -> bool {
        self.links[peer].backlog.is_empty() && self.transport.check_room(peer).is_ok()
    }

    /// Sends the `length` bytes that `fill` writes, if that needs no waiting.
    #[inline(always)]
    pub fn send_now(
        &mut self,
        peer: usize,
        tag: u8,
        length: usize,
        fill: impl FnOnce(*mut u8),
    ) -> Result<()> {
        if !self.can_send(peer) {
            return Err(Error::Busy);
        }
        if length <= Head::MAX && self.links[peer].burst > 1 {
            // A copy from the stack would wait for the last frame's line. A first frame is better
            // off with one, since the peer is polling its slot.
            let fill = |slot: Region<'_>| fill(slot.pointer(4, length));
            self.transport
                .push_in_place(peer, (tag, length), None, fill);
        } else if length <= Head::MAX {
            let mut head = Head::new(tag, &[])?;
            fill(head.resize(length).as_mut_ptr());
            self.transport.send(peer, &head, &mut None)?;
        } else {
            let fragment = self.transport.allocate(peer, length)?;
            fill(self.address_of(&fragment));
            self.transport
                .send(peer, &Head::new(tag, &[])?, &mut Some(fragment))?;
        }
        self.links[peer].messages_sent += 1;
        self.prepare_for_more(peer, length);
        Ok(())
    }

    /// Takes over the lines that another message like the last would go into.
    #[inline(always)]
    fn prepare_for_more(&mut self, peer: usize, length: usize) {
        let burst = &mut self.links[peer].burst;
        *burst = burst.saturating_add(1);
        // Not the next slot, which the peer polls, and not while the two take turns.
        if *burst > 1 {
            self.transport.prefetch_slot(peer, 2);
        }
        if length > Head::MAX {
            self.transport.prefetch_fragment(length);
        }
    }

    /// Sends or queues a message. Returns whether it is done with, and no callback will come.
    #[inline]
    pub fn send(&mut self, mut message: Box<Message>) -> bool {
        let peer = message.peer;
        self.links[peer].messages_sent += 1;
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
        match &mut message.fragment {
            None => self.transport.send_immediate(peer, tag, message.bytes())?,
            Some(fragment) => {
                fragment.truncate(length);
                self.transport
                    .send(peer, &Head::new(tag, &[])?, &mut message.fragment)?
            }
        };
        self.prepare_for_more(peer, length);
        Ok(())
    }

    /// Sends as much of `outgoing` as has room, and succeeds if that is all of it.
    fn advance(&mut self, peer: usize, outgoing: &mut Outgoing) -> Result<()> {
        match outgoing {
            Outgoing::Message(message) => self.transmit(message),
            Outgoing::Control(control) => self
                .transport
                .send(peer, &control.head()?, &mut None)
                .map(drop),
            Outgoing::Stream { from, to, length } => {
                while *length > 0 {
                    self.transport.check_room(peer)?;
                    let step = self.transport.fragment_size().min(*length);
                    // SAFETY: whoever queued the stream keeps its bytes until the peer has them.
                    let bytes = unsafe { slice::from_raw_parts(*from, step) };
                    let head = Control::write(*to).head()?;
                    let fragment = self.transport.prepare(peer, bytes)?;
                    self.transport.send(peer, &head, &mut Some(fragment))?;
                    (*from, *to, *length) =
                        (from.wrapping_add(step), *to + step as u64, *length - step);
                }
                Ok(())
            }
        }
    }
}
