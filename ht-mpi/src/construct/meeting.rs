//! The ranks that make a communicator together, and what they tell each other.

use ht_core::internal::{List, Scopes};

use crate::buffer::{BlocksMut, BytesMut};
use crate::collective::observed::{self, Form};
use crate::collective::{AllReduce, Broadcast, Collective, Exchange, Part, Tag, Team};
use crate::comm::Communicator;
use crate::engine::{Capability, Engine};
use crate::group::{Context, Group};
use crate::{BitOr, Operation, Result};

/// What an attendee tells the others: its colour and key, and the halves of a new context.
type Note = [u32; 4];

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
    pub async fn take_part(&self, collective: impl Collective) -> Result<()> {
        let team = self.team();
        let part = self.is_unique.then(|| Part::of(&team));
        // The names of their calls tell a duplicate that blocks from one that does not.
        if let Some(check) = observed::check(&team, &collective, Form::Blocking) {
            check.await?;
        }
        let outcome = collective.by_messages(&team).await;
        part.map_or(outcome, |part| part.end(outcome))
    }

    pub fn run(&self, collective: impl Collective) -> Result<()> {
        self.engine.block_on(self.take_part(collective))
    }

    /// A new context, which the first attendee makes.
    pub async fn start_agreeing(&self) -> Result<Context> {
        let mut halves = self.engine.new_context_for(self.group()).halves();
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

    pub fn combine(&self, words: &mut [u32], operation: &impl Operation<u32>) -> Result<()> {
        let buffer = BytesMut::of(words).into();
        self.run(AllReduce::in_place(buffer, operation.reduction()))
    }

    /// A new context, and each attendee's colour and key.
    pub fn compare_notes(&self, colour: u32, key: i32) -> Result<(Context, List<Note>)> {
        let [low, high] = self.engine.new_context_for(self.group()).halves();
        let size = self.attendees.size();
        let mut notes = List::filled(self.engine.store(), size, [colour, key as u32, low, high])?;
        let blocks = BlocksMut::of(notes.as_flattened_mut(), size)?;
        self.run(Exchange::all_gather_in_place(blocks))?;
        let [.., low, high] = notes[0];
        Ok((Context::from_halves([low, high]), notes))
    }

    /// The members of `side` that chose `colour`, by key and then by their rank in `side`.
    pub fn part(&self, side: &Group, notes: &[Note], colour: u32) -> Result<Group> {
        let notes = notes.iter().zip(self.group().peers());
        let places = (notes.filter(|([chosen, ..], _)| *chosen == colour))
            .filter_map(|(&[_, key, ..], peer)| Some((key as i32, side.rank_of_peer(peer)?)));
        let mut places = List::collect(side.store(), places)?;
        places.sort_unstable();
        side.include(places.iter().map(|&(_, rank)| rank))
    }
}
