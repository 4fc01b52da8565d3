//! Shows a tool the program's own messages. `absent.rs` is for boards.
//!
//! Unlike an observer, a tap comes and goes while the rank runs, and changes no message. It closes
//! the fast paths while it is there, so they have no test for it.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::collections::BTreeMap;

use super::{Claimed, Engine, Label, Received, RequestId, matching};
use crate::Result;
use crate::group::Context;
use crate::os::Mutex;

/// A send that starts, or a receive that the program has completed.
#[derive(Clone, Copy, Debug)]
pub struct Tapped {
    /// Whether this rank is the sender.
    pub is_sent: bool,
    /// The other rank in the world communicator, unless it is of another job.
    pub world_rank: Option<usize>,
    /// The message's tag.
    pub tag: u32,
    /// What tells its communicator from others, the same on both ranks.
    pub context: u64,
    /// The bytes that are sent, or that the buffer has taken.
    pub bytes: usize,
}

#[derive(Default)]
pub(super) struct Tap {
    is_open: AtomicBool,
    listener: Mutex<Option<Listener>>,
}

struct Listener {
    hear: fn(Tapped),
    /// The program's receives that are under way, by [`RequestId::number`].
    receives: BTreeMap<u64, Context>,
}

fn is_programs(context: Context) -> bool {
    context == context.channel(Context::USER)
}

impl Engine {
    /// From now on calls `hear`, or no longer does. It runs on the thread of the message's call, and
    /// without the entry lock.
    pub fn set_tap(&self, hear: Option<fn(Tapped)>) {
        let receives = BTreeMap::new();
        *self.tap.listener.lock() = hear.map(|hear| Listener { hear, receives });
        self.tap.is_open.store(hear.is_some(), Relaxed);
        self.state.note_tap(hear.is_some());
    }

    /// How many of the program's messages wait for a receive, and how many of its receives for a message.
    pub fn queue_lengths(&self) -> [usize; 2] {
        self.with(|state| {
            let messenger = &mut state.messenger;
            let contexts = messenger
                .unexpected()
                .map(|it| matching::context_of(it.envelope));
            let unexpected = contexts.filter(|&context| is_programs(context)).count();
            let wanted = messenger
                .ids()
                .filter_map(|id| messenger.matcher().wanted_by(id));
            [unexpected, wanted.filter(|it| is_programs(it.0)).count()]
        })
    }

    #[inline(always)]
    fn is_tapped(&self) -> bool {
        self.tap.is_open.load(Relaxed)
    }

    /// Passes on the start of a send of so many `bytes`.
    #[inline(always)]
    pub(crate) fn tap_send(
        &self,
        to: Label,
        bytes: usize,
        send: Result<RequestId>,
    ) -> Result<RequestId> {
        if let (true, Ok(send)) = (self.is_tapped(), &send) {
            self.hear_send(to, bytes, send);
        }
        send
    }

    #[cold]
    fn hear_send(&self, (peer, context, tag): Label, bytes: usize, send: &RequestId) {
        self.note_start(send, None);
        self.tell(true, (peer, context, tag), bytes);
    }

    /// Passes on the start of a receive.
    #[inline(always)]
    pub(super) fn tap_receive(
        &self,
        context: Context,
        receive: Result<RequestId>,
    ) -> Result<RequestId> {
        if let (true, Ok(receive)) = (self.is_tapped(), &receive) {
            self.note_start(receive, Some(context));
        }
        receive
    }

    /// The same for the receive of a claimed `message`.
    #[inline(always)]
    pub(super) fn tap_claimed(
        &self,
        message: Claimed,
        start: impl FnOnce(Claimed) -> RequestId,
    ) -> RequestId {
        let envelope = || self.with(|state| state.messenger.message(message.0).envelope);
        let context = self.is_tapped().then(envelope).map(matching::context_of);
        let receive = start(message);
        context.inspect(|&context| _ = self.note_start(&receive, Some(context)));
        receive
    }

    /// Runs `finish`, which frees `request`.
    #[inline(always)]
    pub(super) fn tap_finish(
        &self,
        request: RequestId,
        finish: impl FnOnce(RequestId) -> Result<Received>,
    ) -> Result<Received> {
        let context = self.is_tapped().then(|| self.note_start(&request, None));
        let outcome = finish(request);
        if let (Some(Some(context)), Ok(it)) = (context, &outcome) {
            (it.peer).inspect(|&peer| self.tell(false, (peer, context, it.tag), it.length));
        }
        outcome
    }

    /// Notes whether the name `request` now stands for a receive, and gives what it stood for.
    #[cold]
    fn note_start(&self, request: &RequestId, receive: Option<Context>) -> Option<Context> {
        let listener = &mut *self.tap.listener.lock();
        let receives = &mut listener.as_mut()?.receives;
        match receive {
            Some(context) => receives.insert(request.number(), context),
            None => receives.remove(&request.number()),
        }
    }

    #[cold]
    fn tell(&self, is_sent: bool, (peer, context, tag): Label, bytes: usize) {
        let hear = self.tap.listener.lock().as_ref().map(|it| it.hear);
        if let Some(hear) = hear.filter(|_| is_programs(context)) {
            hear(Tapped {
                is_sent,
                world_rank: Some(peer.world_rank()).filter(|&rank| rank < self.ranks()),
                tag,
                context: context.bits(),
                bytes,
            });
        }
    }
}
