//! What the host knows of one device.

use core::time::Duration;

use ht_core::internal::List;

use super::Profile;
use super::causes::Causes;
use super::graph::Fifo;
use super::heap::Heap;
use super::link::Link;
use super::wire::{self, Reply};
use crate::{Comm, Error, ErrorClass, Result};

pub struct Remote {
    pub link: Link,
    pub heap: Heap,
    names: List<u8>,
    /// The submissions that it has, oldest first, and their number.
    pub outstanding: Fifo,
    pub load: u32,
    /// The submissions that are ready, while it has [`wire::DEPTH`] others.
    pub backlog: Fifo,
    /// The next submission's slot, as a bit.
    pub slot: u32,
    /// Why it takes no more commands.
    pub lost: Option<Error>,
    /// What to add to its clock to get the host's, in nanoseconds.
    clock_offset: i64,
    causes: Causes,
}

impl Remote {
    pub fn connect(comm: &Comm<'_>, rank: usize, size: usize) -> Result<Self> {
        let (store, message) = (
            comm.engine().store(),
            comm.matched_probe(rank, wire::NAMES)?,
        );
        let mut names = List::filled(store, message.status().bytes(), 0u8)?;
        message.receive(&mut *names)?;
        Ok(Self {
            link: Link::new(comm, rank)?,
            heap: Heap::new(store, size),
            names,
            outstanding: Fifo::EMPTY,
            load: 0,
            backlog: Fifo::EMPTY,
            slot: 1,
            lost: None,
            clock_offset: 0,
            causes: Causes::default(),
        })
    }

    #[inline]
    pub fn kernel_number(&self, name: &str) -> Option<u32> {
        let (mut rest, mut number) = (&self.names[..], 0);
        loop {
            let (&len, after) = rest.split_first()?;
            let (entry, after) = after.split_at_checked(len.into())?;
            if entry == name.as_bytes() {
                return Some(number);
            }
            (rest, number) = (after, number + 1);
        }
    }

    /// The next reply, if it has come: the device's clock readings, and the submission's failure.
    #[inline]
    pub fn take_reply(&mut self, comm: &Comm<'_>) -> Result<Option<([u64; 2], Option<Error>)>> {
        let Some(reply) = self.link.poll(comm)?.map(Reply::decode).transpose()? else {
            return Ok(None);
        };
        if reply.has_exited {
            return Err(Error::new(
                ErrorClass::ProcAborted,
                "the device has stopped serving",
            ));
        }
        let failure = reply.failure.map(|(class, value, cause)| {
            let class = ErrorClass::from_code(class.into()).unwrap_or(ErrorClass::Unknown);
            let cause = self.causes.keep(cause).unwrap_or("the kernel failed");
            value.map_or(Error::new(class, cause), |value| {
                Error::argument(class, cause, value)
            })
        });
        Ok(Some((reply.times, failure)))
    }

    /// Puts a submission's `times` on the host's clock. It ran between `profile.submitted` and `now`, and
    /// the offset between the clocks moves only as far as that demands.
    pub fn time(&mut self, profile: &mut Profile, times: [u64; 2], now: Duration) {
        let [started, ended] = times.map(|time| time as i64);
        let [earliest, latest] = [profile.submitted, now].map(|time| time.as_nanos() as i64);
        self.clock_offset = (self.clock_offset)
            .min(latest.saturating_sub(ended))
            .max(earliest.saturating_sub(started));
        let convert = |time: i64| {
            Duration::from_nanos(time.saturating_add(self.clock_offset).max(0) as u64).min(now)
        };
        profile.started = convert(started);
        profile.ended = convert(ended.max(started));
    }
}
