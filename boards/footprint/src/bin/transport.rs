//! `ht-core` alone: connect, then send and receive messages of any length up to a fragment's.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::mem::MaybeUninit;
use core::time::Duration;

use ht_core::{Fixed, Platform, Transport};
use ht_footprint::{Core, SETTINGS};

type Link = Transport<Core, Fixed<2, { SETTINGS.free_list_max as usize }>>;

/// Static, so that it counts.
static mut LINKS: [MaybeUninit<Link>; 2] = [const { MaybeUninit::uninit() }; 2];

ht_footprint::entry!(exchange);

fn exchange(core: Core) -> Option<()> {
    let peer = 1 - core.rank();
    // SAFETY: each core takes its own entry, once.
    let place = unsafe { &mut LINKS[core.rank()] };
    let link = place.write(Link::new(core, &SETTINGS, Fixed::default()).ok()?);
    link.connect(Duration::from_secs(60)).ok()?;

    let mut buffer = [0; SETTINGS.max_send_size as usize];
    for length in 1..black_box(buffer.len()) {
        let message = buffer.get_mut(..length)?;
        *message.last_mut()? = length as u8;
        link.wait(None, |link| link.send_immediate(peer, 0, message))
            .ok()?;
        *message.last_mut()? = 0;
        let frame = link.wait(None, |link| link.receive(message)).ok()?;
        (frame.length() == length && *message.last()? == length as u8).then_some(())?;
    }
    Some(())
}
