//! Making communicators from communicators and groups (MPI 5.0, section 7.4.2).

mod inter;
mod meeting;
mod topology;

pub use topology::Edge;

use ht_core::internal::{List, Scopes};

use crate::comm::Communicator;
use crate::engine::{Engine, Request};
use crate::group::{Context, Group};
use crate::{Error, ErrorClass, Result};
use meeting::{Meeting, Note};

/// The colour of a rank that joins no part.
const NO_COLOUR: u32 = u32::MAX;

/// The members of `side` that chose `colour`, by key and then by their rank in `side`.
fn part(side: &Group, notes: &[Note], colour: u32) -> Result<Group> {
    let alike = notes.iter().filter(|note| note.colour == colour);
    let places = alike.filter_map(|note| Some((note.key, side.rank_of_peer(note.peer)?)));
    let mut places = List::collect(side.store(), places)?;
    places.sort_unstable();
    side.include(places.iter().map(|&(_, rank)| rank))
}

impl Communicator {
    /// A context for an object that all the members share. Collective.
    pub fn agree_on_context(&self, engine: &Engine) -> Result<Context> {
        Meeting::of_all(engine, self)?.agree()
    }

    /// The same ranks and topology, with a context of its own.
    pub fn duplicate(&self, engine: &Engine) -> Result<Self> {
        let duplicate = self.with_context(self.agree_on_context(engine)?)?;
        self.copy_extras_to(&duplicate)?;
        Ok(duplicate)
    }

    /// A duplicate that may carry messages once the request is done.
    ///
    /// # Safety
    /// The engine stays in place until then.
    pub unsafe fn start_duplicate(&self, engine: &Engine) -> Result<(Self, Request)> {
        let meeting = Meeting::of_all(engine, self)?;
        let duplicate = self.with_context(Context::PENDING)?;
        self.copy_extras_to(&duplicate)?;
        let pending = duplicate.clone();
        let task = async move {
            pending.set_context(meeting.start_agreeing().await?);
            Ok(())
        };
        // SAFETY: the task owns all that it uses but the engine.
        Ok((duplicate, unsafe { engine.spawn(task) }?))
    }

    /// On an intercommunicator, a colour that only one side chose gives nothing.
    pub fn split(&self, engine: &Engine, colour: Option<u32>, key: i32) -> Result<Option<Self>> {
        if colour == Some(NO_COLOUR) {
            return Err(Error::new(
                ErrorClass::Arg,
                "a colour must be below u32::MAX",
            ));
        }
        let meeting = Meeting::of_all(engine, self)?;
        // The parts share no member, so they can share a context.
        let (context, notes) = meeting.compare_notes(colour.unwrap_or(NO_COLOUR), key)?;
        let Some(colour) = colour else {
            return Ok(None);
        };
        let remote = self
            .remote_group()
            .map(|side| part(side, &notes, colour))
            .transpose()?;
        if remote.as_ref().is_some_and(Group::is_empty) {
            return Ok(None);
        }
        Self::of_member(engine, context, part(self.group(), &notes, colour)?, remote)
    }

    /// Collective over all ranks, whose groups are equal or share no member.
    pub fn create(&self, engine: &Engine, group: &Group) -> Result<Option<Self>> {
        self.check_subset(group)?;
        if self.is_inter() {
            let rank = group.rank_of_peer(engine.me());
            return self.split(engine, rank.map(|_| 0), rank.unwrap_or(0) as i32);
        }
        Self::of_member(engine, self.agree_on_context(engine)?, group.clone(), None)
    }

    /// Collective over `group` alone.
    pub fn create_among(&self, engine: &Engine, group: &Group, tag: u32) -> Result<Option<Self>> {
        self.check_intra()?;
        self.check_subset(group)?;
        if group.rank_of_peer(engine.me()).is_none() {
            return Ok(None);
        }
        let meeting = Meeting::of_group(engine, group.clone(), self.context(), &tag.to_le_bytes())?;
        Self::of_member(engine, meeting.agree()?, group.clone(), None)
    }

    /// Collective over `group`, with no parent. `scopes` is this rank's scope for it, and gains
    /// those of the other members.
    pub fn from_group(
        engine: &Engine,
        group: &Group,
        label: &[u8],
        scopes: &mut Scopes,
    ) -> Result<Self> {
        let meeting = Meeting::of_group(engine, group.clone(), Context::PARENTLESS, label)?;
        let context = meeting.agree()?;
        *scopes = meeting.unite(*scopes)?;
        Self::including_me(engine, context, group.clone(), None)
    }

    fn check_subset(&self, group: &Group) -> Result<()> {
        match group.is_subset(self.group()) {
            true => Ok(()),
            false => Err(Error::new(
                ErrorClass::Group,
                "it has ranks from outside the communicator",
            )),
        }
    }
}
