//! The details of each thread's latest error of each class, for which a code has no room.

use core::cell::RefCell;
use std::collections::BTreeMap;
use std::format;
use std::string::String;

use ht_mpi::Error;

struct Latest {
    error: Error,
    is_described: bool,
    /// It took the place of another that the program may yet ask about.
    hides_another: bool,
}

std::thread_local! {
    // A thread that is exiting has none, and gets the meaning of the class.
    static BY_CODE: RefCell<BTreeMap<i32, Latest>> = const { RefCell::new(BTreeMap::new()) };
}

pub fn record(&error: &Error) {
    let _ = BY_CODE.try_with(|all| {
        let (mut all, code) = (all.borrow_mut(), error.class().code());
        // An error in a status is recorded again, with its call, as it is raised.
        let differs = |old: &Latest| {
            old.error.in_call("") != error.in_call("")
                || old.error.call().is_some() && old.error.call() != error.call()
        };
        let hides_another = (all.get(&code))
            .is_some_and(|old| !old.is_described && (old.hides_another || differs(old)));
        let latest = Latest {
            error,
            is_described: false,
            hides_another,
        };
        all.insert(code, latest);
    });
}

pub fn describe(code: i32) -> Option<String> {
    let describe = |latest: &mut Latest| {
        latest.is_described = true;
        match latest.hides_another {
            true => format!("{:?} (the latest of several of this class)", latest.error),
            false => format!("{:?}", latest.error),
        }
    };
    (BY_CODE.try_with(|all| all.borrow_mut().get_mut(&code).map(describe))).ok()?
}
