//! This process's share of its machine's region.

use std::collections::VecDeque;
use std::env;
use std::error::Error;
use std::ffi::{CStr, CString};
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::parent_id;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use ht_core::internal::Pager;
use ht_core::{Features, Layout, Platform, Region, Stored, Transport, WindowHeap};
use ht_host::internal::{Memory, RegionServer};
use ht_host::{Host, Options, STORE};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::control::{Operation, Waiting};
use crate::guarded::Guarded;
use crate::inbox::Source;
use crate::message::Message;
use crate::opal::{self, ErrorCallback, Place};
use crate::outbox::Outgoing;
use crate::{module, parameters};

/// It stays to the end of the process, since memory from the pool may.
pub static NODE: OnceLock<Node> = OnceLock::new();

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
    pub card: Card,
    /// By local rank.
    pub neighbours: Box<[Neighbour]>,
    pub state: Guarded<State>,
    pub on_error: OnceLock<ErrorCallback>,
}

/// What is known of a peer without the lock.
#[derive(Default)]
pub struct Neighbour {
    pub card: OnceLock<Card>,
    /// How many of this process's messages wait for the peer to fetch them.
    pub offered: AtomicUsize,
    /// Bytes that this process has copied to or from the peer with no fragment.
    pub bytes_copied: AtomicU64,
    /// The peer's pool, once this process has had a use for it.
    pub pool: OnceLock<Option<Region<'static>>>,
}

pub struct State {
    pub transport: Transport<Awake>,
    pub heap: WindowHeap,
    /// By local rank.
    pub links: Box<[Link]>,
    /// The peers that have been added and have begun to send.
    pub sources: Vec<Source>,
    /// The transport's count of sources when that list was made, unless it is out of date.
    pub listed: usize,
    /// The peers whose backlog is not empty.
    pub delayed: Vec<usize>,
    /// Sent messages whose callbacks are due.
    pub sent: VecDeque<Box<Message>>,
    #[expect(
        clippy::vec_box,
        reason = "Open MPI holds their addresses while they are in use"
    )]
    pub spare: Vec<Box<Message>>,
    pub waiting: Waiting<Operation>,
    /// The offset of the word by which half of a copy is claimed, unless a copy is using it.
    pub claim_word: Option<usize>,
    pub joint_copies: u32,
    pub flushes: u8,
    server: Option<RegionServer>,
    has_left: bool,
}

// SAFETY: its pointers are to messages and buffers that Open MPI has handed over, for any thread.
unsafe impl Send for State {}

#[derive(Default)]
pub struct Link {
    pub backlog: VecDeque<Outgoing>,
    pub is_source: bool,
    pub messages_sent: u64,
}

/// The host of a rank that never sleeps: Open MPI does its own waiting.
pub struct Awake {
    host: &'static Host,
    rank: usize,
    layout: Layout,
    region: Region<'static>,
    vector_copies: bool,
}

// SAFETY: the answers are the host's. No rank of the region sleeps.
unsafe impl Platform for Awake {
    #[inline]
    fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    fn region(&self) -> Region<'_> {
        self.region
    }

    #[inline]
    fn features(&self) -> Features {
        // Constants, so that the tests for all other features fold away.
        let always = Features::SHARED_ATOMICS;
        match self.vector_copies {
            true => always.with(Features::VECTOR_COPIES),
            false => always,
        }
    }

    #[inline]
    fn may_sleep() -> bool {
        false
    }

    fn now(&self) -> Duration {
        self.host.now()
    }

    fn ring(&self, _: usize) {}

    fn arm(&self) -> u32 {
        0
    }

    fn sleep(&self, _: u32, _: Option<Duration>) {}

    fn pager(&self) -> Option<&dyn Pager> {
        self.host.pager()
    }
}

/// A name that the processes of one job on one machine share, and no others.
fn meeting_point(place: &Place) -> String {
    // SAFETY: each is null, or a string that Open MPI keeps.
    let texts = [place.session, place.node]
        .map(|text| unsafe { text.as_ref().map(|text| CStr::from_ptr(text)) });
    // `mpirun` draws this key anew for each job, which keeps other users from guessing the name.
    let key = env::var_os("OMPI_MCA_orte_precondition_transports");
    let mut hasher = DefaultHasher::new();
    (texts, place.job, key).hash(&mut hasher);
    format!("ht-open-mpi-{:016x}", hasher.finish())
}

impl Node {
    pub fn join(options: &Options) -> Result<Self, Box<dyn Error>> {
        let place = opal::ht_opal_place();
        let rank = usize::try_from(place.local_rank)?;
        let ranks = usize::try_from(place.local_peers)? + 1;
        let mut settings = options.settings(ranks)?;
        settings.window_size = parameters::pool_size(settings.window_size, ranks);
        let (memory, region_id, server) = Memory::meet(&meeting_point(&place), ranks, &settings)?;
        let host = Host::attach(memory, rank, options, false, Some(parent_id()))?;
        let host: &'static Host = Box::leak(Box::new(host));
        let (layout, region) = (*host.layout(), host.region());
        let platform = Awake {
            host,
            rank,
            layout,
            region,
            vector_copies: host.features().has(Features::VECTOR_COPIES),
        };
        let transport = Transport::new(platform, &settings, Stored::new(STORE, &layout)?)?;
        if layout.ranks() != ranks || transport.fragment_size() < settings.max_send_size as usize {
            return Err("the ranks of this machine have different btl_ht parameters".into());
        }
        let state = State {
            claim_word: Some(layout.status_area(rank).start),
            transport,
            heap: WindowHeap::new(STORE),
            links: (0..ranks).map(|_| Link::default()).collect(),
            sources: Vec::new(),
            listed: 0,
            delayed: Vec::new(),
            sent: VecDeque::new(),
            spare: Vec::new(),
            waiting: Waiting::default(),
            joint_copies: 0,
            flushes: 0,
            server,
            has_left: false,
        };
        Ok(Self {
            host,
            region,
            card: Card {
                region_id,
                local_rank: rank as u32,
                world_rank: place.world_rank,
            },
            neighbours: (0..ranks).map(|_| Neighbour::default()).collect(),
            // SAFETY: only Open MPI calls in, and no callback runs under the lock.
            state: unsafe { Guarded::new(state) },
            on_error: OnceLock::new(),
        })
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

    pub fn leave(&self) {
        let first_time = self.state.with(|state| {
            state.server = None;
            state.transport.finalize();
            state.sources.clear();
            !std::mem::replace(&mut state.has_left, true)
        });
        if first_time && parameters::STATISTICS.get() != 0 {
            (0..self.neighbours.len()).for_each(|peer| self.describe(peer, false));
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
                    module::pointer(),
                    opal::ERROR_FATAL,
                    null_mut(),
                    text.as_ptr(),
                )
            };
        }
        std::process::abort()
    }
}
