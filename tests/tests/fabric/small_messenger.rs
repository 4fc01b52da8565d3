//! The messenger as a board builds it, on coherent memory whose ranks can be reset.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use ht_core::internal::{Buffer, Ending, Envelope, Failure, Id, Messenger, Mode};
use ht_core::{Features, LINE, Settings};
use ht_host::STORE;

use crate::settings::{Owned, Posted};
use crate::simulated::{Chip, Core};

struct Unlent(Owned);

// SAFETY: it gives the answers of its buffer.
unsafe impl Buffer for Unlent {
    const LENDABLE: bool = false;

    fn length(&self) -> usize {
        self.0.length()
    }

    fn contiguous(&self) -> Option<*mut u8> {
        self.0.contiguous()
    }
}

fn bytes(value: u8, length: usize) -> Unlent {
    Unlent(Owned(vec![Cell::new(value); length]))
}

type End = Messenger<Core, Posted, Unlent>;

const ENVELOPE: Envelope = Envelope([0, 0, 7]);

fn boot(chip: &Arc<Chip>, rank: usize) -> End {
    let mut end = Messenger::new(chip.core(rank), &chip.settings, STORE, Posted(None));
    end.start(&chip.settings).unwrap();
    end
}

fn shake_hands(first: &mut End, second: &mut End) {
    let is_up = |end: &mut End| end.poll_links(Duration::MAX).is_ready();
    assert!((0..4).any(|_| is_up(first) & is_up(second)));
}

fn pair() -> (Arc<Chip>, End, End) {
    let chip = Chip::new(2, Settings::SMALL, Features::BASE, 1);
    let (mut first, mut second) = (boot(&chip, 0), boot(&chip, 1));
    shake_hands(&mut first, &mut second);
    (chip, first, second)
}

fn send(end: &mut End, peer: usize, data: Unlent) -> Id {
    end.send(peer, ENVELOPE, data, Mode::Standard).unwrap()
}

fn post(end: &mut End, peer: usize, length: usize) -> Id {
    let id = end.receive(Some(peer), bytes(0, length)).unwrap();
    end.matcher().0 = Some(id);
    id
}

fn settle(first: &mut End, second: &mut End) {
    while first.poll() | second.poll() {}
}

fn ending(end: &End, id: Id) -> Option<Ending> {
    Some(end.outcome(id)?.0)
}

fn receive_in_place(end: &mut End, peer: usize) -> Option<u8> {
    let room = bytes(0, 4);
    end.may_receive_next(peer).then_some(())?;
    end.receive_next(peer, |_| true, &room)?;
    Some(room.0.0[3].get())
}

#[test]
fn short_messages_stay_on_the_fast_path_from_lap_to_lap() {
    let (_chip, mut sender, mut receiver) = pair();
    // The first send of a link reads the credit.
    send(&mut sender, 1, bytes(1, 4));
    assert_eq!(receive_in_place(&mut receiver, 0), Some(1));
    for value in 2..20 {
        let has_sent = sender.try_send(1, ENVELOPE, bytes(value, 4), Mode::Standard);
        assert!(has_sent, "message {value}");
        assert_eq!(receive_in_place(&mut receiver, 0), Some(value));
    }
}

#[test]
fn the_fast_path_gives_nothing_that_was_sent_before_a_reset() {
    let (chip, mut sender, mut receiver) = pair();
    send(&mut sender, 1, bytes(1, 4));
    let _rebooted = boot(&chip, 0);
    assert_eq!(receive_in_place(&mut receiver, 0), None);
    let receive = post(&mut receiver, 0, 4);
    receiver.poll();
    let reset = Ending::Failed(Failure::PeerReset);
    assert_eq!(ending(&receiver, receive), Some(reset));
}

#[test]
fn the_fast_path_waits_until_a_reset_has_been_reported() {
    let (chip, _, mut receiver) = pair();
    let mut sender = boot(&chip, 0);
    receiver.poll();
    shake_hands(&mut sender, &mut receiver);
    send(&mut sender, 1, bytes(2, 4));
    assert_eq!(receive_in_place(&mut receiver, 0), None);
    assert_eq!(receiver.check_link(0), Err(Failure::PeerReset));
    assert_eq!(receive_in_place(&mut receiver, 0), Some(2));
}

#[test]
fn a_send_that_is_given_up_is_cancelled_or_else_fails_its_receive() {
    for cancels in [true, false] {
        let (_chip, mut sender, mut receiver) = pair();
        if cancels {
            sender.link_cancelling();
        }
        let long = send(&mut sender, 1, bytes(1, 1000));
        assert!(sender.give_up(long));
        let receive = post(&mut receiver, 0, 1000);
        settle(&mut sender, &mut receiver);
        let expected = (!cancels).then_some(Ending::Failed(Failure::Aborted));
        assert_eq!(ending(&receiver, receive), expected);
        assert!(sender.is_idle());
    }
}

#[test]
fn invalid_credit_that_the_fast_path_meets_fails_a_posted_receive() {
    // From rank 1 to rank 0: after the header, the hello lines, the control blocks and nine lines of mailboxes.
    const CREDIT: usize = (1 + 2 + 6 + 9) * LINE;
    let (chip, mut first, _second) = pair();
    let receive = post(&mut first, 1, 4);
    send(&mut first, 1, bytes(1, 0));
    chip.memory().store(CREDIT, 1000);
    while first.try_send(1, ENVELOPE, bytes(1, 0), Mode::Standard) {}
    send(&mut first, 1, bytes(1, 0));
    let corrupt = Ending::Failed(Failure::Corrupt);
    assert_eq!(ending(&first, receive), Some(corrupt));
}
