//! Rings, frames, fragments and the message protocols: three engines at work, while stray writes
//! damage what one of them has written.
//!
//! Until the first damage every message must arrive intact. After it the others may fail only with
//! errors that name that rank.

use std::sync::Arc;

use arbitrary::{Arbitrary, Unstructured};
use ht_core::internal::Boxed;
use ht_core::{Contents, Features, Layout, Reach, Settings};
use ht_host::STORE;
use ht_mpi::internal::datatype::{Combiner, Datatype, Recipe};
use ht_mpi::internal::raw::{BufferMut, Claimed, Context, Engine, Mode, Peer, RequestId};
use ht_mpi::{Error, ErrorClass};

use crate::bench::Bench;
use crate::damage::{Damage, Trail};

const RANKS: usize = 3;
const SUSPECT: usize = 1;
/// Around the limits of a slot, a fragment, an eager message, and the chunks of a single copy.
const LENGTHS: [usize; 12] = [0, 1, 24, 48, 49, 100, 128, 129, 256, 700, 4097, 9000];

#[derive(Arbitrary, Debug)]
struct Setup {
    /// Only a sixteenth of the inputs shake hands, which takes threads.
    contents: u8,
    reach: u8,
    aligned_only: bool,
    /// Settings, as small powers of two.
    sizes: [u8; 6],
}

#[derive(Arbitrary, Debug)]
enum Step {
    Send(Party, Memory, bool),
    Receive(Party, Memory),
    Probe(Party),
    Claim(Party),
    ReceiveClaimed(Memory),
    Cancel(u8),
    Detach(u8),
    Progress,
    Settle,
    Damage(Damage),
}

/// A peer and a tag. For a receive, either may be a wildcard.
#[derive(Arbitrary, Clone, Copy, Debug)]
struct Party(u8);

impl Party {
    fn peer(self) -> Option<usize> {
        Some(usize::from(self.0 % 4)).filter(|&peer| peer < RANKS)
    }

    fn tag(self) -> Option<u32> {
        Some(u32::from(self.0 / 4 % 3)).filter(|&tag| tag < 2)
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Memory {
    length: u8,
    scattered: bool,
}

struct Operation {
    rank: usize,
    request: RequestId,
    /// A sender's bytes count up from its rank. A scattered buffer uses every other one.
    bytes: Vec<u8>,
    /// For a receive.
    stride: Option<usize>,
}

struct Job {
    /// First, so that they end before the buffers do.
    ranks: Vec<Boxed<Engine>>,
    bench: Arc<Bench>,
    pending: Vec<Operation>,
    detached: Vec<Vec<u8>>,
    claimed: [Vec<Claimed>; RANKS],
    alternate: Datatype,
    trail: Trail,
    damaged: bool,
}

pub fn run(bytes: &[u8]) {
    let mut input = Unstructured::new(bytes);
    let mut job = Job::new(&input.arbitrary().unwrap());
    for (rank, step) in crate::each::<(u8, Step)>(input) {
        job.take(usize::from(rank) % RANKS, step);
    }
    job.settle();
}

fn pattern(sender: usize, length: usize) -> impl Iterator<Item = u8> {
    (sender..sender + length).map(|count| (count % 251) as u8)
}

impl Job {
    fn new(setup: &Setup) -> Self {
        let power = |index: usize, most: u8| 1u32 << (setup.sizes[index] % (most + 1));
        let mut settings = Settings::SMALL;
        settings.ring_slots = 2 * power(0, 2);
        settings.free_list_num = 0;
        settings.free_list_max = power(1, 2) & !1;
        settings.max_send_size = 256 * power(1, 2);
        settings.eager_limit = 64 * power(2, 4);
        settings.eager_budget = 64 * power(3, 6);
        settings.rndv_eager_limit = 24 * (power(4, 3) - 1);
        settings.rdma_pipeline_send_length = 100 * (power(5, 1) - 1);
        settings.min_rdma_pipeline_size = 256;
        settings.window_size = 0;
        let zeroed = setup.contents % 16 != 15;
        let contents = [Contents::Unknown, Contents::Zeroed][usize::from(zeroed)];
        let layout = Layout::new(RANKS, &settings, contents).unwrap();
        let bench = Bench::new(layout.size());
        let start = |rank| {
            let mut platform = bench.rank(rank, layout);
            platform.reach =
                [Reach::ReadWrite, Reach::Read, Reach::None][usize::from(setup.reach % 3)];
            if setup.aligned_only {
                platform.features = platform.features.with(Features::ALIGNED_ONLY);
            }
            Engine::new(platform, &settings, STORE).unwrap()
        };
        let ranks = match zeroed {
            true => (0..RANKS).map(start).collect(),
            false => std::thread::scope(|threads| {
                let boots: [_; RANKS] =
                    std::array::from_fn(|rank| threads.spawn(move || start(rank)));
                boots.map(|boot| boot.join().unwrap()).into()
            }),
        };
        let alternate = Recipe::new(STORE, Combiner::Resized, &[&[0, 2]], &[Datatype::BYTE]);
        let alternate = alternate.unwrap().build(STORE).unwrap();
        alternate.commit();
        Self {
            ranks,
            bench,
            pending: vec![],
            detached: vec![],
            claimed: Default::default(),
            alternate,
            trail: Trail::default(),
            damaged: false,
        }
    }

    fn on<T>(&mut self, rank: usize, action: impl FnOnce(&Engine) -> T) -> T {
        let action = || action(&self.ranks[rank]);
        match rank {
            SUSPECT => self.trail.follow(self.bench.region(), action),
            _ => action(),
        }
    }

    fn take(&mut self, rank: usize, step: Step) {
        let world = Context::WORLD;
        match step {
            Step::Send(to, memory, synchronous) => {
                let (peer, tag) = (to.peer().unwrap_or(0), to.tag().unwrap_or(0));
                let mode = [Mode::Standard, Mode::Synchronous][usize::from(synchronous)];
                self.start(rank, memory, false, |engine, buffer| {
                    engine.isend((Peer::of_world_rank(peer), world, tag), buffer, mode)
                });
            }
            Step::Receive(from, memory) => self.start(rank, memory, true, |engine, buffer| {
                engine.irecv(
                    (from.peer().map(Peer::of_world_rank), world, from.tag()),
                    buffer,
                )
            }),
            Step::Probe(from) => {
                let found = self.on(rank, |engine| {
                    engine.probe((from.peer().map(Peer::of_world_rank), world, from.tag()))
                });
                self.check(rank, found);
            }
            Step::Claim(from) => {
                let found = self.on(rank, |engine| {
                    engine.claim((from.peer().map(Peer::of_world_rank), world, from.tag()))
                });
                let found = self.check(rank, found).flatten();
                self.claimed[rank].extend(found.map(|(message, _)| message));
            }
            Step::ReceiveClaimed(memory) => {
                if let Some(message) = self.claimed[rank].pop() {
                    self.start(rank, memory, true, |engine, buffer| {
                        Ok(engine.receive_claimed(message, buffer).into_request())
                    });
                }
            }
            Step::Cancel(index) => {
                if let Some(operation) = self.choose(index) {
                    self.on(operation.rank, |engine| engine.cancel(&operation.request));
                    self.pending.push(operation);
                }
            }
            Step::Detach(index) => {
                if let Some(operation) = self.choose(index) {
                    self.on(operation.rank, |engine| engine.detach(operation.request));
                    self.detached.push(operation.bytes);
                }
            }
            Step::Progress => _ = self.progress(rank),
            Step::Settle => self.settle(),
            Step::Damage(damage) => {
                self.trail.damage(self.bench.region(), damage);
                self.damaged = true;
            }
        }
    }

    fn choose(&mut self, index: u8) -> Option<Operation> {
        let index = usize::from(index).checked_rem(self.pending.len())?;
        Some(self.pending.remove(index))
    }

    fn start(
        &mut self,
        rank: usize,
        memory: Memory,
        receives: bool,
        start: impl FnOnce(&Engine, BufferMut<'static>) -> Result<RequestId, Error>,
    ) {
        let length = LENGTHS[usize::from(memory.length) % LENGTHS.len()];
        let stride = 1 + usize::from(memory.scattered);
        let mut bytes = vec![0; length * stride];
        if !receives {
            let places = bytes.iter_mut().step_by(stride);
            (places.zip(pattern(rank, length))).for_each(|(place, byte)| *place = byte);
        }
        let datatype = [Datatype::BYTE, &self.alternate][stride - 1];
        // SAFETY: the bytes are kept until the request is finished or the engine is gone.
        let buffer = unsafe { BufferMut::new(bytes.as_mut_ptr(), length, datatype) }.unwrap();
        let request = self.on(rank, |engine| start(engine, buffer));
        if let Some(request) = self.check(rank, request) {
            let address = bytes.as_ptr().addr();
            (self.bench.mapped.lock().unwrap()).push((rank, address..address + bytes.len()));
            self.pending.push(Operation {
                rank,
                request,
                bytes,
                stride: receives.then_some(stride),
            });
        }
    }

    /// The protocols come to rest, whatever they have read.
    fn settle(&mut self) {
        let round = |_| (0..RANKS).fold(false, |moved, rank| self.progress(rank) | moved);
        assert!(!(0..100_000).all(round), "the ranks never come to rest");
    }

    fn progress(&mut self, rank: usize) -> bool {
        let (moved, engine) = (self.on(rank, Engine::progress), &*self.ranks[rank]);
        let has_ended = |one: &mut Operation| one.rank == rank && engine.is_done(&one.request);
        for ended in self.pending.extract_if(.., has_ended).collect::<Vec<_>>() {
            let address = ended.bytes.as_ptr().addr();
            (self.bench.mapped.lock().unwrap()).retain(|(_, range)| range.start != address);
            let outcome = self.check(rank, engine.finish_lenient(ended.request));
            if let (Some(got), Some(stride)) = (outcome, ended.stride) {
                let data = ended.bytes.iter().step_by(stride).take(got.length).copied();
                assert!(got.length * stride <= ended.bytes.len());
                assert!(
                    self.damaged
                        || data.eq(pattern(got.peer.map_or(0, Peer::world_rank), got.length))
                );
            }
        }
        moved
    }

    fn check<T>(&self, rank: usize, outcome: Result<T, Error>) -> Option<T> {
        let is_explained = |error: &Error| {
            let blamed = error.peer();
            // The suspect cannot know that the fault is its own.
            let is_fair = blamed == Some(SUSPECT) || rank == SUSPECT && blamed.is_some();
            self.damaged && error.class() == ErrorClass::ProcAborted && is_fair
        };
        (outcome.inspect_err(|error| assert!(is_explained(error), "rank {rank}: {error}"))).ok()
    }
}
