//! Frames that are written and read in place, whose data is copied with ordinary loads and stores.
//!
//! A cell stands for the data in each line, so loom reports any such access that is not ordered.

use core::ops::ControlFlow::Continue;

use loom::thread::yield_now;

use super::{End, SETTINGS, model_with};
use crate::{Features, Platform};

const KIND: u8 = 1;
/// Whether each frame has a fragment. The last reuses a slot, or the only fragment.
const FRAMES: [[bool; 3]; 2] = [[false; 3], [false, true, true]];

fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => yield_now(),
        }
    }
}

fn send(end: &mut End, frames: [bool; 3]) {
    let core = end.fabric().platform().clone();
    for (number, has_fragment) in (1..).zip(frames) {
        until(|| end.check_room(1).ok());
        let fragment = has_fragment.then(|| until(|| end.allocate(1, number).ok()));
        let in_fragment = (fragment.as_ref()).map(|it| core.region().pointer(it.range().start, 0));
        let head_length = if has_fragment { 0 } else { number };
        end.push_in_place(1, (KIND, head_length), fragment, |slot| {
            core.data_at(in_fragment.unwrap_or(slot.pointer(4, 0)))
                .set(number);
        });
    }
}

/// Frame number `n` holds `n`, and is that long.
fn check(receive: fn(&mut End)) {
    let mut settings = SETTINGS;
    (settings.free_list_max, settings.cancel_slots) = (1, 0);
    for frames in FRAMES {
        // The fences of the sleep protocol would hide a missing acquire or release.
        model_with(
            settings,
            Features::NOBODY_SLEEPS,
            move |end| send(end, frames),
            receive,
            |(), ()| (),
        );
    }
}

#[test]
fn loom_a_burst_reads_whole_frames_that_are_not_overwritten_meanwhile() {
    check(|end| {
        let (core, mut number) = (end.fabric().platform().clone(), 0);
        while number < 3 {
            let taken = end.take_burst(0, (KIND, 0), |_, data, length| {
                number += 1;
                assert_eq!((core.data_at(data).get(), length), (number, number));
                Some(Continue(()))
            });
            match taken {
                0 => yield_now(),
                _ => end.acknowledge(0),
            }
        }
    });
}

#[test]
fn loom_a_ring_reader_does_the_same() {
    check(|end| {
        let core = end.fabric().platform().clone();
        let mut reader = end.reader(core.region(), 0).unwrap();
        for number in 1..=3 {
            until(|| reader.has_frame().then_some(()));
            let frame = end.peek_in_place(&reader, 0).unwrap();
            let (data, length) = match &frame.fragment {
                Some(range) => (core.region().pointer(range.start, 0), range.len()),
                None => frame.head,
            };
            assert_eq!((core.data_at(data).get(), length), (number, number));
            end.consume_in_place(&mut reader, frame);
        }
    });
}
