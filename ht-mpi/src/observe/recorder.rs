//! What goes into the journal, for `--trace` and `--stats`.

use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::collections::BTreeMap;
use std::io;

use ht_core::Platform;
use ht_host::internal::journal::{Event, Moment, Traffic, Writer};

use super::{Observed, lock};
use crate::group::{Context, Peer};

pub(super) struct Recorder {
    writer: Writer,
    started: u64,
    /// When the latest outermost call began.
    latest_entry: u64,
    /// How often each call was made, and its total time.
    calls: BTreeMap<&'static str, (u64, u64)>,
    traffic: BTreeMap<Peer, Traffic>,
}

impl Recorder {
    pub fn new(writer: Writer, clock: &impl Platform) -> Self {
        let started = clock.now().as_nanos() as u64;
        Self {
            writer,
            started,
            latest_entry: started,
            calls: BTreeMap::new(),
            traffic: BTreeMap::new(),
        }
    }

    pub fn enter(&mut self, at: Moment, call: &str) -> io::Result<()> {
        self.latest_entry = at.time;
        self.writer.trace(Event::Enter { at, call })
    }

    /// If the call was the outermost, `outermost` has its name and when it began.
    pub fn leave(&mut self, at: Moment, outermost: Option<(&'static str, u64)>) -> io::Result<()> {
        if let Some((call, entered)) = outermost.filter(|(call, _)| *call != "MPI_Init") {
            let (count, time) = self.calls.entry(call).or_default();
            (*count, *time) = (*count + 1, *time + at.time.saturating_sub(entered));
        }
        self.writer.trace(Event::Leave { at })
    }

    pub fn write_totals(&mut self) -> io::Result<()> {
        if !self.writer.wanted().totals {
            return Ok(());
        }
        // A rank that comes back for a session writes what it has done since.
        for (call, (count, time)) in core::mem::take(&mut self.calls) {
            self.writer.write(Event::Calls { call, count, time })?;
        }
        for (peer, traffic) in core::mem::take(&mut self.traffic) {
            let peer = peer.world_rank() as u32;
            self.writer.write(Event::Traffic { peer, traffic })?;
        }
        let time = self.latest_entry - self.started;
        self.writer.write(Event::Lifetime { time })
    }
}

impl Observed<'_> {
    pub fn records(self) -> bool {
        self.state.recorder.is_some()
    }

    pub(super) fn record(self, action: impl FnOnce(&mut Recorder) -> io::Result<()>) {
        let Some(recorder) = &self.state.recorder else {
            return;
        };
        if let Err(error) = action(&mut lock(recorder)) {
            let rank = self.engine.rank();
            std::eprintln!("rank {rank}: cannot record for --trace or --stats: {error}");
            self.engine.abort(1);
        }
    }

    pub(super) fn trace<'a>(self, event: impl FnOnce() -> Event<'a>) {
        self.record(|recorder| recorder.writer.trace(event()));
    }

    /// Adds to what this rank has moved with `peer`.
    pub fn count(self, peer: Peer, add: impl FnOnce(&mut Traffic)) {
        self.record(|recorder| {
            add(recorder.traffic.entry(peer).or_default());
            Ok(())
        });
    }

    pub(super) fn name_context(self, context: Context, name: &str) {
        let context = context.bits();
        self.trace(|| Event::Named { context, name });
    }

    pub(super) fn now(self) -> Moment {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        std::thread_local! {
            static THREAD: Cell<u32> = Cell::new(THREADS.fetch_add(1, Relaxed));
        }
        Moment {
            time: self.engine.fabric().platform().now().as_nanos() as u64,
            thread: THREAD.get(),
        }
    }
}
