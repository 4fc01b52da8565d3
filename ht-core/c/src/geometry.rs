//! The region's layout: a constant if the build has fixed it, or else worked out at the start.

use ht_core::{Contents, Layout, Settings};

use crate::Description;
use crate::code::{Code, require};

struct Built {
    region_size: usize,
    settings: Settings,
    layout: Layout,
}

const BUILT: Option<&Built> = match (
    option_env!("HT_BUILD_RANKS"),
    option_env!("HT_BUILD_REGION_SIZE"),
) {
    (None, None) => None,
    (Some(ranks), Some(size)) => Some(&Built::new(number(ranks), number(size))),
    _ => panic!("set both HT_BUILD_RANKS and HT_BUILD_REGION_SIZE, or neither"),
};

const fn number(text: &str) -> usize {
    match usize::from_str_radix(text, 10) {
        Ok(number) => number,
        Err(_) => panic!("HT_BUILD_RANKS and HT_BUILD_REGION_SIZE must be decimal numbers"),
    }
}

impl Built {
    const fn new(ranks: usize, region_size: usize) -> Self {
        let Ok(settings) = Settings::fitting(ranks, region_size) else {
            panic!("HT_BUILD_RANKS is out of range, or HT_BUILD_REGION_SIZE is too small for it")
        };
        Self {
            region_size,
            settings,
            layout: Layout::fixed(ranks, &settings),
        }
    }
}

/// The sizes of the transport's tables. `HT_TRANSPORT_WORDS` follows from them.
pub const MAX_RANKS: usize = match BUILT {
    Some(built) => built.layout.ranks(),
    None => 8,
};
pub const MAX_FRAGMENTS: usize = match BUILT {
    Some(built) => built.settings.free_list_max as usize,
    None => Built::new(1, 1 << 30).settings.free_list_max as usize,
};

impl Description {
    /// Lends the settings of a description from which a [`Node`](crate::Node) has been made. They
    /// follow from the rank count and the region's size, as on every other chip. Those of the build
    /// are not copied, so that the compiler knows them wherever they go.
    #[inline(always)]
    pub fn with_settings<R>(&self, body: impl FnOnce(&Settings) -> R) -> R {
        match BUILT {
            Some(built) => body(&built.settings),
            None => match Settings::fitting(self.ranks as usize, self.region_size) {
                Ok(settings) => body(&settings),
                Err(_) => unreachable!("the node has them"),
            },
        }
    }
}

/// It holds a layout only if the build has none.
pub struct Geometry([Layout; BUILT.is_none() as usize]);

impl Geometry {
    #[inline(always)]
    pub fn new(ranks: usize, region_size: usize) -> Result<Self, Code> {
        let layout = match BUILT {
            Some(built) => {
                let is_it = (ranks, region_size) == (built.layout.ranks(), built.region_size);
                require(is_it, Code::Build)?;
                built.layout
            }
            None => (Settings::fitting(ranks, region_size))
                .and_then(|settings| Layout::new(ranks, &settings, Contents::Unknown))
                .or(Err(Code::Region))?,
        };
        Ok(Self([layout; _]))
    }

    #[inline(always)]
    pub fn layout(&self) -> &Layout {
        match (BUILT, self.0.as_slice()) {
            (Some(Built { layout, .. }), _) | (None, [layout, ..]) => layout,
            (None, []) => unreachable!(),
        }
    }
}
