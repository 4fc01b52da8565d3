//! The region's first line, from which a launcher's ranks and tools learn the layout.

use zerocopy::{FromBytes, IntoBytes, transmute};

use crate::Error::{self, BadHeader};
use crate::{Contents, FORMAT_VERSION, LINE, Layout, Region, Result, Settings};

const MAGIC: u32 = u32::from_le_bytes(*b"HTMP");
// The offsets of what follows the magic word.
const VERSION: usize = 4;
const SHAPE: usize = 8;

/// All that a layout follows from.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Shape {
    ranks: u32,
    zeroed: u32,
    ring_slots: u32,
    fragment_size: u32,
    fragment_count: u32,
    cancel_slots: u32,
    window_size_low: u32,
    window_size_high: u32,
}

impl Layout {
    /// The words that two ranks compare to know that they lay the region out alike.
    #[inline(never)]
    pub(crate) fn shape(&self) -> [u32; 8] {
        transmute!(Shape {
            ranks: self.ranks as u32,
            zeroed: self.is_zeroed().into(),
            ring_slots: self.ring_slots,
            fragment_size: self.fragment_size as u32,
            fragment_count: self.fragment_count as u32,
            cancel_slots: self.cancel_slots,
            window_size_low: self.window_size as u32,
            window_size_high: (self.window_size as u64 >> 32) as u32,
        })
    }

    /// Describes this layout in the region's header. Whoever makes the region does so, for
    /// ranks that do not know the layout by themselves.
    pub fn write_header(&self, region: Region<'_>) -> Result<()> {
        self.check_fits(region, self.is_zeroed())?;
        region.store_words(VERSION, &[FORMAT_VERSION.into()]);
        region.store_words(SHAPE, &self.shape());
        region.store(0, MAGIC);
        Ok(())
    }

    /// Reads and checks the layout in a region's header.
    pub fn read_header(region: Region<'_>) -> Result<Self> {
        let layout = Self::in_header(region)?;
        layout.check_fits(region, layout.is_zeroed())?;
        Ok(layout)
    }

    /// As [`read_header`](Self::read_header), where only the first line is at hand.
    #[doc(hidden)]
    pub fn in_header(region: Region<'_>) -> Result<Self> {
        if region.size() < LINE || region.load(0) != MAGIC {
            return Err(BadHeader("it does not start with \"HTMP\""));
        }
        if region.load(VERSION) != u32::from(FORMAT_VERSION) {
            let why = "its format version is not 1; use the same release of HT for all";
            return Err(BadHeader(why));
        }
        let mut words = [0u32; 8];
        region.load_words(SHAPE, &mut words);
        let shape: Shape = transmute!(words);
        let contents = match shape.zeroed {
            0 => Contents::Unknown,
            1 => Contents::Zeroed,
            _ => return Err(BadHeader("it has flags that this release does not know")),
        };
        let settings = Settings {
            free_list_num: 0,
            free_list_max: shape.fragment_count,
            max_send_size: shape.fragment_size,
            ring_slots: shape.ring_slots,
            cancel_slots: shape.cancel_slots,
            window_size: u64::from(shape.window_size_high) << 32 | u64::from(shape.window_size_low),
            ..Settings::SMALL
        };
        Self::new(shape.ranks as usize, &settings, contents)
    }

    /// If `is_paged`, the region need not hold the window memory.
    #[inline]
    pub(crate) fn check_fits(&self, region: Region<'_>, is_paged: bool) -> Result<()> {
        let needed = match is_paged {
            true => self.window(0).start,
            false => self.size(),
        };
        if region.size() < needed {
            let size = region.size();
            return Err(Error::RegionTooSmall { size, needed });
        }
        Ok(())
    }
}
