//! `rp2040-emulator FLASH.bin EXIT CORE1_STACK_END [COUNTED]`: runs an image, and exits as it does.
//! What the UART sends goes to standard output. The numbers are the addresses of `HT_EXIT`, of
//! `_core1_stack_end` and of the word that a [`Meter`] watches.
//!
//! It runs on the host. The emulator has no boot ROM, so the image starts after its second stage.

mod meter;

use std::io::{self, Write};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use rp2040_emu::{Config, Emulator, EmulatorBuilder};

use meter::Meter;

const VECTOR_TABLE: u32 = 0x100;
const HARD_FAULT: u16 = 3;
const LED_PIN: u8 = 25;
const CYCLES_A_MILLISECOND: u64 = 125_000;
/// Between two looks at the UART and the exit code.
const STEPS_A_LOOK: u32 = 1000;

struct Chip {
    emulator: Emulator,
    core1_stack_end: u32,
    meter: Option<Meter>,
}

impl Chip {
    fn boot(flash: &[u8], core1_stack_end: u32, meter: Option<Meter>) -> Result<Self> {
        let builder = EmulatorBuilder::new(Config::default()).step_quantum(1);
        let mut emulator = builder.build().map_err(|error| anyhow!("{error:?}"))?;
        emulator.load_flash(flash);
        emulator.reset();
        emulator.direct_boot_from_flash(VECTOR_TABLE);
        Ok(Self {
            emulator,
            core1_stack_end,
            meter,
        })
    }

    fn run_briefly(&mut self) -> Result<()> {
        for _ in 0..STEPS_A_LOOK {
            let cycles = self.emulator.step().map_err(|error| anyhow!("{error:?}"))?;
            if cycles == 0 {
                self.sleep_briefly();
            }
            self.guard_stacks();
            if let Some(meter) = &mut self.meter {
                meter.note_step(&self.emulator)?;
            }
        }
        let mut out = io::stdout();
        out.write_all(&self.emulator.drain_uart0_tx_log())?;
        Ok(out.flush()?)
    }

    /// The emulator's time stops while both cores wait, and its SysTick does not end a `wfe`.
    fn sleep_briefly(&mut self) {
        self.emulator.clock.cycles += CYCLES_A_MILLISECOND / 10;
        self.emulator.bus.event_flag = [true; 2];
    }

    /// In place of the MPU, which the emulator lacks.
    fn guard_stacks(&mut self) {
        let Emulator { cores, bus, .. } = &mut self.emulator;
        for (number, limit) in [(0, 0x2000_0000), (1, self.core1_stack_end)] {
            let core = &mut cores[number];
            if !core.is_halted() && core.regs.sp() < limit && !core.regs.in_handler_mode() {
                bus.set_active_core(number);
                core.test_enter_exception(HARD_FAULT, bus);
            }
        }
    }

    /// Goes on until the UART is empty and the LED has had time to blink, and says what that did.
    fn watch_led(&mut self) -> Result<&'static str> {
        let (start, mut seen) = (self.emulator.cycles(), [false; 2]);
        while self.emulator.cycles() < start + 200 * CYCLES_A_MILLISECOND && seen != [true; 2] {
            self.run_briefly()?;
            seen[usize::from(self.emulator.gpio_read(LED_PIN))] = true;
        }
        Ok(match seen {
            [true, true] => "blinks",
            [false, true] => "is on",
            _ => "is off",
        })
    }
}

fn main() -> Result<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    let path = arguments.next();
    let numbers: Option<Vec<u32>> = arguments.map(|it| it.to_str()?.parse().ok()).collect();
    let (Some(path), Some(&[exit, core1_stack_end, ref counted @ ..])) = (path, numbers.as_deref())
    else {
        bail!("usage: rp2040-emulator FLASH.bin EXIT CORE1_STACK_END [COUNTED]");
    };
    let flash = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let meter = counted.first().copied().map(Meter::watching);
    let mut chip = Chip::boot(&flash, core1_stack_end, meter)?;
    while chip.emulator.peek(exit) == 0 {
        chip.run_briefly()?;
    }
    if let Some(meter) = chip.meter.take() {
        eprintln!("instructions: {}", meter.instructions_each()?);
    }
    eprintln!("the LED {}", chip.watch_led()?);
    Ok(ExitCode::from(chip.emulator.peek(exit) as u8))
}
