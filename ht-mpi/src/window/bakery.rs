//! Fair locks from loads and stores alone, in which every word has one writer: Lamport's bakery.
//!
//! A rank draws a number above all that it sees, and waits for the rivals with lower ones. Its word
//! holds that number and the kind of lock. The number is 0 while it draws and 1 once it has the
//! lock, so both states hold back all who wait, and numbers grow only while someone waits.

use core::sync::atomic::{Ordering::SeqCst, fence};

use super::{Location, LockKind, Member, State};
use crate::Result;
use crate::engine::Engine;

const SHARED: u32 = 1;
const EXCLUSIVE: u32 = 2;
const NUMBER_SHIFT: u32 = 2;
const HOLDING: u32 = 1;
/// Nobody draws beyond this; they let the queue drain first.
const LAST_NUMBER: u32 = u32::MAX >> NUMBER_SHIFT;

/// What ranks queue for.
#[derive(Clone, Copy)]
pub(super) enum LockTarget {
    /// The lock of this rank.
    Lock(usize),
    /// A target, and the first and last byte of an accumulate there.
    Bytes([u32; 3]),
}

impl LockTarget {
    /// Offsets beyond 32 bits all count as the last one.
    pub fn bytes(target: usize, start: usize, len: usize) -> Self {
        Self::Bytes(
            [target, start, start + (len - 1)].map(|word| word.try_into().unwrap_or(u32::MAX)),
        )
    }

    fn word(self, member: &Member) -> Location {
        match self {
            Self::Lock(target) => member.control.ticket(target),
            Self::Bytes(_) => member.control.claim(),
        }
    }

    /// Whether `rival`, whose word has just been read, is after the same thing.
    ///
    /// The range may be of a later claim than the word. Then the word's claim is over, and the
    /// later one draws a number above this rank's, so either answer is safe.
    fn is_contested(self, engine: &Engine, rival: &Member) -> bool {
        let Self::Bytes([target, first, last]) = self else {
            return true;
        };
        let theirs = |index: usize| (self.word(rival) + 4 * index).peek(engine.fabric());
        theirs(1) == target && theirs(2) <= last && first <= theirs(3)
    }
}

impl State {
    pub(super) fn queue_for(
        &self,
        engine: &Engine,
        target: LockTarget,
        kind: LockKind,
    ) -> Result<()> {
        let (fabric, word) = (engine.fabric(), target.word(self.me()));
        let kind = match kind {
            LockKind::Shared => SHARED,
            LockKind::Exclusive => EXCLUSIVE,
        };
        if let LockTarget::Bytes(range) = target {
            let (region, word) = word.open(fabric.region());
            region.store_words(word + 4, &range);
        }
        let rivals = || (self.members.iter().enumerate()).filter(|&(rank, _)| rank != self.rank);
        let highest = || {
            let numbers =
                rivals().map(|(_, rival)| target.word(rival).load(fabric) >> NUMBER_SHIFT);
            numbers.fold(HOLDING, u32::max)
        };
        let number = loop {
            word.store(fabric, kind);
            fence(SeqCst);
            match highest() {
                LAST_NUMBER => self.give_up(engine, target),
                highest => break highest + 1,
            }
            self.wait(engine, || (highest() != LAST_NUMBER).then_some(()))?;
        };
        self.announce(engine, word, number << NUMBER_SHIFT | kind);

        let is_ahead = |&(rank, rival): &(usize, &Member)| {
            let theirs = target.word(rival).load(fabric);
            theirs != 0
                && (theirs | kind) & EXCLUSIVE != 0
                && (theirs >> NUMBER_SHIFT, rank) < (number, self.rank)
                && target.is_contested(engine, rival)
        };
        // A rival that has been passed once stays behind.
        let mut left = rivals().peekable();
        let mut is_first = || {
            while left.next_if(|rival| !is_ahead(rival)).is_some() {}
            left.peek().is_none().then_some(())
        };
        if is_first().is_none() {
            self.wait(engine, is_first)
                .inspect_err(|_| self.give_up(engine, target))?;
        }
        word.store(fabric, HOLDING << NUMBER_SHIFT | kind);
        Ok(())
    }

    pub(super) fn give_up(&self, engine: &Engine, target: LockTarget) {
        self.announce(engine, target.word(self.me()), 0);
    }

    /// Stores this rank's word, and wakes those who may be waiting for that.
    fn announce(&self, engine: &Engine, word: Location, value: u32) {
        word.store(engine.fabric(), value);
        fence(SeqCst);
        for member in self.members.iter() {
            engine.notify(member.peer);
        }
    }
}
