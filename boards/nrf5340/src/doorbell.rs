//! The IPC doorbell and the alarm: the state that a rank shares with its interrupt handlers.

use core::cell::RefCell;
use core::task::Waker;
use core::time::Duration;

use cortex_m::peripheral::NVIC;
use critical_section::Mutex;
use nrf_pac::Interrupt;
use nrf_pac::ipc::regs::{Int, ReceiveCnf, SendCnf};

use crate::clock::Clock;
use crate::this_core::{IPC, RANK};
use crate::{Resources, Timer};

static DOORBELL: Mutex<RefCell<Option<Doorbell>>> = Mutex::new(RefCell::new(None));

pub(crate) struct Doorbell {
    pub clock: Clock<Timer>,
    /// Counts rings and alarms. A ticket is its value.
    pub rings: u32,
    /// Only [`with`] wakes it, once `rings` has changed.
    pub waker: Option<Waker>,
    timer: Timer,
    own_channel: usize,
}

impl Doorbell {
    pub fn count_ring(&mut self) {
        self.rings = self.rings.wrapping_add(1);
    }

    /// Whether it has rung since `ticket`. If not, an interrupt will come by `deadline`.
    pub fn has_rung(&mut self, ticket: u32, deadline: Option<Duration>) -> bool {
        if let Some(deadline) = deadline {
            self.clock.alarm_by(deadline);
            self.count_alarm();
        }
        self.rings != ticket
    }

    fn count_alarm(&mut self) {
        if self.clock.take_alarm() {
            self.count_ring();
        }
    }
}

/// Calls `action` in a critical section. If that counts a ring, the waker is woken afterwards.
/// Before [`start`] it does nothing, and gives the default.
pub(crate) fn with<T: Default>(action: impl FnOnce(&mut Doorbell) -> T) -> T {
    let (result, waker) = critical_section::with(|section| {
        let Some(doorbell) = &mut *DOORBELL.borrow_ref_mut(section) else {
            return Default::default();
        };
        let before = doorbell.rings;
        let result = action(doorbell);
        (result, doorbell.waker.take_if(|_| doorbell.rings != before))
    });
    if let Some(waker) = waker {
        waker.wake();
    }
    result
}

/// # Safety
/// Unmasking the interrupts of the IPC and the timer breaks no critical section.
pub(crate) unsafe fn start(Resources { timer, channels }: Resources) {
    let [own_channel, peer_channel] = [RANK, 1 - RANK].map(|rank| usize::from(channels[rank]));
    timer.start();
    let doorbell = Doorbell {
        clock: Clock::new(timer),
        rings: 0,
        waker: None,
        timer,
        own_channel,
    };
    critical_section::with(|section| DOORBELL.replace(section, Some(doorbell)));

    // A task or an event is connected to the channel of its own number.
    IPC.send_cnf(peer_channel)
        .write_value(SendCnf(1 << peer_channel));
    IPC.receive_cnf(own_channel)
        .write_value(ReceiveCnf(1 << own_channel));
    IPC.intenset().write_value(Int(1 << own_channel));
    for interrupt in [Interrupt::IPC, timer.interrupt()] {
        // SAFETY: the caller has promised it.
        unsafe { NVIC::unmask(interrupt) };
    }
}

/// Interrupts the core that listens on `channel`, once all earlier stores are done.
pub(crate) fn ring(channel: u8) {
    cortex_m::asm::dsb();
    IPC.tasks_send(channel.into()).write_value(1);
}

/// Call this from the handlers of `IPC` and of the [timer](Resources::timer), at any priority.
///
/// It leaves the other IPC channels alone.
pub fn on_interrupt() {
    with(|doorbell| {
        let event = IPC.events_receive(doorbell.own_channel);
        if event.read() != 0 {
            event.write_value(0);
            // Reading it back waits for the write, so a ring that comes after the count is kept.
            event.read();
            doorbell.count_ring();
        }
        doorbell.timer.acknowledge();
        doorbell.count_alarm();
    });
}
