//! Makes an intercommunicator of two groups that may be of different jobs. `absent.rs` is for boards.
//!
//! Every step ends with all ranks of both sides knowing whether it has failed, and why.

mod network;
mod parting;

use std::format;
use std::string::{String, ToString};

use ht_host::internal::dynamic::{Greeting, Introduction, Offer, Server};
use serde::{Serialize, de::DeserializeOwned};

pub use parting::await_parting;

use super::meeting::Meeting;
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::group::{Context, Group, Peer};
use crate::{Error, ErrorClass, Max, Result};
use network::Whereabouts;

/// An outcome as it travels.
pub type Note = [u32; 256];

/// How a leader sends a note to the other leader, and gets that one's.
pub type Channel<'a> = &'a mut dyn FnMut(&Note) -> Result<Note>;

/// Whether any side may have guests.
pub(super) const IS_POSSIBLE: bool = true;

/// The most bytes of an error's text that travel.
const LONGEST_TEXT: usize = size_of::<Note>() - 16;

fn pack<T: Serialize>(outcome: &Result<T>) -> Note {
    let outcome = outcome.as_ref().map_err(|error| {
        let mut text = error.reason().to_string();
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        (error.class().code(), text)
    });
    let mut note = [0; _];
    postcard::to_slice(&outcome, bytemuck::cast_slice_mut(&mut note)).expect("it fits");
    note
}

/// An error's text gets `preface`.
fn unpack<T: DeserializeOwned>(note: &Note, preface: &str) -> Result<T> {
    let outcome: core::result::Result<T, (i32, String)> =
        postcard::from_bytes(bytemuck::cast_slice(note))
            .map_err(|_| Error::new(ErrorClass::Other, "a leader's message is invalid"))?;
    outcome.map_err(|(code, text)| {
        let class = ErrorClass::from_code(code).unwrap_or(ErrorClass::Other);
        Error::with_text(class, format!("{preface}{text}"))
    })
}

/// Gives the other leader `ours`, and fails if either side has.
fn swap<T: Serialize + DeserializeOwned>(channel: Channel<'_>, ours: &Result<T>) -> Result<T> {
    let theirs = channel(&pack(ours));
    ours.as_ref().map_err(|error| *error)?;
    unpack(&theirs?, "on the other side: ")
}

impl Meeting<'_> {
    /// Gives all attendees the outcome that `root` has.
    fn share<T: Serialize + DeserializeOwned>(
        &self,
        outcome: Option<Result<T>>,
        root: usize,
    ) -> Result<T> {
        let mut note = outcome.as_ref().map_or([0; _], pack);
        self.broadcast(&mut note, root)?;
        outcome.unwrap_or_else(|| unpack(&note, ""))
    }

    /// Fails on all attendees if any has an `error`.
    fn share_any(&self, rank: usize, error: Option<Error>) -> Result<()> {
        let mut last = [error.map_or(0, |_| rank as u32 + 1)];
        self.combine(&mut last, &Max)?;
        (last[0] as usize).checked_sub(1).map_or(Ok(()), |root| {
            self.share(error.filter(|_| root == rank).map(Err), root)
        })
    }
}

/// Lets go of the other jobs to which no group refers any more.
pub fn release_guests(engine: &Engine) {
    if let Ok(means) = engine.means() {
        crate::shm::sweep_slots(engine);
        means.guests.sweep(engine);
    }
}

/// Collective over both sides. Only the `leader` has a `channel`, or the error that it has met
/// instead. All ranks of its side learn its `remark`, even if the call fails.
pub fn link(
    engine: &Engine,
    (comm, leader): (&Communicator, usize),
    channel: Option<Result<Channel<'_>>>,
    remark: &mut u32,
) -> Result<Communicator> {
    let meeting = Meeting::of_all(engine, comm)?;
    meeting.broadcast(core::slice::from_mut(remark), leader)?;
    link_in(engine, &meeting, (comm, leader), channel)
}

/// The leader's part on one machine: both sides' greetings, and what serves this side's regions.
fn offer(
    engine: &Engine,
    comm: &Communicator,
    channel: Channel<'_>,
) -> Result<([Greeting; 2], Result<Server>)> {
    let guests = &*engine.means()?.guests;
    let offer = Offer::open(guests, comm.size()).map_err(Error::from);
    let ours = (offer.as_ref().map_err(|error| *error)).map(|it| it.greeting);
    let theirs = swap(channel, &ours)?;
    let places = comm.group().peers().map(|peer| engine.place_of(peer));
    let server = offer?.serve(guests, places, theirs).map_err(Error::from);
    Ok(([ours?, theirs], server))
}

pub(super) fn link_in(
    engine: &Engine,
    meeting: &Meeting<'_>,
    (comm, leader): (&Communicator, usize),
    mut channel: Option<Result<Channel<'_>>>,
) -> Result<Communicator> {
    let means = engine.means()?;
    release_guests(engine);
    let whereabouts = Whereabouts::of_side(engine, meeting)?;
    let mut server = None;
    let greet = |channel: &mut Result<Channel<'_>>| {
        let channel = channel.as_mut().map_err(|error| *error)?;
        let ours = (
            whereabouts,
            comm.size(),
            engine.new_context_among_jobs().bits(),
        );
        let theirs = swap(*channel, &Ok(ours))?;
        let sizes = [ours.1, theirs.1];
        let offered = match ours.0.need_network(theirs.0, sizes)? {
            true => None,
            false => Some(offer(engine, comm, *channel)?),
        };
        let greetings;
        (greetings, server) = offered.unzip();
        Ok((ours.2.min(theirs.2), theirs.1, greetings))
    };
    let (context, others, greetings) = meeting.share(channel.as_mut().map(greet), leader)?;

    let server = server.transpose();
    let introduction = match (greetings, &means.outreach) {
        (Some(greetings), _) => (server.as_ref().map_err(|error| *error)).and_then(|_| {
            Ok(Introduction::by_offers(
                (&means.guests, engine),
                comm.rank(),
                greetings,
            )?)
        }),
        (None, Some(outreach)) => {
            let channel = channel
                .as_mut()
                .and_then(|it| it.as_mut().ok())
                .map(|it| &mut **it as _);
            let contacts = meeting.swap_contacts(&outreach.contact(), (channel, leader), others)?;
            outreach.introduce(engine, contacts).map_err(Error::from)
        }
        (None, None) => unreachable!("a side that needs the network has it on all ranks"),
    };
    let introduced = introduction.and_then(|introduction| {
        let peers = introduction.places.iter().map(|&it| engine.peer_at(it));
        let remote = Group::from_peers(engine.store(), peers)?.tied_to(&introduction.ties);
        super::inter::check_apart(comm.group(), &remote)?;
        Ok((introduction, remote))
    });
    let here = meeting.share_any(comm.rank(), introduced.as_ref().err().copied());
    let everywhere = channel.map(|channel| swap(channel?, &here));
    meeting.share(everywhere, leader)?;

    let (introduction, remote) = introduced?;
    introduction.complete(engine);
    let context = Context::from_bits(context).channel(Context::USER);
    let local = comm.group().clone();
    Communicator::new(engine.store(), context, comm.rank(), local, Some(remote))
}

/// Whether this leader's side, or the way to the `other` leader, has ranks of other jobs.
pub(super) fn is_needed(engine: &Engine, group: &Group, other: Peer) -> bool {
    group.has_guests() || engine.place_of(other) >= engine.ranks()
}
