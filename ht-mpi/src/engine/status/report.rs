//! What a rank waits for, in words.

use core::fmt::{self, Display, Formatter};
use std::collections::VecDeque;
use std::string::String;

use super::Awaited;
use crate::group::Context;

/// Communicators do not say when they are freed, so only the latest names are kept.
const NAMES: usize = 256;

#[derive(Default)]
pub(in crate::engine) struct Report {
    /// The rank is taking its last look before a sleep, and that has found nothing missing yet.
    pub is_asking: bool,
    awaited: Option<Awaited>,
    /// The newest first.
    names: VecDeque<(Context, String)>,
}

impl Report {
    pub fn ask(&mut self, asking: bool) {
        (self.is_asking, self.awaited) = (asking, None);
    }

    pub fn answer(&mut self, awaited: Awaited) {
        (self.is_asking, self.awaited) = (false, Some(awaited));
    }

    pub fn name(&mut self, context: Context, name: &str) {
        self.names.truncate(NAMES - 1);
        self.names.push_front((context, name.into()));
    }

    fn communicator(&self, context: Context) -> impl Display {
        let context = context.channel(Context::USER);
        let given = self.names.iter().find(|(named, _)| *named == context);
        fmt::from_fn(move |f| match (given, context) {
            (Some((_, name)), _) if !name.is_empty() => f.write_str(name),
            (_, Context::WORLD) => f.write_str("MPI_COMM_WORLD"),
            (_, Context::SELF) => f.write_str("MPI_COMM_SELF"),
            _ => write!(f, "communicator {:#x}", context.bits()),
        })
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.awaited
            .map_or(Ok(()), |awaited| self.write(awaited, f))
    }
}

impl Report {
    pub fn words(&self, awaited: Awaited) -> impl Display {
        fmt::from_fn(move |f| self.write(awaited, f))
    }

    fn write(&self, awaited: Awaited, f: &mut Formatter<'_>) -> fmt::Result {
        let (relation, peer, tag, context) = match awaited {
            Awaited::Message(peer, tag, context) => ("from", peer, Some(tag), context),
            Awaited::Receiver(peer, tag, context) => ("to", Some(peer), Some(Some(tag)), context),
            Awaited::Member(None, context) => return self.communicator(context).fmt(f),
            Awaited::Member(peer, context) => ("for", peer, None, context),
            Awaited::Lock(peer, context) => ("for the lock of", Some(peer), None, context),
        };
        // The tags and directions of HT's own messages would mean nothing to the user.
        let is_internal = tag.is_some() && context != context.channel(Context::USER);
        let (relation, tag) = if is_internal {
            ("for", None)
        } else {
            (relation, tag)
        };
        // The launcher's lines are by world rank, which another communicator may number otherwise.
        let world = if context.channel(Context::USER) == Context::WORLD {
            ""
        } else {
            "world "
        };
        match peer {
            Some(peer) => write!(f, "{relation} {world}rank {peer}, ")?,
            None => write!(f, "{relation} any rank, ")?,
        }
        match tag {
            Some(Some(tag)) => write!(f, "tag {tag}, ")?,
            Some(None) => f.write_str("any tag, ")?,
            None => {}
        }
        self.communicator(context).fmt(f)
    }
}
