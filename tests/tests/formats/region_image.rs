//! `version-1.region` is a zeroed region of two ranks, in which rank 0 has sent one message of each
//! kind and written to its window memory. The file never changes: each release must read it.

use std::ptr::NonNull;
use std::time::{Duration, Instant};

use ht_core::{Contents, Features, Layout, Platform, Region, Settings};
use ht_mpi::{Any, Mpi};

use crate::{fixture, pattern};

/// Tags and lengths: in a head, in a fragment, in pieces, and offered with all its data.
const MESSAGES: [(u32, usize); 4] = [(1, 8), (2, 200), (3, 600), (4, 16)];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code)] [u8; 64]);

fn region_holding(bytes: &[u8]) -> Region<'static> {
    let lines = bytes.as_chunks().0.iter().copied().map(Line);
    let lines = NonNull::from_mut(lines.collect::<Vec<_>>().leak());
    // SAFETY: the lines are aligned and never freed, and no reference to them is left.
    unsafe { Region::new(lines.cast(), lines.len() * 64) }
}

struct Receiver {
    region: Region<'static>,
    layout: Layout,
    start: Instant,
}

// SAFETY: its answers never change, and no other rank runs.
unsafe impl Platform for Receiver {
    fn rank(&self) -> usize {
        1
    }
    fn layout(&self) -> &Layout {
        &self.layout
    }
    fn region(&self) -> Region<'_> {
        self.region
    }
    fn features(&self) -> Features {
        Features::SHARED_ATOMICS
    }
    fn now(&self) -> Duration {
        self.start.elapsed()
    }
    fn ring(&self, _: usize) {}
    fn arm(&self) -> u32 {
        0
    }
    fn sleep(&self, _: u32, _: Option<Duration>) {}
}

#[test]
fn a_version_1_region_is_read() {
    let image = std::fs::read(fixture("version-1.region")).unwrap();
    let region = region_holding(&image);
    let layout = Layout::read_header(region).unwrap();
    assert_eq!(
        (layout.ranks(), layout.contents(), layout.size()),
        (2, Contents::Zeroed, image.len())
    );
    assert!(image[layout.window(0)].starts_with(b"the window of rank 0"));

    let start = Instant::now();
    let receiver = Receiver {
        region,
        layout,
        start,
    };
    // SAFETY: nothing else writes the region.
    let mpi = unsafe { Mpi::new(receiver, &Settings::HOST, ht_host::STORE) }.unwrap();
    mpi.set_timeout(Some(Duration::from_secs(10)));
    for (tag, length) in MESSAGES {
        let mut buffer = [0u8; 1000];
        let status = mpi.world().receive(Any, Any, &mut buffer).unwrap();
        assert_eq!((status.source(), status.tag()), (Some(0), tag));
        assert_eq!(buffer[..status.bytes()], pattern(tag, length));
    }
    assert_eq!(mpi.world().try_probe(Any, Any).unwrap(), None);
}
