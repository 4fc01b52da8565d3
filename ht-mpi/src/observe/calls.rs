//! Which calls each thread is in.

use core::cell::Cell;

use super::Observed;

/// Callbacks can call MPI. A call that is nested deeper than this goes by the name of an outer one.
const DEPTH: usize = 8;

// None has a destructor, since a rank may finalize while its process exits.
std::thread_local! {
    static NESTING: Cell<usize> = const { Cell::new(0) };
    static NAMES: Cell<[&'static str; DEPTH]> = const { Cell::new([""; DEPTH]) };
    /// When the outermost call began.
    static ENTERED: Cell<u64> = const { Cell::new(0) };
}

/// The innermost call of this thread. The safe API also acts outside any, in `drop` and `await`.
pub(crate) fn current_call() -> &'static str {
    match NESTING.get().min(DEPTH) {
        0 => "MPI",
        nesting => NAMES.get()[nesting - 1],
    }
}

impl Observed<'_> {
    pub(super) fn enter(self, call: &'static str) {
        let (nesting, mut names) = (NESTING.replace(NESTING.get() + 1), NAMES.get());
        if let Some(name) = names.get_mut(nesting) {
            *name = call;
            NAMES.set(names);
        }
        self.record(|recorder| {
            let at = self.now();
            if nesting == 0 {
                ENTERED.set(at.time);
            }
            recorder.enter(at, call)
        });
    }

    pub(super) fn leave(self) {
        self.deliver_detached();
        let call = current_call();
        NESTING.set(NESTING.get().saturating_sub(1));
        let outermost = (NESTING.get() == 0).then(|| (call, ENTERED.get()));
        self.record(|recorder| recorder.leave(self.now(), outermost));
    }
}
