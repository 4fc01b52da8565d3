//! What a rank asks of a member on another machine.

use std::collections::BTreeMap;
use std::sync::MutexGuard;
use std::vec::Vec;

use ht_core::internal::Request;

use super::super::outbox::{self, DONE, outcome_of};
use super::super::{LockKind, Member, State};
use super::{Books, Message, Word, append, locked};
use crate::Result;
use crate::buffer::Bytes;
use crate::engine::{Awaited, Engine};

/// Requests that need no answer are sent once so many of their bytes are queued.
const BATCH: usize = 32 << 10;
/// After so many bytes of them a rank waits for the target, which has to keep them meanwhile.
const MOST_UNANSWERED: usize = 2 << 20;

/// What this rank has asked of one member.
#[derive(Default)]
pub(super) struct Target {
    /// The numbers of the last parcel, of the last that will be answered, and of the last answer.
    sent: u64,
    asked: u64,
    answered: u64,
    unanswered_bytes: usize,
    /// The state of a refusal that no call has reported yet.
    refusal: u32,
    /// The last answer that had data.
    data: Vec<u8>,
    /// The number of the lock that this rank waits for, and the answer once that has come.
    lock: Option<(u64, Option<bool>)>,
}

impl Target {
    pub fn on_answer(&mut self, number: u64, state: u32, data: &[u8]) {
        self.answered = self.answered.max(number);
        if state != DONE {
            self.refusal = state;
        }
        if !data.is_empty() {
            self.data = data.into();
        }
    }

    pub fn on_granted(&mut self, number: u64, is_sound: bool) {
        if let Some((_, answer)) = self.lock.as_mut().filter(|(awaited, _)| *awaited == number) {
            *answer = Some(is_sound);
        }
    }
}

/// A member on another machine.
#[derive(Clone, Copy)]
pub(in crate::window) struct Remote<'a> {
    state: &'a State,
    books: &'a Books,
    member: &'a Member,
}

impl<'a> Remote<'a> {
    #[inline(always)]
    pub(super) fn new(state: &'a State, books: &'a Books, member: &'a Member) -> Self {
        Self {
            state,
            books,
            member,
        }
    }

    fn rank(self) -> usize {
        self.state
            .comm
            .group()
            .rank_of_peer(self.member.peer)
            .unwrap_or_default()
    }

    /// Parcels are numbered and queued under one lock, so that their numbers are in order.
    fn with_target<T>(self, action: impl FnOnce(&mut Target) -> T) -> T {
        action(locked(&self.books.targets).entry(self.rank()).or_default())
    }

    /// Gives it the new value of a word that this rank writes for it.
    #[cold]
    pub fn tell(self, engine: &Engine, word: Word, value: u32) {
        self.state.send(
            engine.fabric(),
            self.member.peer,
            Message::Word(word, value),
        );
    }

    /// Sends the request in this rank's outbox, whose data has `len` bytes. The flags say whether that
    /// data goes there, and whether the answer's comes back.
    #[cold]
    pub fn request(
        self,
        engine: &Engine,
        len: usize,
        (sends, receives): (bool, bool),
    ) -> Result<()> {
        let (state, fabric, outbox) = (self.state, engine.fabric(), self.state.me().outbox);
        let request = outbox::request_in(fabric, outbox);
        let (front, tail) = (Request::DATA + if sends { len } else { 0 }, request.tail());
        // Only its owner knows what a dynamic window has, and a refusal belongs to its own call.
        let waits = receives || state.flavor == super::super::Flavor::Dynamic;
        let (number, before, after) = self.with_target(|target| {
            target.sent += 1;
            let (number, before) = (target.sent, target.unanswered_bytes);
            let answer = waits.then_some(if receives { len } else { 0 });
            state.post(
                fabric,
                self.member.peer,
                Message::Request {
                    number,
                    tail,
                    answer,
                },
                |parcel| {
                    append(fabric, parcel, outbox, front);
                    append(fabric, parcel, outbox + (request.size - tail), tail);
                },
            );
            (target.asked, target.unanswered_bytes) = match waits {
                true => (number, 0),
                false => (target.asked, before + front + tail),
            };
            (number, before, target.unanswered_bytes)
        });
        if waits || before / BATCH != after / BATCH {
            engine.notify(self.member.peer);
        }
        if waits || after >= MOST_UNANSWERED {
            self.await_answer(engine, number)?;
        }
        if receives {
            let data = self.with_target(|target| core::mem::take(&mut target.data));
            (outbox + Request::DATA)
                .bytes(fabric, len)
                .copy_from(Bytes::of(&data));
        }
        Ok(())
    }

    /// Whether all up to `number` is done. If no answer would tell, it asks for one.
    fn has_answered(self, engine: &Engine, target: &mut Target, number: u64) -> bool {
        if target.asked < number {
            (target.asked, target.unanswered_bytes) = (target.sent, 0);
            self.state.send(
                engine.fabric(),
                self.member.peer,
                Message::Flush(target.sent),
            );
        }
        target.answered >= number
    }

    fn await_answer(self, engine: &Engine, number: u64) -> Result<()> {
        let refusal = self.state.wait(engine, || {
            let take = |it: &mut Target| {
                self.has_answered(engine, it, number)
                    .then(|| core::mem::take(&mut it.refusal))
            };
            (self.with_target(take)).or_else(|| self.state.lacks(engine, self.member))
        })?;
        outcome_of(refusal, self.rank())
    }

    /// Waits for its lock.
    #[cold]
    pub fn lock(self, engine: &Engine, kind: LockKind) -> Result<()> {
        let awaited = || Awaited::Lock(self.member.peer, self.state.comm.context());
        let outcome = engine.wait_until(|| {
            self.advance_lock(engine, kind)
                .or_else(|| engine.lacks(awaited))
        });
        outcome.flatten().inspect_err(|_| self.unlock(engine))
    }

    /// Asks for its lock, unless this rank has. Whatever comes of that, an [`unlock`](Self::unlock) must follow.
    pub fn advance_lock(self, engine: &Engine, kind: LockKind) -> Option<Result<()>> {
        let is_sound = self.with_target(|target| {
            let (_, answer) = target.lock.get_or_insert_with(|| {
                // The unlock before it has a number of its own, so no earlier lock has had this one.
                let (number, is_exclusive) = (target.sent, kind == LockKind::Exclusive);
                self.state.send(
                    engine.fabric(),
                    self.member.peer,
                    Message::Lock {
                        number,
                        is_exclusive,
                    },
                );
                (number, None)
            });
            *answer
        })?;
        let peer = self.member.peer.into();
        Some(
            is_sound
                .then_some(())
                .ok_or_else(|| ht_core::Error::Corrupt { peer }.into()),
        )
    }

    /// It goes with the next flush, or by itself in a moment.
    #[cold]
    pub fn unlock(self, engine: &Engine) {
        self.with_target(|target| {
            if target.lock.take().is_some() {
                target.sent += 1;
                self.state
                    .post(engine.fabric(), self.member.peer, Message::Unlock, |_| ());
            }
        });
    }
}

impl State {
    fn targets(&self) -> Option<(&Books, MutexGuard<'_, BTreeMap<usize, Target>>)> {
        self.remotes
            .0
            .as_deref()
            .map(|books| (books, locked(&books.targets)))
    }

    /// Whether all that this rank has asked of remote members is done. If not, it will be woken.
    #[inline(always)]
    pub(in crate::window) fn have_remotes_caught_up(&self, engine: &Engine) -> bool {
        !self.remotes.any() || self.have_targets_answered(engine)
    }

    #[cold]
    fn have_targets_answered(&self, engine: &Engine) -> bool {
        let Some((books, mut targets)) = self.targets() else {
            return true;
        };
        let is_late = |(&rank, target): (&usize, &mut Target)| {
            !Remote::new(self, books, &self.members[rank]).has_answered(engine, target, target.sent)
        };
        targets
            .iter_mut()
            .map(is_late)
            .filter(|&is_late| is_late)
            .count()
            == 0
    }

    /// Waits until that is so, for one member or else for all.
    #[inline(always)]
    pub(in crate::window) fn await_remotes(
        &self,
        engine: &Engine,
        rank: Option<usize>,
    ) -> Result<()> {
        match self.remotes.any() {
            true => self.await_targets(engine, rank),
            false => Ok(()),
        }
    }

    #[cold]
    fn await_targets(&self, engine: &Engine, rank: Option<usize>) -> Result<()> {
        let Some((books, mut targets)) = self.targets() else {
            return Ok(());
        };
        let mut awaited = Vec::new();
        for (&rank, target) in targets.range_mut(rank.map_or(0..usize::MAX, |it| it..it + 1)) {
            let (remote, number) = (Remote::new(self, books, &self.members[rank]), target.sent);
            if !remote.has_answered(engine, target, number) || target.refusal != DONE {
                awaited.push((remote, number));
            }
        }
        drop(targets);
        awaited
            .into_iter()
            .try_for_each(|(remote, number)| remote.await_answer(engine, number))
    }
}
