//! The ranks that make a communicator together, and what they tell each other.

use ht_core::internal::{List, Scopes};

use crate::buffer::{BlocksMut, BytesMut};
use crate::collective::observed::{self, Form};
use crate::collective::{AllReduce, Broadcast, Collective, Exchange, Part, Tag, Team};
use crate::comm::Communicator;
use crate::engine::{Capability, Engine};
use crate::group::{Context, Group, Peer};
use crate::{BitOr, Operation, Result, Sum};

/// Takes the place of one collective, however many steps it has.
pub(super) struct Meeting<'e> {
    engine: &'e Engine,
    /// All who take part, as one group.
    attendees: Communicator,
    tag: Tag,
    /// Whether no other meeting has its context and tag. If one may, that is a rank's next try.
    is_unique: bool,
}

impl<'e> Meeting<'e> {
    pub fn new(engine: &'e Engine, attendees: Communicator, tag: Tag) -> Self {
        Self {
            engine,
            attendees,
            tag,
            is_unique: true,
        }
    }

    /// Every rank of `comm`, on both sides if it has two.
    pub fn of_all(engine: &'e Engine, comm: &Communicator) -> Result<Self> {
        let tag = Tag::next(comm);
        Ok(Self::new(engine, comm.as_one_group(engine)?, tag))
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
            is_unique: false,
            ..Self::new(engine, attendees, tag)
        })
    }

    pub fn group(&self) -> &Group {
        self.attendees.group()
    }

    pub fn team(&self) -> Team<'_> {
        Team::tagged(self.engine, &self.attendees, self.tag)
    }

    /// Carries out one of its steps.
    async fn take_part(&self, collective: impl Collective) -> Result<()> {
        let team = self.team();
        let part = self.is_unique.then(|| Part::of(&team));
        // The names of their calls tell a duplicate that blocks from one that does not.
        if let Some(check) = observed::check(&team, &collective, Form::Blocking) {
            check.await?;
        }
        let outcome = collective.by_messages(&team).await;
        part.map_or(outcome, |part| part.end(outcome))
    }

    fn run(&self, collective: impl Collective) -> Result<()> {
        self.engine.block_on(self.take_part(collective))
    }

    /// A new context, which the first attendee makes.
    pub async fn start_agreeing(&self) -> Result<Context> {
        let mut halves = self.engine.new_context().halves();
        let buffer = BytesMut::of(&mut halves).into();
        self.take_part(Broadcast { buffer, root: 0 }).await?;
        Ok(Context::from_halves(halves))
    }

    pub fn agree(&self) -> Result<Context> {
        self.engine.block_on(self.start_agreeing())
    }

    pub fn broadcast(&self, words: &mut [u32], root: usize) -> Result<()> {
        let buffer = BytesMut::of(words).into();
        self.run(Broadcast { buffer, root })
    }

    /// The scopes that any attendee names, all of which were open when it came. Boards do not
    /// tell theirs, so in a job with one the answer is every scope.
    pub fn unite(&self, scopes: Scopes) -> Result<Scopes> {
        if !self.engine.allows(Capability::SharedScopes) {
            return Ok(Scopes::ALL);
        }
        let mut bits = [scopes.0];
        self.combine(&mut bits, &BitOr).map(|()| Scopes(bits[0]))
    }

    pub fn sum(&self, words: &mut [u32]) -> Result<()> {
        self.combine(words, &Sum)
    }

    fn combine(&self, words: &mut [u32], operation: &impl Operation<u32>) -> Result<()> {
        self.run(AllReduce::in_place(
            BytesMut::of(words).into(),
            operation.reduction(),
        ))
    }

    /// A new context, and each attendee's colour and key.
    pub fn compare_notes(&self, colour: u32, key: i32) -> Result<(Context, List<Note>)> {
        let [low, high] = self.engine.new_context().halves();
        let size = self.attendees.size();
        let mut notes = List::filled(self.engine.store(), size, [colour, key as u32, low, high])?;
        self.run(Exchange::all_gather_in_place(BlocksMut::of(
            notes.as_flattened_mut(),
            size,
        )?))?;
        let [.., low, high] = notes[0];
        let read = |(&[colour, key, ..], peer): (&[u32; 4], _)| Note {
            colour,
            key: key as i32,
            peer,
        };
        let notes = notes.iter().zip(self.group().peers()).map(read);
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
    pub peer: Peer,
}
