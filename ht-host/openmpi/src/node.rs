//! This process's share of its machine's region.

use std::error::Error;
use std::ffi::{CStr, CString};
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::parent_id;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering};
use std::{env, ptr};

use ht_core::{Platform, Region, Stored, Transport};
use ht_host::internal::Memory;
use ht_host::{Host, Options, STORE};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::guarded::Guarded;
use crate::opal::{self, Btl, ErrorCallback, Module, Place};
use crate::parameters;
use crate::platform::Polling;
use crate::state::State;

/// It stays to the end of the process, since memory from the pool may.
pub static NODE: OnceLock<Node> = OnceLock::new();

#[inline]
pub fn node() -> &'static Node {
    (NODE.get()).expect("Open MPI gets the module only after `init`")
}

/// What a process tells the others on its machine, through Open MPI.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Card {
    /// Equal for processes that share a region.
    pub region_id: u64,
    pub local_rank: u32,
    pub world_rank: u32,
}

pub struct Node {
    pub host: &'static Host,
    pub region: Region<'static>,
    pub fragment_size: usize,
    pub card: Card,
    /// By local rank.
    pub neighbours: Box<[Neighbour]>,
    pub state: Guarded<State>,
    pub on_error: OnceLock<ErrorCallback>,
    btl: AtomicPtr<Module>,
}

/// What is known of a peer without the lock.
#[derive(Default)]
pub struct Neighbour {
    pub card: OnceLock<Card>,
    /// How many of this process's messages wait for the peer to fetch them.
    pub rendezvous_sends: AtomicUsize,
    /// Bytes that this process has copied to or from the peer with no fragment.
    pub bytes_copied: AtomicU64,
    /// The peer's pool, once this process has had a use for it.
    pub pool: OnceLock<Option<Region<'static>>>,
}

/// A name that the processes of one job on one machine share, and no others.
fn meeting_point(place: &Place) -> String {
    // SAFETY: each is null, or a string that Open MPI keeps.
    let texts = [place.session, place.node]
        .map(|text| unsafe { text.as_ref().map(|text| CStr::from_ptr(text)) });
    // The `mpirun` of 4.1 draws this key anew for each job, so other users cannot guess the name.
    let key = env::var_os("OMPI_MCA_orte_precondition_transports");
    let mut hasher = DefaultHasher::new();
    (texts, place.job, key).hash(&mut hasher);
    format!("ht-open-mpi-{:016x}", hasher.finish())
}

impl Node {
    pub fn join(btl: Btl, options: &Options) -> Result<Self, Box<dyn Error>> {
        let place = opal::ht_opal_place();
        let rank = usize::try_from(place.local_rank)?;
        let ranks = usize::try_from(place.local_peers)? + 1;
        let mut settings = options.settings(ranks)?;
        settings.window_size = parameters::pool_size(settings.window_size, ranks);
        let (memory, region_id, server) = Memory::meet(&meeting_point(&place), ranks, &settings)?;
        let host = Host::attach(memory, rank, options, false, Some(parent_id()))?;
        let host: &'static Host = Box::leak(Box::new(host));
        let layout = host.layout();
        let transport = Transport::new(Polling::new(host), &settings, Stored::new(STORE, layout)?)?;
        if layout.ranks() != ranks || transport.fragment_size() < settings.max_send_size as usize {
            return Err("the ranks of this machine have different btl_ht parameters".into());
        }
        Ok(Self {
            host,
            region: host.region(),
            fragment_size: transport.fragment_size(),
            card: Card {
                region_id,
                local_rank: rank as u32,
                world_rank: place.world_rank,
            },
            neighbours: (0..ranks).map(|_| Neighbour::default()).collect(),
            // SAFETY: only Open MPI calls in, and no callback runs under the lock.
            state: unsafe { Guarded::new(State::new(transport, ranks, server)) },
            on_error: OnceLock::new(),
            btl: btl.into(),
        })
    }

    /// The module, which Open MPI's callbacks take.
    #[inline]
    pub fn btl(&self) -> Btl {
        self.btl.load(Ordering::Relaxed)
    }

    /// Starts to talk to the process with this card, if it shares the region.
    pub fn add(&self, card: Card) -> Option<usize> {
        let peer = card.local_rank as usize;
        let neighbour =
            (self.neighbours.get(peer)).filter(|_| card.region_id == self.card.region_id)?;
        neighbour.card.get_or_init(|| card);
        self.state.with(|state| state.add(peer)).ok()?;
        Some(peer)
    }

    /// Stops talking to every peer. The region stays, for the pool and for a later session.
    pub fn leave(&self) {
        for peer in 0..self.neighbours.len() {
            if parameters::STATISTICS.get() != 0 {
                self.describe(peer, false);
            }
            _ = self.state.with(|state| state.remove(peer));
        }
    }

    /// Prints the counters for `peer`, and if `in_full` the state of the link.
    pub fn describe(&self, peer: usize, in_full: bool) {
        let Some(card) = self.neighbours.get(peer).and_then(|peer| peer.card.get()) else {
            return;
        };
        let bytes = self.neighbours[peer].bytes_copied.load(Ordering::Relaxed);
        let text = self.state.with(|state| {
            let link = &state.links[peer];
            let mut text = format!(
                "{} messages, {bytes} bytes copied directly",
                link.messages_sent
            );
            if let Some(endpoint) = state.transport.endpoint(peer).filter(|_| in_full) {
                text += &format!(", {} delayed, {endpoint:?}", link.backlog.len());
            }
            text
        });
        let (from, to) = (self.card.world_rank, card.world_rank);
        opal::say(format_args!("rank {from} to rank {to}: {text}"));
    }

    /// Ends the job, since messages have been lost.
    #[cold]
    pub fn fail(&self, peer: usize, cause: impl Display) -> ! {
        let other = self.neighbours[peer].card.get().unwrap_or(&self.card);
        let text = format!(
            "rank {} and rank {}: {cause}",
            self.card.world_rank, other.world_rank
        );
        opal::say(&text);
        if let (Some(callback), Ok(text)) = (self.on_error.get(), CString::new(text)) {
            // SAFETY: Open MPI registered it for this, and takes a null process as unknown.
            unsafe {
                callback(
                    self.btl(),
                    opal::ERROR_FATAL,
                    ptr::null_mut(),
                    text.as_ptr(),
                )
            };
        }
        std::process::abort()
    }

    /// Where `rank` has its own pool mapped, or 0. It is in that rank's status area.
    #[inline]
    pub fn pool_address(&self, rank: usize) -> &AtomicU64 {
        let offset = self.host.layout().status_area(rank).start;
        // SAFETY: the word is aligned, lasts as long as the region, and is only used atomically.
        unsafe { AtomicU64::from_ptr(self.region.pointer(offset, 8).cast()) }
    }

    /// All of the window memory of `rank`. Peers name it by address, so it is mapped in one piece.
    #[inline]
    pub fn pool_of(&self, rank: usize) -> Option<Region<'static>> {
        *self.neighbours[rank].pool.get_or_init(|| {
            let window = self.host.layout().window(rank);
            let start = self.host.pager()?.map(rank, window.start, window.len())?;
            // SAFETY: it is never unmapped, and starts on a page.
            Some(unsafe { Region::new(start, window.len()) })
        })
    }

    /// The offset in window memory of `length` bytes at `start`, if they are in this process's pool.
    pub fn offset_in_pool(&self, start: *const u8, length: usize) -> Option<usize> {
        let rank = self.card.local_rank as usize;
        let pool = (*self.neighbours[rank].pool.get()?)?;
        Some(self.host.layout().window(rank).start + pool.offset_of(start, length)?)
    }

    /// Where this process sees a range of `peer`, if it does.
    #[inline]
    pub fn map(&self, peer: usize, address: u64, length: usize) -> Option<*mut u8> {
        if peer == self.card.local_rank as usize {
            return Some(ptr::with_exposed_provenance_mut(address as usize));
        }
        // Acquire pairs with the release in the pool's `allocate`.
        let start = self.pool_address(peer).load(Ordering::Acquire);
        let offset = usize::try_from(address.checked_sub(start)?).ok()?;
        let size = self.host.layout().window(peer).len();
        (start != 0 && offset < size && length <= size - offset)
            .then(|| Some(self.pool_of(peer)?.pointer(offset, length)))?
    }
}
