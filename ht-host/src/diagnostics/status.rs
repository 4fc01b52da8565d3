//! The text in which a rank says what call it is in and what it waits for.
//!
//! Only the rank writes these lines, and the launcher reads them only to explain, so they stay in
//! the rank's cache. The threads of a rank share them: the last to write is the one that is shown.

use std::fmt::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};

use crate::region::{ControlBlock, Memory, Stage};

const AREA: usize = 256;
/// [`IN_CALL`] and [`NOTED`].
const FLAGS: usize = 0;
const NAME_LENGTH: usize = 1;
const NOTE_LENGTH: usize = 2;
/// If not 0, the note is about a fault with this signal.
const FAULT_SIGNAL: usize = 3;
const NAME: usize = 8;
const NOTE: usize = 64;

const IN_CALL: u8 = 1;
/// The note was written during the present call.
const NOTED: u8 = 2;

/// Where a rank tells its launcher what it is doing.
#[derive(Clone, Debug)]
pub struct StatusLine {
    /// Borrowed from `memory`.
    area: &'static [AtomicU8; AREA],
    memory: Arc<Memory>,
    rank: usize,
    /// Whether a launcher is there to read it.
    pub(crate) is_read: bool,
}

fn area(memory: &Memory, rank: usize) -> &[AtomicU8; AREA] {
    (memory.mapping).bytes(memory.layout().status_area(rank).start)
}

impl StatusLine {
    pub(crate) fn new(memory: &Arc<Memory>, rank: usize, is_read: bool) -> Self {
        // SAFETY: the `Arc` keeps the area mapped, and the reference never leaves this value.
        let area = unsafe { &*std::ptr::from_ref(area(memory, rank)) };
        Self {
            area,
            memory: Arc::clone(memory),
            rank,
            is_read,
        }
    }

    /// Says that the rank, which had finalized, is in the job again.
    pub fn resume(&self) {
        ControlBlock::of(&self.memory, self.rank).set_stage(Stage::Running);
    }

    /// Says that the rank is in `call`. With a constant name this is a few stores.
    #[inline(always)]
    pub fn enter(&self, call: &'static str) {
        let name = &call.as_bytes()[..call.len().min(NOTE - NAME)];
        let (words, rest) = name.as_chunks();
        let store = |index: usize, word| {
            // SAFETY: the word is aligned and inside the area. This process stores to the name
            // only in whole words.
            let place = unsafe {
                AtomicU32::from_ptr(self.area.as_ptr().add(NAME + 4 * index).cast_mut().cast())
            };
            place.store(u32::from_ne_bytes(word), Ordering::Relaxed);
        };
        (words.iter().enumerate()).for_each(|(index, &word)| store(index, word));
        if !rest.is_empty() {
            let byte = |at| rest.get(at).copied().unwrap_or(0);
            store(words.len(), [byte(0), byte(1), byte(2), 0]);
        }
        self.area[NAME_LENGTH].store(name.len() as u8, Ordering::Relaxed);
        self.area[FLAGS].store(IN_CALL, Ordering::Relaxed);
    }

    /// Says that the call has returned.
    #[inline(always)]
    pub fn leave(&self) {
        self.area[FLAGS].store(0, Ordering::Relaxed);
    }

    /// Says what the rank is about to sleep for. Text that does not fit is cut off.
    pub fn wait_for(&self, what: impl fmt::Display) {
        self.note(0, what);
        self.area[FLAGS].fetch_or(NOTED, Ordering::Release);
    }

    pub(crate) fn is_in_call(&self) -> bool {
        self.area[FLAGS].load(Ordering::Relaxed) & IN_CALL != 0
    }

    /// Neither allocates nor locks, so a signal handler may call it.
    pub(crate) fn note(&self, fault_signal: u8, text: impl fmt::Display) {
        struct Cursor<'a>(std::slice::Iter<'a, AtomicU8>);
        impl Write for Cursor<'_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                let places = text.bytes().zip(&mut self.0);
                places.for_each(|(byte, place)| place.store(byte, Ordering::Relaxed));
                Ok(())
            }
        }
        let mut cursor = Cursor(self.area[NOTE..].iter());
        write!(cursor, "{text}").ok();
        self.area[NOTE_LENGTH].store((AREA - NOTE - cursor.0.len()) as u8, Ordering::Relaxed);
        self.area[FAULT_SIGNAL].store(fault_signal, Ordering::Relaxed);
    }
}

/// A copy of a rank's status line, made safe to print.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Snapshot {
    /// The present call, or else the last one. Empty if the rank names no calls.
    pub call: String,
    pub in_call: bool,
    /// What the rank last slept for, or what its fault was.
    pub note: String,
    pub note_is_current: bool,
    pub fault_signal: Option<i32>,
}

impl Snapshot {
    pub fn of(memory: &Memory, rank: usize) -> Self {
        let load = |byte: &AtomicU8| byte.load(Ordering::Acquire);
        let bytes = area(memory, rank).each_ref().map(load);
        let text = |room: &[u8], length: u8| {
            String::from_utf8_lossy(&room[..room.len().min(length.into())])
                .replace(char::is_control, "?")
        };
        Self {
            call: text(&bytes[NAME..NOTE], bytes[NAME_LENGTH]),
            in_call: bytes[FLAGS] & IN_CALL != 0,
            note: text(&bytes[NOTE..], bytes[NOTE_LENGTH]),
            note_is_current: bytes[FLAGS] & NOTED != 0,
            fault_signal: Some(bytes[FAULT_SIGNAL].into())
                .filter(|signal| (1..32).contains(signal)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line() -> (Arc<Memory>, StatusLine) {
        let settings = crate::Options::default().settings(2).unwrap();
        let memory = Arc::new(Memory::create(2, &settings).unwrap());
        let line = StatusLine::new(&memory, 1, true);
        (memory, line)
    }

    #[test]
    fn a_note_lasts_until_the_next_call() {
        let (memory, line) = line();
        line.enter("MPI_Sendrecv");
        line.wait_for("tag 1");
        let snapshot = Snapshot::of(&memory, 1);
        assert_eq!(
            (&*snapshot.call, &*snapshot.note, snapshot.note_is_current),
            ("MPI_Sendrecv", "tag 1", true)
        );
        line.enter("MPI_Get");
        line.leave();
        let snapshot = Snapshot::of(&memory, 1);
        assert_eq!(
            (&*snapshot.call, snapshot.in_call, snapshot.note_is_current),
            ("MPI_Get", false, false)
        );
        assert_eq!(Snapshot::of(&memory, 0), Snapshot::default());
    }

    #[test]
    fn text_is_cut_off_and_cannot_steer_a_terminal() {
        let (memory, line) = line();
        line.wait_for("\x1b[2J\n".repeat(100));
        assert_eq!(
            Snapshot::of(&memory, 1).note,
            "?[2J?".repeat(100)[..AREA - NOTE]
        );
        line.area
            .iter()
            .for_each(|byte| byte.store(0xff, Ordering::Relaxed));
        assert_eq!(Snapshot::of(&memory, 1).call.chars().count(), NOTE - NAME);
    }
}
