//! What the host knows of one device.

use core::time::Duration;

use ht_core::internal::List;

use super::Profile;
use super::graph::Line;
use super::heap::Heap;
use super::link::Link;
use super::wire::{self, Answer};
use crate::{Comm, Error, ErrorClass, Result};

/// So many different causes of a device's kernels' errors keep their words.
#[cfg(feature = "host")]
const MAX_CAUSES: usize = 32;

pub struct Remote {
    pub link: Link,
    pub heap: Heap,
    names: List<u8>,
    /// The orders that it has, oldest first, and their number.
    pub unanswered: Line,
    pub load: u32,
    /// The orders that are ready, while it has [`wire::DEPTH`] others.
    pub backlog: Line,
    /// The next order's seat, as a bit.
    pub seat: u32,
    /// Why it takes no more commands.
    pub lost: Option<Error>,
    /// What to add to its clock to get the host's, in nanoseconds.
    clock_offset: i64,
    #[cfg(feature = "host")]
    causes: std::vec::Vec<&'static str>,
}

impl Remote {
    pub fn greet(comm: &Comm<'_>, rank: usize, size: usize) -> Result<Self> {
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
            unanswered: Line::EMPTY,
            load: 0,
            backlog: Line::EMPTY,
            seat: 1,
            lost: None,
            clock_offset: 0,
            #[cfg(feature = "host")]
            causes: std::vec::Vec::new(),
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

    /// The next answer, if it has come: the device's clock readings, and the order's failure.
    #[inline]
    pub fn take_answer(&mut self, comm: &Comm<'_>) -> Result<Option<([u64; 2], Option<Error>)>> {
        let Some(answer) = self.link.poll(comm)?.map(Answer::decode).transpose()? else {
            return Ok(None);
        };
        if answer.is_farewell {
            return Err(Error::new(
                ErrorClass::ProcAborted,
                "the device has stopped serving",
            ));
        }
        let failure = answer.failure.map(|(class, value, _cause)| {
            let class = ErrorClass::from_code(class.into()).unwrap_or(ErrorClass::Unknown);
            let cause = "the kernel failed";
            #[cfg(feature = "host")]
            let cause = keep(&mut self.causes, _cause).unwrap_or(cause);
            value.map_or(Error::new(class, cause), |value| {
                Error::argument(class, cause, value)
            })
        });
        Ok(Some((answer.times, failure)))
    }

    /// Puts an order's `times` on the host's clock. It ran between its submission and `now`, and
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

/// An error owns no memory, so each new cause is leaked, up to a limit.
#[cfg(feature = "host")]
fn keep(causes: &mut std::vec::Vec<&'static str>, cause: &str) -> Option<&'static str> {
    if !causes.contains(&cause) && causes.len() < MAX_CAUSES {
        causes.push(std::string::String::from(cause).leak());
    }
    causes.iter().copied().find(|known| *known == cause)
}
