//! Storage in memory that is handed over at run time, as C firmware's is.

use core::{alloc::Layout, mem::MaybeUninit, ptr::NonNull};

use spin::mutex::SpinMutex;

use super::Storage;
use super::arena::{END, GRAIN, cut, insert};

/// Like [`Arena`](super::Arena), but with no room until it is [lent](Self::lend) some.
pub struct LentArena(SpinMutex<Option<Loan>>);

struct Loan {
    base: NonNull<u8>,
    first_hole: u32,
}

// SAFETY: the holes are reached only under the lock, and every other byte has one owner.
unsafe impl Sync for LentArena {}

impl LentArena {
    /// An arena with no memory.
    pub const fn empty() -> Self {
        Self(SpinMutex::new(None))
    }

    /// Gives the arena its memory. False if it has some already, or if this is next to none.
    pub fn lend(&self, memory: &'static mut [MaybeUninit<u8>]) -> bool {
        let gap = memory.as_ptr().addr().wrapping_neg() % GRAIN;
        let size = memory.len().saturating_sub(gap).min(END as usize / 2) / GRAIN * GRAIN;
        let mut loan = self.0.lock();
        if loan.is_some() || size == 0 {
            return false;
        }
        let base = NonNull::from(&mut memory[gap..]).cast();
        let mut first_hole = END;
        // SAFETY: the list is empty, and the aligned block is this arena's for ever.
        unsafe { insert(base.as_ptr(), &mut first_hole, 0, size as u32) };
        *loan = Some(Loan { base, first_hole });
        true
    }
}

// SAFETY: a block is cut out of a hole, so it overlaps no other until it is given back.
unsafe impl Storage for LentArena {
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        let mut loan = self.0.lock();
        let loan = loan.as_mut()?;
        // SAFETY: the lock is held.
        unsafe { cut(loan.base.as_ptr(), &mut loan.first_hole, layout) }
    }

    unsafe fn give_back(&self, block: NonNull<u8>, layout: Layout) {
        if let Some(loan) = &mut *self.0.lock() {
            let offset = (block.addr().get() - loan.base.addr().get()) as u32;
            let size = layout.size().next_multiple_of(GRAIN) as u32;
            // SAFETY: the lock is held, and the caller's block was cut from this arena.
            unsafe { insert(loan.base.as_ptr(), &mut loan.first_hole, offset, size) }
        }
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn it_serves_only_what_it_was_lent() {
    use super::List;
    static ARENA: LentArena = LentArena::empty();
    let memory = || &mut std::vec![MaybeUninit::uninit(); 1024].leak()[1..];
    assert!(List::filled(&ARENA, 1, 0u64).is_err());
    assert!(ARENA.lend(memory()) && !ARENA.lend(memory()));
    for _ in 0..2 {
        let most = List::filled(&ARENA, 100, 0u64).unwrap();
        assert!(most.as_ptr().is_aligned());
        assert!(List::filled(&ARENA, 100, 0u64).is_err());
    }
}
