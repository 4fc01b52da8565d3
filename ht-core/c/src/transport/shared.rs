//! `HT_Transport`: a rank that tasks take turns at, and the wait between a call's attempts.

use core::cell::{Cell, UnsafeCell};

use super::rank::Rank;
use crate::Code;

pub const FOREVER: u32 = u32::MAX;

type Attempt<'a> = &'a mut dyn FnMut(&mut Rank) -> Result<(), Code>;
pub type Hook = Option<extern "C" fn()>;

/// Only one task uses it until it has a mutex. Then only the mutex's hooks are read outside that.
#[repr(C)]
pub struct Shared {
    pub lock: Cell<Hook>,
    pub unlock: Cell<Hook>,
    rank: UnsafeCell<Rank>,
}

impl Shared {
    #[inline(always)]
    pub fn new(rank: Rank) -> Self {
        Self {
            lock: Cell::new(None),
            unlock: Cell::new(None),
            rank: UnsafeCell::new(rank),
        }
    }

    #[inline(always)]
    pub fn rank_mut(&mut self) -> &mut Rank {
        self.rank.get_mut()
    }

    /// Repeats `attempt`, under the mutex, while it gives [`Code::Timeout`] and less than
    /// `timeout` microseconds have passed.
    pub fn run(&self, timeout: u32, attempt: Attempt) -> Result<(), Code> {
        call(&self.lock);
        let mut outcome = self.with(&mut *attempt);
        if outcome == Err(Code::Timeout) && timeout != 0 {
            outcome = self.wait(timeout, attempt);
        }
        call(&self.unlock);
        outcome
    }

    /// It lets go of the mutex only while it sleeps.
    #[inline(always)]
    fn wait(&self, mut left: u32, attempt: Attempt) -> Result<(), Code> {
        // Peers ring from here on, and the next attempt finds what came before.
        let machine = self.with(|rank| {
            rank.node().note_work();
            rank.links.begin_sleep(true);
            rank.node().description
        });
        let mut before = machine.micros() as u32;
        loop {
            let outcome = self.with(&mut *attempt);
            if outcome != Err(Code::Timeout) || left == 0 {
                self.with(|rank| rank.links.end_sleep());
                return outcome;
            }
            // Without its top bit, a sleep is too short for the clock to wrap.
            let micros = self.with(|rank| rank.node().next_sleep(left & (u32::MAX >> 1)));
            call(&self.unlock);
            machine.sleep.inspect(|sleep| sleep(micros));
            call(&self.lock);
            if left != FOREVER {
                let now = machine.micros() as u32;
                left = left.saturating_sub(now.wrapping_sub(before));
                before = now;
            }
        }
    }

    /// Only for [`run`](Self::run), while it holds the mutex.
    #[inline(always)]
    fn with<R>(&self, body: impl FnOnce(&mut Rank) -> R) -> R {
        // SAFETY: no other task is here, and no `body` comes back in.
        body(unsafe { &mut *self.rank.get() })
    }
}

fn call(hook: &Cell<Hook>) {
    hook.get().inspect(|hook| hook());
}
