//! The ranks that make a communicator together, and what they tell each other.

use ht_core::internal::{List, Scopes};

use crate::buffer::RawBuffer;
use crate::collective::{AllGather, AllReduce, Blocks, Broadcast, Collective, Part, Tag, Team};
#[cfg(feature = "host")]
use crate::collective::{Form, agree};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::group::{Context, Group};
use crate::{Element, Error, ErrorClass, Operation, Result, Sum};

/// Takes the place of one collective, however many steps it has.
pub(super) struct Meeting<'e> {
    engine: &'e Engine,
    /// All who take part, as one group.
    attendees: Communicator,
    tag: Tag,
    /// Whether no other meeting has its context and tag. If one may, that is a rank's next try.
    is_unique: bool,
}

/// Both groups of an intercommunicator, in an order that both sides find.
pub(super) fn both(local: &Group, remote: &Group) -> Result<Group> {
    match local.peer(0) < remote.peer(0) {
        true => local.union(remote),
        false => remote.union(local),
    }
}

/// The buffer of `words`.
///
/// # Safety
/// It is used only while they are borrowed.
pub(super) unsafe fn buffer_of(words: &mut [u32]) -> Result<RawBuffer> {
    // SAFETY: the caller's promise.
    unsafe { RawBuffer::new(words.as_mut_ptr().cast(), words.len(), u32::DATATYPE) }
}

impl Communicator {
    /// Its ranks, on both sides if it has two, with the same context.
    pub(crate) fn as_one_group(&self, engine: &Engine) -> Result<Self> {
        match self.remote_group() {
            None => Ok(self.clone()),
            Some(remote) => {
                Self::including_me(engine, self.context(), both(self.group(), remote)?, None)
            }
        }
    }

    /// This rank's side of a new communicator, if it is in `group`.
    pub(super) fn of_member(
        engine: &Engine,
        context: Context,
        group: Group,
        remote: Option<Group>,
    ) -> Result<Option<Self>> {
        let rank = group.rank_of(engine.rank());
        rank.map(|rank| Self::new(engine.store(), context, rank, group, remote))
            .transpose()
    }

    /// The same, where it must be.
    pub(super) fn including_me(
        engine: &Engine,
        context: Context,
        group: Group,
        remote: Option<Group>,
    ) -> Result<Self> {
        let outside = Error::new(ErrorClass::Group, "the calling rank is not in the group");
        Self::of_member(engine, context, group, remote)?.ok_or(outside)
    }
}

impl<'e> Meeting<'e> {
    /// Every rank of `comm`, on both sides if it has two.
    pub fn of_all(engine: &'e Engine, comm: &Communicator) -> Result<Self> {
        let tag = Tag::next(comm);
        let attendees = comm.as_one_group(engine)?;
        Ok(Self {
            engine,
            attendees,
            tag,
            is_unique: true,
        })
    }

    /// The members of `group`, which know each other by a parent's context and a label.
    pub fn of_group(
        engine: &'e Engine,
        group: Group,
        parent: Context,
        label: &[u8],
    ) -> Result<Self> {
        let attendees = Communicator::including_me(engine, parent.labelled(label), group, None)?;
        let tag = Tag::next(&attendees);
        Ok(Self {
            engine,
            attendees,
            tag,
            is_unique: false,
        })
    }

    pub fn group(&self) -> &Group {
        self.attendees.group()
    }

    fn team(&self) -> Team<'_> {
        Team::tagged(self.engine, &self.attendees, self.tag)
    }

    pub fn part(&self) -> Part<'_> {
        Part::of(&self.team())
    }

    /// Carries out one of its steps.
    async fn take_part(&self, collective: impl Collective) -> Result<()> {
        let part = self.is_unique.then(|| self.part());
        #[cfg(feature = "host")]
        if self.engine.is_checked() {
            // The names of their calls tell a duplicate that blocks from one that does not.
            std::boxed::Box::pin(agree(&self.team(), collective.terms(), Form::Blocking)).await?;
        }
        let outcome = collective.on(&self.team()).await;
        part.map_or(outcome, |part| part.end(outcome))
    }

    fn run(&self, collective: impl Collective) -> Result<()> {
        self.engine.block_on(self.take_part(collective))
    }

    /// A new context, which the first attendee makes.
    ///
    /// # Safety
    /// The future is not forgotten once it has been polled.
    pub async unsafe fn start_agreeing(&self) -> Result<Context> {
        let mut halves = self.engine.new_context().halves();
        // SAFETY: the words are part of the future, and outlive the broadcast.
        let buffer = unsafe { buffer_of(&mut halves) }?;
        self.take_part(Broadcast { buffer, root: 0 }).await?;
        Ok(Context::from_halves(halves))
    }

    pub fn agree(&self) -> Result<Context> {
        // SAFETY: the future is run to its end or dropped.
        self.engine.block_on(unsafe { self.start_agreeing() })
    }

    pub fn broadcast(&self, words: &mut [u32], root: usize) -> Result<()> {
        // SAFETY: the collective ends before the borrow.
        let buffer = unsafe { buffer_of(words) }?;
        self.run(Broadcast { buffer, root })
    }

    /// The scopes that any attendee names, all of which were open when it came. Boards do not
    /// tell theirs, so in a job with one the answer is every scope.
    pub fn unite(&self, _scopes: Scopes) -> Result<Scopes> {
        #[cfg(feature = "host")]
        if self.engine.fabric().layout().contents() == ht_core::Contents::Zeroed {
            let mut bits = [_scopes.0];
            self.combine(&mut bits, &crate::BitOr)?;
            return Ok(Scopes(bits[0]));
        }
        Ok(Scopes::ALL)
    }

    pub fn sum(&self, words: &mut [u32]) -> Result<()> {
        self.combine(words, &Sum)
    }

    fn combine(&self, words: &mut [u32], operation: &'static impl Operation<u32>) -> Result<()> {
        // SAFETY: the collective ends before the borrow.
        let receive = unsafe { buffer_of(words) }?;
        let reduction = operation.reduction();
        self.run(AllReduce {
            send: receive.clone(),
            receive,
            reduction,
        })
    }

    /// A new context, and each attendee's colour and key.
    pub fn compare_notes(&self, colour: u32, key: i32) -> Result<(Context, List<Note>)> {
        let [low, high] = self.engine.new_context().halves();
        let size = self.attendees.size();
        let notes = List::filled(self.engine.store(), size, [colour, key as u32, low, high])?;
        // SAFETY: the list has a block of four words for each rank, and outlives the collective.
        let receive = unsafe { Blocks::even(notes.start().cast(), 4, u32::DATATYPE, size) }?;
        self.run(AllGather {
            send: None,
            receive,
        })?;
        let [.., low, high] = notes[0];
        let read = |(&[colour, key, ..], world_rank): (&[u32; 4], _)| Note {
            colour,
            key: key as i32,
            world_rank,
        };
        let notes = notes.iter().zip(self.group().world_ranks()).map(read);
        Ok((
            Context::from_halves([low, high]),
            List::collect(self.engine.store(), notes)?,
        ))
    }
}

/// What one attendee asked for.
#[derive(Clone, Copy)]
pub(super) struct Note {
    pub colour: u32,
    pub key: i32,
    pub world_rank: usize,
}
