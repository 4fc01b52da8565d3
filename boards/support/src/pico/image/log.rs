//! The log, which goes both to a debug probe (RTT) and to a UART.

use core::cell::UnsafeCell;

use critical_section::RestoreState;
use rtt_target::{ChannelMode, UpChannel, rtt_init};

use crate::Register;

/// With 8 data bits, no parity and one stop bit. xtask reads the same file.
const BAUD: u32 = include!("baud.in");

/// An Arm PL011, as both chips have.
pub struct Uart {
    data: Register,
    flags: Register,
}

impl Uart {
    /// Turns on the transmitter.
    ///
    /// # Safety
    /// `base` is the address of a PL011 that is out of reset, and that nothing else uses.
    #[inline]
    pub unsafe fn start(base: usize, clock_hz: u32) -> Self {
        const EIGHT_BITS_WITH_FIFO: u32 = 0b111 << 4;
        const TRANSMITTING: u32 = 1 << 8 | 1;
        // SAFETY: these are its registers.
        let [data, flags, whole, fraction, line, control] =
            [0x00, 0x18, 0x24, 0x28, 0x2c, 0x30].map(|at| unsafe { Register::at(base + at) });
        // A bit takes 16 times the divisor in cycles, and the divisor has 6 binary places.
        let sixty_fourths = (4 * clock_hz + BAUD / 2) / BAUD;
        whole.write(sixty_fourths >> 6);
        fraction.write(sixty_fourths & 63);
        line.write(EIGHT_BITS_WITH_FIFO);
        control.write(TRANSMITTING);
        Self { data, flags }
    }

    fn write(&self, bytes: &[u8]) {
        const FIFO_IS_FULL: u32 = 1 << 5;
        for &byte in bytes {
            while self.flags.read() & FIFO_IS_FULL != 0 {}
            self.data.write(byte.into());
        }
    }
}

struct Outputs {
    probe: Option<UpChannel>,
    uart: Option<Uart>,
}

impl Outputs {
    #[inline(never)]
    fn write(&mut self, bytes: &[u8]) {
        self.probe
            .iter_mut()
            .for_each(|probe| _ = probe.write(bytes));
        self.uart.iter().for_each(|uart| uart.write(bytes));
    }
}

struct State {
    outputs: Outputs,
    encoder: defmt::Encoder,
    restore: RestoreState,
}

struct Log(UnsafeCell<State>);

// SAFETY: it is used only in a critical section, which excludes the other core too.
unsafe impl Sync for Log {}

static LOG: Log = Log(UnsafeCell::new(State {
    outputs: Outputs {
        probe: None,
        uart: None,
    },
    encoder: defmt::Encoder::new(),
    restore: RestoreState::invalid(),
}));

/// # Safety
/// The caller is in a critical section. An earlier result is not used again.
unsafe fn state() -> &'static mut State {
    // SAFETY: so this is the only reference.
    unsafe { &mut *LOG.0.get() }
}

/// Starts the log that a probe reads. It needs no clock.
pub fn to_probe() {
    // probe-rs decodes the channel of this name.
    let channels =
        rtt_init! { up: { 0: { size: 1024, mode: ChannelMode::NoBlockTrim, name: "defmt" } } };
    // SAFETY: it is in one.
    critical_section::with(|_| unsafe { state() }.outputs.probe = Some(channels.up.0));
}

/// Sends the log to `uart` too.
pub fn to_uart(uart: Uart) {
    // SAFETY: it is in one.
    critical_section::with(|_| unsafe { state() }.outputs.uart = Some(uart));
}

#[defmt::global_logger]
struct Logger;

// SAFETY: a frame is written in a critical section. If a panic or a fault interrupts a frame, that
// is never taken up again.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        // SAFETY: `release` ends the section.
        let (restore, state) = unsafe { (critical_section::acquire(), state()) };
        state.restore = restore;
        state
            .encoder
            .start_frame(|bytes| state.outputs.write(bytes));
    }

    unsafe fn write(bytes: &[u8]) {
        // SAFETY: defmt has called `acquire`.
        let state = unsafe { state() };
        state
            .encoder
            .write(bytes, |bytes| state.outputs.write(bytes));
    }

    unsafe fn flush() {}

    unsafe fn release() {
        // SAFETY: defmt has called `acquire`, whose section this ends.
        unsafe {
            let state = state();
            state.encoder.end_frame(|bytes| state.outputs.write(bytes));
            critical_section::release(state.restore);
        }
    }
}
