//! A chip whose cores are threads: perhaps with a private write-back cache for each, and a reset
//! that strikes at any cache operation.

use std::ptr::NonNull;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use ht_core::{Contents, Features, Layout, Platform, Region, Settings};

/// Half a slot, as on a Cortex-M7.
const CACHE_LINE: usize = 32;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code)] [u8; 64]);

struct Block(NonNull<[Line]>);

// SAFETY: it is plain memory, reached only through raw pointers.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    fn new(size: usize) -> Self {
        Self(NonNull::from_mut(
            vec![Line([0; 64]); size.div_ceil(64)].leak(),
        ))
    }

    fn region(&self) -> Region<'_> {
        // SAFETY: the block lives as long as the borrow, and has no references into it.
        unsafe { Region::new(self.0.cast(), self.0.len() * 64) }
    }

    fn line(&self, index: usize) -> [u32; CACHE_LINE / 4] {
        let mut words = [0; CACHE_LINE / 4];
        self.region().load_words(index * CACHE_LINE, &mut words);
        words
    }

    fn set_line(&self, index: usize, words: [u32; CACHE_LINE / 4]) {
        self.region().store_words(index * CACHE_LINE, &words);
    }

    fn lines(&self) -> usize {
        self.region().size() / CACHE_LINE
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was leaked from a vector of exactly this length.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// What a reset unwinds with.
pub struct Reset;

pub struct Chip {
    pub settings: Settings,
    layout: Layout,
    features: Features,
    memory: Block,
    /// Makes the transfer of a line atomic, and seeds the evictions.
    bus: Mutex<fastrand::Rng>,
    rings: Mutex<Vec<u32>>,
    rung: Condvar,
    boot: Instant,
}

impl Chip {
    /// A chip whose memory holds garbage.
    pub fn new(ranks: usize, settings: Settings, features: Features, seed: u64) -> Arc<Self> {
        let layout = Layout::new(ranks, &settings, Contents::Unknown).unwrap();
        let (memory, mut random) = (Block::new(layout.size()), fastrand::Rng::with_seed(seed));
        (0..memory.lines())
            .for_each(|line| memory.set_line(line, std::array::from_fn(|_| random.u32(..))));
        let (bus, rings) = (Mutex::new(random), Mutex::new(vec![0; ranks]));
        Arc::new(Self {
            settings,
            layout,
            features,
            memory,
            bus,
            rings,
            rung: Condvar::new(),
            boot: Instant::now(),
        })
    }

    pub fn memory(&self) -> Region<'_> {
        self.memory.region()
    }

    pub fn core(self: &Arc<Self>, rank: usize) -> Core {
        let cache = self.features.has(Features::NON_COHERENT).then(|| {
            let cache = Cache {
                lines: Block::new(self.layout.size()),
                clean: Block::new(self.layout.size()),
            };
            let _bus = self.bus.lock().unwrap();
            (0..self.memory.lines()).for_each(|line| cache.fill(line, &self.memory));
            cache
        });
        Core {
            chip: self.clone(),
            layout: self.layout,
            rank,
            cache,
            fuse: Mutex::new(usize::MAX),
            stalls: None,
        }
    }
}

struct Cache {
    lines: Block,
    /// Each line as it was when last filled or written back: a difference makes it dirty.
    clean: Block,
}

impl Cache {
    fn is_dirty(&self, line: usize) -> bool {
        self.lines.line(line) != self.clean.line(line)
    }

    fn fill(&self, line: usize, memory: &Block) {
        self.lines.set_line(line, memory.line(line));
        self.clean.set_line(line, memory.line(line));
    }

    /// The whole line goes, with whatever is stale in it.
    fn write_back(&self, line: usize, memory: &Block) {
        memory.set_line(line, self.lines.line(line));
        self.clean.set_line(line, self.lines.line(line));
    }
}

pub struct Core {
    chip: Arc<Chip>,
    pub layout: Layout,
    rank: usize,
    cache: Option<Cache>,
    fuse: Mutex<usize>,
    stalls: Option<Mutex<fastrand::Rng>>,
}

impl Core {
    /// Makes the core unwind with [`Reset`] after this many line operations.
    pub fn reset_after(self, operations: usize) -> Self {
        Self {
            fuse: Mutex::new(operations),
            ..self
        }
    }

    /// Makes the core stand still now and then, for long enough that another can boot.
    pub fn stalling(self, seed: u64) -> Self {
        Self {
            stalls: Some(Mutex::new(fastrand::Rng::with_seed(seed))),
            ..self
        }
    }

    fn each_line(&self, start: *const u8, length: usize, action: impl Fn(&Cache, usize)) {
        if (self.stalls.as_ref()).is_some_and(|it| it.lock().unwrap().u8(..24) == 0) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let cache = self.cache.as_ref().unwrap();
        let offset = cache.lines.region().offset_of(start, length).unwrap();
        for line in
            (offset / CACHE_LINE..(offset + length).div_ceil(CACHE_LINE)).filter(|_| length > 0)
        {
            let mut fuse = self.fuse.lock().unwrap();
            if *fuse == 0 {
                drop(fuse);
                if std::thread::panicking() {
                    return;
                }
                std::panic::resume_unwind(Box::new(Reset));
            }
            *fuse -= 1;
            let mut random = self.chip.bus.lock().unwrap();
            // Neighbours of the line in hand are the likeliest to be dirty.
            let near = (line + random.usize(..8)).saturating_sub(2);
            let victim = if random.bool() {
                near
            } else {
                random.usize(..)
            } % cache.lines.lines();
            if random.u8(..4) == 0 {
                if cache.is_dirty(victim) {
                    cache.write_back(victim, &self.chip.memory);
                }
                cache.fill(victim, &self.chip.memory);
            }
            action(cache, line);
        }
    }
}

// SAFETY: the answers never change, and the blocks stay in place.
unsafe impl Platform for Core {
    fn rank(&self) -> usize {
        self.rank
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn region(&self) -> Region<'_> {
        self.cache
            .as_ref()
            .map_or(&self.chip.memory, |cache| &cache.lines)
            .region()
    }

    fn features(&self) -> Features {
        self.chip.features
    }

    fn now(&self) -> Duration {
        self.chip.boot.elapsed()
    }

    fn ring(&self, peer: usize) {
        self.chip.rings.lock().unwrap()[peer] += 1;
        self.chip.rung.notify_all();
    }

    fn arm(&self) -> u32 {
        self.chip.rings.lock().unwrap()[self.rank]
    }

    /// It never returns early, so a lost ring fails the test.
    fn sleep(&self, ticket: u32, deadline: Option<Duration>) {
        const PATIENCE: Duration = Duration::from_secs(100);
        let limit = deadline.map_or(PATIENCE, |deadline| {
            deadline.saturating_sub(self.now()).min(PATIENCE)
        });
        let rings = self.chip.rings.lock().unwrap();
        let timed_out = self
            .chip
            .rung
            .wait_timeout_while(rings, limit, |rings| rings[self.rank] == ticket)
            .unwrap()
            .1
            .timed_out();
        assert!(
            !timed_out || limit < PATIENCE,
            "rank {} was never woken",
            self.rank
        );
    }

    fn clean(&self, start: *const u8, length: usize) {
        self.each_line(start, length, |cache, line| {
            cache.write_back(line, &self.chip.memory)
        });
    }

    fn invalidate(&self, start: *const u8, length: usize) {
        self.each_line(start, length, |cache, line| {
            cache.fill(line, &self.chip.memory)
        });
    }
}
