//! What a rank works out once about a member of a hosted window. On a board it takes no room.

use ht_core::Region;

use super::control::Control;
#[cfg(feature = "host")]
use super::control::FRONT;

#[derive(Clone, Copy)]
pub(super) struct Near {
    /// The front of its control block, if the window is hosted.
    #[cfg(feature = "host")]
    front: Option<core::ptr::NonNull<u8>>,
    #[cfg(feature = "host")]
    limit: usize,
}

#[cfg(feature = "host")]
impl Near {
    /// `control` is given for a hosted window, and `size` if `direct` may use the memory.
    /// It must not outlive the control block.
    pub fn new(region: Region<'_>, control: Option<Control>, size: Option<usize>) -> Self {
        let front = control.map(|control| {
            let (block, fence) = control.fence().open(region);
            block.pointer(fence - FRONT, FRONT)
        });
        Self {
            front: front.and_then(core::ptr::NonNull::new),
            limit: front.and(size).map_or(0, |size| size + 1),
        }
    }

    /// The words of a hosted member that every rank changes. Its size is a constant, so that
    /// checks of its bounds cost nothing.
    #[inline(always)]
    pub fn front(&self) -> Option<Region<'_>> {
        // SAFETY: it is a part of a control block, which stays mapped until the window ends.
        (self.front).map(|front| unsafe { Region::new(front, FRONT) })
    }

    /// A direct run must end below this. It is 0 if there are none.
    #[inline(always)]
    pub fn limit(&self) -> usize {
        self.limit
    }
}

#[cfg(not(feature = "host"))]
impl Near {
    #[inline(always)]
    pub fn new(_: Region<'_>, _: Option<Control>, _: Option<usize>) -> Self {
        Self {}
    }

    #[inline(always)]
    pub fn front(&self) -> Option<Region<'_>> {
        None
    }

    #[inline(always)]
    pub fn limit(&self) -> usize {
        0
    }
}
