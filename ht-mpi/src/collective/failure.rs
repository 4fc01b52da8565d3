//! What a rank does about a collective that it leaves half way: by an error, a timeout, a panic
//! or the end of a scope.
//!
//! Between processes it gives the other members notice, and those that wait for it fail in turn.
//! Mostly that is all, since the next collective has another tag. But a persistent one uses its
//! tag again, lines count steps, and some calls are made of several collectives. After a failure in
//! those the rank is *out of step*, and refuses what could take the wrong data.

#[cfg(feature = "host")]
use core::pin::Pin;
#[cfg(feature = "host")]
use core::task::{self, Poll};

use super::Team;
use crate::comm::Communicator;
#[cfg(feature = "host")]
use crate::engine::{Awaited, Received, given_up_by};
use crate::engine::{Engine, Transfer};
use crate::group::Context;
#[cfg(feature = "host")]
use crate::group::Peer;
use crate::{Error, ErrorClass, Result};

/// A rank's part in a collective. It has failed if this is dropped before it [ends](Self::end) well.
pub(crate) struct Part<'a>(Team<'a>);

impl<'a> Part<'a> {
    #[inline]
    pub fn of(team: &Team<'a>) -> Self {
        Self(*team)
    }

    /// For a wait that is not the team's own: what the members' notices of this collective carry.
    #[inline]
    pub fn address(&self) -> (Context, u32) {
        address(self.0.comm(), self.0.tag().number())
    }

    #[inline]
    pub fn end<T>(self, outcome: Result<T>) -> Result<T> {
        if outcome.is_ok() {
            core::mem::forget(self);
        }
        outcome
    }
}

#[inline]
fn address(comm: &Communicator, tag: u32) -> (Context, u32) {
    (comm.context().channel(Context::COLLECTIVE), tag)
}

impl Drop for Part<'_> {
    #[inline]
    fn drop(&mut self) {
        let (team, tag) = (&self.0, self.0.tag());
        if tag.is_persistent() {
            team.comm().fall_out_of_step(team.engine());
        }
        #[cfg(feature = "host")]
        give_notice(team.engine(), team.comm(), Subject::Tag(tag.number()));
    }
}

impl Communicator {
    /// Ends its blocking and persistent collectives for good.
    #[cfg_attr(feature = "host", cold)]
    #[cfg_attr(not(feature = "host"), inline)]
    pub(crate) fn fall_out_of_step(&self, _engine: &Engine) {
        #[cfg(feature = "host")]
        if !self.is_out_of_step() {
            give_notice(_engine, self, Subject::Blocking);
        }
        self.set_out_of_step();
    }

    #[inline(always)]
    pub(crate) fn check_in_step(&self) -> Result<()> {
        const FAILED: &Error =
            &Error::new(ErrorClass::Other, "an earlier collective failed half way");
        match self.is_out_of_step() {
            true => Err(*FAILED),
            false => Ok(()),
        }
    }
}

/// What a rank has given up.
#[cfg(feature = "host")]
#[derive(Clone, Copy)]
pub(super) enum Subject {
    /// One collective.
    Tag(u32),
    /// All blocking collectives from now on, since it is out of step.
    Blocking,
}

#[cfg(feature = "host")]
impl Subject {
    #[inline]
    fn address(self, comm: &Communicator) -> (Context, u32) {
        match self {
            Self::Tag(tag) => address(comm, tag),
            Self::Blocking => (comm.context().channel(Context::USER), 0),
        }
    }

    /// Whether the world rank `peer` has given it up.
    #[inline]
    pub fn is_given_up(self, engine: &Engine, comm: &Communicator, peer: Peer) -> bool {
        engine.find_notice(Some(peer), self.address(comm)).is_some()
    }
}

#[cfg(feature = "host")]
#[cold]
fn give_notice(engine: &Engine, comm: &Communicator, subject: Subject) {
    let groups = [Some(comm.group()), comm.remote_group()];
    let peers = (groups.into_iter().flatten()).flat_map(|group| group.peers());
    engine.give_notice(peers, subject.address(comm));
}

/// A collective's message under way. It is given up if dropped.
#[cfg(not(feature = "host"))]
pub(super) type Message<'a> = Transfer<'a>;

/// A collective's message under way. It is given up if dropped, and fails at its peer's notice.
#[cfg(feature = "host")]
#[must_use]
pub(super) struct Message<'a> {
    pub transfer: Transfer<'a>,
    pub comm: &'a Communicator,
    pub tag: super::Tag,
    /// A world rank.
    pub peer: Peer,
}

#[cfg(feature = "host")]
impl Future for Message<'_> {
    type Output = Result<Received>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        let (engine, peer) = (self.transfer.engine(), self.peer);
        if self.tag.is_restart() {
            // The deadlock report could not name the message's own context.
            engine.lacks::<()>(|| Awaited::Member(Some(peer), self.comm.context()));
        }
        let polled = Pin::new(&mut self.transfer).poll(context);
        let is_given_up = |subject: Subject| subject.is_given_up(engine, self.comm, peer);
        if polled.is_ready()
            || !(is_given_up(Subject::Tag(self.tag.number()))
                || self.tag.is_blocking() && is_given_up(Subject::Blocking))
        {
            return polled;
        }
        // Another thread may have brought in the message with the notice.
        match Pin::new(&mut self.transfer).poll(context) {
            Poll::Pending => Poll::Ready(Err(given_up_by(peer))),
            ended => ended,
        }
    }
}
