//! Starting and ending the world model and sessions (MPI 5.0, sections 11.2, 11.3 and 11.10.4).
//!
//! Each of them is a *scope* of the rank. To end one, the rank finishes the sends whose requests
//! were freed, tells its peers that it will send no more there, and then finishes such receives.
//! Once the world model has ended, the rank leaves its job whenever no session is open, and joins
//! it again for the next.

use core::mem::replace;

use ht_core::internal::{List, Map, Scopes, Store};

use super::buffered::{BufferOwner, SendBuffers};
use super::{Blocking, barrier};
use crate::buffer::BytesMut;
use crate::buffered::AttachedBuffer;
use crate::comm::Communicator;
use crate::construct::await_parting;
use crate::engine::Engine;
use crate::group::Context;
use crate::os::Mutex;
use crate::{Error, ErrorClass, Result};

/// How far the world model has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorldModel {
    /// `MPI_Init` has not been called.
    NotStarted,
    /// It is in use.
    Open,
    /// `MPI_Finalize` has been called.
    Ended,
}

/// The scopes of one rank. It stands beside the engine, so that a board without sessions or freed
/// requests pays nothing for it.
pub struct Sessions {
    state: Mutex<State>,
    /// Held while the rank leaves or joins its job, so that no session starts in the middle.
    joining: Mutex<()>,
    /// The buffers of its buffered sends.
    pub buffers: SendBuffers,
    store: Store,
}

type EndBuffers = fn(&SendBuffers, &Engine, BufferOwner, bool) -> Result<()>;

struct State {
    world: WorldModel,
    has_left: bool,
    open: usize,
    last_id: usize,
    /// How many sessions have each index. Indices are taken in turn, so that a peer does not
    /// mistake the next session for the one whose end it awaits.
    users: [usize; Scopes::SESSIONS],
    last_index: usize,
    /// The session of each communicator, freed or not, on which a request was freed.
    with_freed_requests: Map<[u8; 8], usize>,
    /// A board sets this when it first frees a request, so the linker drops it if there is none.
    end_world: fn(&Sessions, &Engine) -> Result<()>,
    /// Set when the first buffer is attached, for the same reason.
    end_buffers: Option<EndBuffers>,
}

/// One session.
pub struct Session {
    id: usize,
    /// Which scope the peers know it as.
    index: usize,
    /// Whether it has told them that it has ended, though a failure may keep it open.
    is_closed: Mutex<bool>,
    /// The scopes in which other ranks have communicators with it.
    partners: Mutex<Scopes>,
}

/// The `id` of what is in no session.
const WORLD: usize = 0;

fn key(context: Context) -> [u8; 8] {
    context.channel(Context::USER).bits().to_le_bytes()
}

impl Sessions {
    /// For a rank that has opened nothing yet.
    pub const fn new(store: Store) -> Self {
        let state = State {
            world: WorldModel::NotStarted,
            has_left: false,
            open: 0,
            last_id: WORLD,
            users: [0; _],
            last_index: 0,
            with_freed_requests: Map::new(store),
            end_buffers: None,
            end_world: match cfg!(target_os = "none") {
                true => |_, _| Ok(()),
                false => Self::end_world_in_steps,
            },
        };
        Self {
            state: Mutex::new(state),
            joining: Mutex::new(()),
            buffers: SendBuffers::new(store),
            store,
        }
    }

    /// How far the world model has come.
    pub fn world(&self) -> WorldModel {
        self.state.lock().world
    }

    /// How many are open, of the world model and the sessions.
    pub fn open_count(&self) -> usize {
        let state = self.state.lock();
        state.open + usize::from(state.world == WorldModel::Open)
    }

    /// Whether the rank has left its job.
    pub fn has_left(&self) -> bool {
        self.state.lock().has_left
    }

    /// For firmware that has come so far without this object.
    pub fn take_over(&self, world: WorldModel) {
        let state = &mut *self.state.lock();
        (state.world, state.has_left) = (world, world == WorldModel::Ended);
    }

    /// `MPI_Init`, once the engine runs.
    pub fn open_world(&self) -> Result<()> {
        let mut state = self.state.lock();
        if state.world != WorldModel::NotStarted {
            return Err(Error::new(ErrorClass::Other, "MPI_Init was called before"));
        }
        state.world = WorldModel::Open;
        Ok(())
    }

    /// `MPI_Session_init`, once the engine runs.
    pub fn open(&self, engine: &Engine) -> Result<Session> {
        let _joining = self.joining.lock();
        if self.has_left() {
            engine.resume()?;
        }
        let state = &mut *self.state.lock();
        let in_turn =
            (1..=Scopes::SESSIONS).map(|step| (state.last_index + step) % Scopes::SESSIONS);
        let index = in_turn.min_by_key(|&index| state.users[index]).unwrap_or(0);
        (state.has_left, state.last_index) = (false, index);
        state.open += 1;
        state.last_id += 1;
        state.users[index] += 1;
        engine.open_scopes(Scopes::session(index));
        Ok(Session {
            id: state.last_id,
            index,
            is_closed: Mutex::new(false),
            partners: Mutex::new(Scopes::NONE),
        })
    }

    /// Makes the end of a communicator's session wait for the requests that are freed on it.
    /// `None` is for an object of the world model.
    pub fn note_freed_request(&self, within: Option<(&Session, &Communicator)>) -> Result<()> {
        let mut state = self.state.lock();
        state.end_world = Self::end_world_in_steps;
        within.map_or(Ok(()), |(session, comm)| {
            Ok((state.with_freed_requests).insert(key(comm.context()), session.id)?)
        })
    }

    /// `MPI_Buffer_attach` and its kin. With no `memory` the buffer is automatic.
    pub fn attach(
        &self,
        engine: &Engine,
        owner: BufferOwner,
        memory: Option<BytesMut<'static>>,
    ) -> Result<()> {
        self.state.lock().end_buffers = Some(SendBuffers::end_scope);
        self.buffers
            .attach(owner, AttachedBuffer::new(engine, memory))
    }

    fn end_buffers(&self, engine: &Engine, session: Option<&Session>) -> Result<()> {
        let (end, scope) = (
            self.state.lock().end_buffers,
            Session::buffer_owner(session),
        );
        end.map_or(Ok(()), |end| {
            end(&self.buffers, engine, scope, self.open_count() == 1)
        })
    }

    /// The first half of `MPI_Session_finalize`. If it fails, the session is still open.
    pub fn finish(&self, engine: &Engine, session: &Session) -> Result<()> {
        self.end_buffers(engine, Some(session))?;
        let partners = *session.partners.lock();
        let tell_peers = || self.release_index(engine, session);
        self.end_scope(engine, session.id, &tell_peers, partners)
    }

    /// The second half of `MPI_Session_finalize`.
    pub fn close(&self, engine: &Engine, session: &Session) -> Result<()> {
        self.release_index(engine, session);
        self.leave_after(engine, |state| state.open -= 1)
    }

    /// `MPI_Comm_disconnect`.
    pub fn disconnect(&self, engine: &Engine, comm: &Communicator) -> Result<()> {
        disconnect(engine, comm)?;
        (self.state.lock().with_freed_requests).remove(&key(comm.context()));
        Ok(())
    }

    fn release_index(&self, engine: &Engine, session: &Session) {
        if !replace(&mut *session.is_closed.lock(), true) {
            let users = &mut self.state.lock().users[session.index];
            *users -= 1;
            if *users == 0 {
                engine.close_scopes(Scopes::session(session.index));
            }
        }
    }

    /// `senders` are the scopes from which the peers send to this one.
    fn end_scope(
        &self,
        engine: &Engine,
        id: usize,
        tell_peers: &dyn Fn(),
        senders: Scopes,
    ) -> Result<()> {
        let is_inside = |context| {
            let state = self.state.lock();
            *(state.with_freed_requests.get(&key(context))).unwrap_or(&WORLD) == id
        };
        engine.finish_sends(&is_inside)?;
        tell_peers();
        engine.finish_receives(&is_inside, senders)?;
        let noted = &mut self.state.lock().with_freed_requests;
        let ended = noted.iter().filter(|(_, session)| *session == id);
        for key in List::collect(self.store, ended.map(|(key, _)| *key))?.iter() {
            noted.remove(key);
        }
        Ok(())
    }

    fn end_world(&self, engine: &Engine) -> Result<()> {
        let end = self.state.lock().end_world;
        end(self, engine)
    }

    fn end_world_in_steps(&self, engine: &Engine) -> Result<()> {
        let tell_peers = || engine.close_scopes(Scopes::WORLD);
        self.end_scope(engine, WORLD, &tell_peers, Scopes::WORLD)
    }

    /// Makes `change`, which closes a scope, and leaves the job if that was the last.
    fn leave_after(&self, engine: &Engine, change: fn(&mut State)) -> Result<()> {
        let _joining = self.joining.lock();
        change(&mut self.state.lock());
        if self.world() == WorldModel::Ended && self.open_count() == 0 {
            self.end_world(engine)?;
            engine.finalize()?;
            self.state.lock().has_left = true;
        }
        Ok(())
    }
}

impl Session {
    /// The owner of the buffer of `session`, or else of the process's.
    pub fn buffer_owner(session: Option<&Self>) -> BufferOwner {
        BufferOwner::session(session.map_or(WORLD, |session| session.id) as u64)
    }

    /// Runs a constructor of a communicator in `session`, or in the world model. `make` is given
    /// this rank's scope, and adds those of the other members.
    pub fn construct<T>(
        session: Option<&Self>,
        make: impl FnOnce(&mut Scopes) -> Result<T>,
    ) -> Result<T> {
        let mut scopes = session.map_or(Scopes::WORLD, |session| Scopes::session(session.index));
        let made = make(&mut scopes)?;
        session.inspect(|session| session.partners.lock().0 |= scopes.0);
        Ok(made)
    }
}

/// Finishes the operations on `comm` whose requests were freed. Collective.
pub(crate) fn disconnect(engine: &Engine, comm: &Communicator) -> Result<()> {
    let is_inside = |context| key(context) == key(comm.context());
    engine.finish_sends(&is_inside)?;
    // After this no peer has anything left to send.
    match comm.is_inter() {
        _ if comm.has_guests() => await_parting(engine, comm)?,
        true => barrier(Blocking::<true>(engine, comm))?,
        false => barrier(Blocking::<false>(engine, comm))?,
    }
    engine.finish_receives(&is_inside, Scopes::NONE)
}

/// `MPI_Finalize`: ends the world model, and leaves the job unless a session is open. A program
/// that can neither open a session nor free a receive's request has no `sessions`.
///
/// Like the end of a session or a communicator, it fails with [`ErrorClass::Truncate`] if a
/// message was too long for a receive whose request was freed.
#[inline(always)]
pub fn finalize(engine: &Engine, sessions: Option<&Sessions>) -> Result<()> {
    let Some(sessions) = sessions else {
        return engine.finalize();
    };
    if sessions.world() == WorldModel::Open {
        sessions.end_buffers(engine, None)?;
        sessions.end_world(engine)?;
    }
    sessions.leave_after(engine, |state| state.world = WorldModel::Ended)
}
