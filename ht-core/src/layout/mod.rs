//! Where everything lies in the region.
//!
//! ```text
//! header | hello lines | control blocks | mailboxes | fragments | cancel words | windows
//! ```
//! Each rank has a control block. All ranks read them, so they lie together on few pages.

mod fitting;
mod header;
mod mailbox;

use core::ops::Range;

pub(crate) use mailbox::Mailbox;

use crate::format::{LINE, MAX_RANKS, PAGE, presence};
use crate::{Error, Result, Settings};

/// What is known about the region when ranks start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Contents {
    /// New, zeroed, coherent memory, and ranks that all have shared atomics and are never reset.
    /// Links are up from the start, and a pair's memory is touched only once it is used.
    Zeroed,
    /// Garbage or an earlier run. Each pair shakes hands, and notices a reset.
    Unknown,
}

/// The offsets of a region's parts, which follow from the rank count and the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) ranks: usize,
    pub(crate) contents: Contents,
    pub(crate) ring_slots: u32,
    pub(crate) fragment_size: usize,
    pub(crate) fragment_count: usize,
    pub(crate) cancel_slots: u32,
    pub(crate) window_size: usize,
    pub(crate) fragment_stride: usize,
    control_blocks: Array,
    mailboxes: Array,
    pools: Array,
    cancels: Array,
    windows: Array,
    size: usize,
}

/// Equal parts, one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Array {
    start: usize,
    stride: usize,
}

impl Array {
    #[inline]
    const fn at(self, index: usize) -> usize {
        self.start + self.stride * index
    }

    /// Places `count` parts of `size` bytes at `end`, and moves `end` past them. The settings'
    /// ranges keep this far from overflow.
    const fn place(end: &mut u64, count: usize, size: u64, align: usize) -> Self {
        let start = end.next_multiple_of(align as u64);
        let stride = size.next_multiple_of(align as u64);
        *end = start + stride * count as u64;
        Self {
            start: start as usize,
            stride: stride as usize,
        }
    }
}

impl Layout {
    /// Lays out a region for `ranks` ranks.
    pub const fn new(ranks: usize, settings: &Settings, contents: Contents) -> Result<Self> {
        if let Err(error) = settings.check() {
            return Err(error);
        }
        if ranks == 0 || ranks > MAX_RANKS {
            return Err(Error::BadRankCount { ranks });
        }
        let zeroed = matches!(contents, Contents::Zeroed);
        let fragment_size = settings.max_send_size as usize;
        // An odd number of lines keeps the fragments' first lines in different cache sets.
        let fragment_stride =
            fragment_size.next_multiple_of(LINE) | if fragment_size >= PAGE { LINE } else { 0 };
        let announce_lines = 1 + ranks.div_ceil(8 * LINE);
        let (hello_lines, control_lines, mailbox_lines, align) = if zeroed {
            (0, 8 + announce_lines, 2, PAGE)
        } else {
            (ranks * (ranks - 1), 3, 1, LINE)
        };
        let mailbox_size = (mailbox_lines + settings.ring_slots as usize) * LINE;
        let pool_size = fragment_stride as u64 * settings.free_list_max as u64;

        let mut end = ((1 + hello_lines) * LINE) as u64;
        let control_blocks = Array::place(&mut end, ranks, (control_lines * LINE) as u64, LINE);
        let mailboxes = Array::place(&mut end, ranks * ranks, mailbox_size as u64, LINE);
        let pools = Array::place(&mut end, ranks, pool_size, align);
        let cancels = Array::place(&mut end, ranks, 4 * settings.cancel_slots as u64, align);
        let windows = Array::place(&mut end, ranks, settings.window_size, align);
        if end > isize::MAX as u64 {
            let rule = "window_size or free_list_max is too large for this machine";
            return Err(Error::BadSetting(rule));
        }
        Ok(Self {
            ranks,
            contents,
            ring_slots: settings.ring_slots,
            fragment_size,
            fragment_count: settings.free_list_max as usize,
            cancel_slots: settings.cancel_slots,
            window_size: settings.window_size as usize,
            fragment_stride,
            control_blocks,
            mailboxes,
            pools,
            cancels,
            windows,
            size: end as usize,
        })
    }

    /// The layout of a region with unknown contents, for a `const`: bad settings do not compile.
    ///
    /// ```
    /// use ht_core::{Layout, Settings};
    /// const REGION_SIZE: usize = Layout::fixed(2, &Settings::SMALL).size();
    /// assert!(REGION_SIZE <= 4096);
    /// ```
    pub const fn fixed(ranks: usize, settings: &Settings) -> Self {
        match Self::new(ranks, settings, Contents::Unknown) {
            Ok(layout) => layout,
            Err(Error::BadSetting(rule)) => panic!("{}", rule),
            Err(_) => panic!("the rank count is out of range"),
        }
    }

    /// The bytes that the region needs.
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The number of ranks.
    #[inline]
    pub const fn ranks(&self) -> usize {
        self.ranks
    }

    /// The lines in the ring from one rank to another.
    #[doc(hidden)]
    pub const fn ring_slots(&self) -> u32 {
        self.ring_slots
    }

    /// What the region holds at the start.
    #[inline]
    pub const fn contents(&self) -> Contents {
        self.contents
    }

    /// The window memory of `rank`.
    #[inline]
    pub const fn window(&self, rank: usize) -> Range<usize> {
        self.windows.at(rank)..self.windows.at(rank) + self.window_size
    }

    /// Lines that the [`Platform`](crate::Platform) of `rank` uses as it likes, for a doorbell
    /// word, say: two in a zeroed region, or else one.
    #[inline]
    pub const fn platform_area(&self, rank: usize) -> Range<usize> {
        let start = self.control_blocks.at(rank) + LINE;
        start..start + if self.is_zeroed() { 2 * LINE } else { LINE }
    }

    /// Lines in which `rank` says what it is doing: four in a zeroed region, or else one.
    #[doc(hidden)]
    #[inline]
    pub const fn status_area(&self, rank: usize) -> Range<usize> {
        // The gap keeps a processor that fetches lines in pairs from sharing these with peers.
        let (first, count) = if self.is_zeroed() { (4, 4) } else { (2, 1) };
        let start = self.control_blocks.at(rank) + first * LINE;
        start..start + count * LINE
    }

    #[inline]
    pub(crate) const fn is_zeroed(&self) -> bool {
        matches!(self.contents, Contents::Zeroed)
    }

    /// The handshake line that `from` writes for `to`. It depends on nothing else, so ranks
    /// that disagree on the rest can still find that out.
    pub(crate) const fn hello(from: usize, to: usize) -> usize {
        let index = if from > to {
            from * (from - 1) + to
        } else {
            to * to + from
        };
        (1 + index) * LINE
    }

    /// The line in which `rank` says whether it sleeps.
    #[inline]
    pub(crate) const fn presence(&self, rank: usize) -> usize {
        self.control_blocks.at(rank)
    }

    /// The word in which `rank` says which of its scopes are open.
    #[doc(hidden)]
    #[inline]
    pub const fn scopes(&self, rank: usize) -> usize {
        self.presence(rank) + presence::SCOPES
    }

    /// In a control block: a count of the ranks that have begun to send to its rank.
    pub(crate) const ANNOUNCEMENTS: usize = 8 * LINE;

    /// The word, and the bit in it, that `from` sets before it adds to that count of `to`.
    pub(crate) const fn announcement(&self, from: usize, to: usize) -> (usize, u32) {
        let bitmap = self.control_blocks.at(to) + Self::ANNOUNCEMENTS + LINE;
        (bitmap + from / 32 * 4, 1 << (from % 32))
    }

    /// What `from` writes for `to`.
    #[inline(always)]
    pub(crate) const fn mailbox(&self, from: usize, to: usize) -> Mailbox {
        Mailbox {
            start: self.mailbox_start(from, to),
            slots: self.ring_slots,
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    const fn mailbox_start(&self, from: usize, to: usize) -> usize {
        self.mailboxes.at(to * self.ranks + from)
    }

    #[inline]
    pub(crate) const fn fragment(&self, rank: usize, index: usize) -> usize {
        self.pools.at(rank) + index * self.fragment_stride
    }

    pub(crate) const fn cancel_word(&self, rank: usize, slot: u32) -> usize {
        self.cancels.at(rank) + 4 * slot as usize
    }
}
