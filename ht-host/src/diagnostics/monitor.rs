//! The launcher's view of the region. All that it reads there is untrusted.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use ht_core::{Settings, internal::Scopes};

use super::{checking, status::Snapshot};
use crate::region::{ControlBlock, Memory, Stage};

/// The region, once the first rank has asked for it.
#[derive(Default)]
pub(crate) struct Monitor {
    memory: Option<Arc<Memory>>,
    /// Those of the first rank to ask, and that rank.
    settings: Option<(Settings, usize)>,
}

/// Fails unless two ranks have the same settings.
pub(crate) fn check_agreement(
    (wanted, rank): (&Settings, usize),
    (settings, first): (&Settings, usize),
) -> Result<(), String> {
    for setting in Settings::ALL {
        let (name, here, there) = (setting.name, setting.value(wanted), setting.value(settings));
        if here != there {
            return Err(format!(
                "{name} is {here} on rank {rank} but {there} on rank {first}; give all ranks one value, as `htrun --set` does"
            ));
        }
    }
    Ok(())
}

impl Monitor {
    /// The view that a rank has of its own job.
    pub fn of(memory: &Arc<Memory>) -> Self {
        Self {
            memory: Some(Arc::clone(memory)),
            settings: None,
        }
    }

    /// Makes the region with the settings of the first rank to ask, and holds later ranks to them.
    pub fn agree(&mut self, rank: usize, ranks: usize, wanted: &Settings) -> Result<(), String> {
        let (settings, first) = match &mut self.settings {
            Some(made) => made,
            empty => {
                let memory = Memory::create(ranks, wanted).map_err(|error| error.to_string())?;
                self.memory = Some(Arc::new(memory));
                empty.insert((*wanted, rank))
            }
        };
        check_agreement((wanted, rank), (settings, *first))
    }

    pub fn memory(&self) -> Option<&Memory> {
        self.memory.as_deref()
    }

    pub fn control(&self, rank: usize) -> Option<ControlBlock<'_>> {
        Some(ControlBlock::of(self.memory()?, rank))
    }

    pub fn stage(&self, rank: usize) -> Stage {
        self.control(rank)
            .map_or(Stage::Running, ControlBlock::stage)
    }

    /// Whether any rank has a session open.
    pub fn has_session(&self) -> bool {
        self.memory().is_some_and(|memory| {
            let word = |rank| memory.region().load(memory.layout().scopes(rank));
            let is_open = |word| Scopes::ALL_SESSIONS.open_in(word) != Scopes::NONE;
            (0..memory.layout().ranks()).map(word).any(is_open)
        })
    }

    /// Whether the rank sleeps in the middle of a panic.
    pub fn is_unwinding(&self, rank: usize) -> bool {
        self.control(rank)
            .is_some_and(|control| control.unwinding().load(SeqCst) != 0)
    }

    /// Whether the rank sleeps until its doorbell rings, with no deadline.
    pub fn is_asleep(&self, rank: usize) -> bool {
        self.control(rank)
            .is_some_and(|control| control.sleepers().load(SeqCst) != 0)
    }

    pub fn status(&self, rank: usize) -> Snapshot {
        let snapshot = self.memory().map(|memory| Snapshot::of(memory, rank));
        snapshot.unwrap_or_default()
    }

    /// Where the rank is or was, to end a sentence with.
    pub fn place(&self, rank: usize) -> String {
        let Snapshot { call, in_call, .. } = self.status(rank);
        match self.stage(rank) {
            Stage::Finalized => " after MPI_Finalize".into(),
            _ if call.is_empty() => String::new(),
            _ if in_call => format!(" in {call}"),
            _ => format!(" outside MPI, after {call}"),
        }
    }

    /// Lines to follow the table of a deadlock that `--check` may have brought about.
    pub fn advice(&self) -> String {
        let Some(memory) = self.memory().filter(|memory| checking::is_on(memory)) else {
            return String::new();
        };
        let is_sending = |&rank: &usize| {
            let status = self.status(rank);
            status.note_is_current
                && status.note.starts_with("to ")
                && !status.call.starts_with("MPI_Ssend")
        };
        match (0..memory.layout().ranks()).find(is_sending) {
            Some(rank) => format!(
                "\n  check: rank {rank}'s send can end only if it is buffered, which MPI does not promise\n  \
                 post the receive first, or use MPI_Isend or MPI_Sendrecv"
            ),
            None => "\n  check: no send is buffered and every collective waits for all ranks, as MPI allows".into(),
        }
    }

    /// The rank's line in a table.
    pub fn activity(&self, rank: usize) -> String {
        let (status, asleep) = (self.status(rank), self.is_asleep(rank));
        let (call, in_call) = (status.call, status.in_call);
        // Another thread may have been through a call since the sleeper wrote its note.
        let applies =
            (status.note_is_current || asleep && !in_call) && status.fault_signal.is_none();
        let note = if applies { &status.note } else { "" };
        let activity = match self.stage(rank) {
            Stage::Finalized => "has called MPI_Finalize".into(),
            _ if in_call => format!("{call}  {note}"),
            _ if asleep => format!("waits  {note}"),
            _ if call.is_empty() => "runs".into(),
            _ => format!("outside MPI, after {call}"),
        };
        activity.trim_end().into()
    }
}
