//! Which calls each thread is in.

use core::cell::Cell;

use super::Observed;
use crate::engine::Engine;

/// Callbacks can call MPI. Calls that are nested deeper go by the name of the last that fits.
const DEPTH: usize = 8;

// None has a destructor, since a rank may finalize while its process exits.
std::thread_local! {
    static NESTING: Cell<usize> = const { Cell::new(0) };
    static NAMES: Cell<[&'static str; DEPTH]> = const { Cell::new([""; DEPTH]) };
    /// When the outermost began.
    static ENTERED: Cell<u64> = const { Cell::new(0) };
}

/// The innermost call of this thread. The safe API also acts outside any, in `drop` and `await`.
pub(crate) fn current_call() -> &'static str {
    match NESTING.get().min(DEPTH) {
        0 => "MPI",
        nesting => NAMES.get()[nesting - 1],
    }
}

impl Engine {
    // Out of line, so that an engine with a status line pays nothing for them.
    #[cold]
    #[inline(never)]
    pub(in crate::engine) fn enter_observed(&self, call: &'static str) {
        self.observed().into_iter().for_each(|it| it.enter(call));
    }

    #[cold]
    #[inline(never)]
    pub(in crate::engine) fn leave_observed(&self) {
        self.observed().into_iter().for_each(Observed::leave);
    }
}

impl Observed<'_> {
    fn enter(self, call: &'static str) {
        self.observer.status_line.enter(call);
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

    fn leave(self) {
        self.deliver_released();
        let call = current_call();
        NESTING.set(NESTING.get().saturating_sub(1));
        let outermost = (NESTING.get() == 0).then(|| (call, ENTERED.get()));
        self.record(|recorder| recorder.leave(self.now(), outermost));
        self.observer.status_line.leave();
    }
}
