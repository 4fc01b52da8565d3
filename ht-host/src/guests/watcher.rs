//! The thread that notices the end of a guest's job, and ends this rank if it cannot go on.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};

use super::{GuestJob, JobEnd, Roster};
use crate::os::listener::add_readable;
use crate::os::signals::with_signals_blocked;
use crate::os::thread::{WATCHER, Worker};
use crate::region::{ControlBlock, Stage};

/// Time for this rank to finish a disconnect that the other job had finished before it failed.
const GRACE: Duration = Duration::from_millis(100);
/// A spawned job dies with the rank that has spawned it, whose peers should get to name that cause.
const GRACE_AMONG_PEERS: Duration = Duration::from_secs(1);

pub(super) struct Watcher {
    events: Arc<OwnedFd>,
    _stop: JobEnd,
    _thread: Worker,
}

impl Watcher {
    pub fn start(roster: &Arc<Roster>) -> io::Result<Self> {
        let events = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC)?);
        let (_stop, stopped) = JobEnd::new()?;
        // No guest has that number.
        let own = roster.own.card.id.unique;
        add_readable(&events, &stopped, own)?;
        let (its_events, roster) = (Arc::clone(&events), Arc::clone(roster));
        let body = move || {
            let _stopped = stopped;
            watch(&its_events, &roster);
        };
        Ok(Self {
            events,
            _stop,
            _thread: with_signals_blocked(|| Worker::start(WATCHER, body))?,
        })
    }

    pub fn watch(&self, job: &GuestJob) -> io::Result<()> {
        let token = EventData::new_u64(job.card.id.unique);
        let flags = EventFlags::IN | EventFlags::ONESHOT;
        Ok((job.end.iter()).try_for_each(|end| epoll::add(&*self.events, end, token, flags))?)
    }

    pub fn forget(&self, job: &GuestJob) {
        (job.end.iter()).for_each(|end| _ = epoll::delete(&*self.events, end));
    }
}

fn watch(events: &OwnedFd, roster: &Roster) {
    // A communicator with a failed job may yet be made, so each is looked at for as long as it is listed.
    let mut failed: Vec<(u64, Instant)> = Vec::new();
    let grace = match roster.own.is_among_peers {
        true => GRACE_AMONG_PEERS,
        false => GRACE,
    };
    loop {
        let timeout = (!failed.is_empty()).then(|| GRACE.try_into().unwrap_or_default());
        let mut ended = Vec::with_capacity(16);
        epoll::wait(events, spare_capacity(&mut ended), timeout.as_ref()).ok();
        let ended: Vec<_> = ended.iter().map(|event| event.data.u64()).collect();
        if ended.contains(&roster.own.card.id.unique) {
            return;
        }
        roster.change(|jobs| {
            for job in jobs.iter().filter(|it| ended.contains(&it.card.id.unique)) {
                job.has_ended.store(true, SeqCst);
                failed.extend(
                    job.has_failed()
                        .then(|| (job.card.id.unique, Instant::now())),
                );
            }
            failed.retain(|&(unique, since)| {
                let job = jobs.iter().find(|job| job.card.id.unique == unique);
                let is_needed = |job: &&Arc<GuestJob>| job.is_connected();
                if let Some(job) = job.filter(is_needed).filter(|_| since.elapsed() >= grace) {
                    end_with(job, roster);
                }
                job.is_some()
            });
        });
        // Ranks that had let go of this one did not wake it when they finalized.
        ControlBlock::of(&roster.memory, roster.rank)
            .doorbell()
            .ring();
    }
}

fn end_with(failed: &GuestJob, roster: &Roster) {
    let control = ControlBlock::of(&roster.memory, roster.rank);
    if control.stage() != Stage::Running {
        return;
    }
    let status = (failed.memory.exit_status().load(SeqCst) as u8).max(1);
    control.set_stage(Stage::CutOff(status));
    if !roster.own.is_supervised {
        let (rank, name) = (roster.rank, failed.card.id.name_for(roster.own.card.id));
        let line = format!("rank {rank}: it is connected to {name}, which has failed\n");
        io::stderr().write_all(line.as_bytes()).ok();
    }
    crate::os::process::exit_beside_other_threads(status)
}
