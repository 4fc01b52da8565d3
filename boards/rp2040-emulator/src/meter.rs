//! Counts the instructions that core 0 spends on a repeated operation, polling included.

use anyhow::{Context, Result, ensure};
use rp2040_emu::Emulator;

/// A program that is being measured gets two seconds of the chip's time.
const MOST_CYCLES: u64 = 250_000_000;

/// It counts while a word is not 0. The program stores there how often it repeats the operation.
pub struct Meter {
    word: u32,
    times: u32,
    instructions: u64,
    cycles_seen: u64,
}

impl Meter {
    pub fn watching(word: u32) -> Self {
        Self {
            word,
            times: 0,
            instructions: 0,
            cycles_seen: 0,
        }
    }

    /// After a step, in which a core that is awake runs one instruction.
    pub fn note_step(&mut self, emulator: &Emulator) -> Result<()> {
        ensure!(
            emulator.cycles() < MOST_CYCLES,
            "the program has not ended in time"
        );
        let cycles = emulator.core_cycles(0);
        let has_run = std::mem::replace(&mut self.cycles_seen, cycles) != cycles;
        if let times @ 1.. = emulator.peek(self.word) {
            self.times = times;
            self.instructions += u64::from(has_run);
        }
        Ok(())
    }

    pub fn instructions_each(&self) -> Result<u64> {
        (self.instructions.checked_div(self.times.into())).context("the program counted nothing")
    }
}
