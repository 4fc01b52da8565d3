//! Settings for a region whose size is given.

use crate::{Contents, Error, LINE, Layout, Result, Settings};

/// At this step fragments have 16 KiB, and larger ones gain nothing.
const LARGEST_STEP: u32 = 6;

impl Settings {
    /// Settings with which `ranks` ranks fill a region of `bytes` whose contents are unknown.
    ///
    /// Rings and fragments get up to half of it, and window memory the rest. Chips that know
    /// only these two numbers therefore agree on the layout, on any word size and in any release
    /// with the same format version. A rank may have to store 4 KiB of unexpected messages from each
    /// peer, or less in a small region.
    ///
    /// ```
    /// use ht_core::{Layout, Settings};
    /// let settings = Settings::fitting(4, 64 << 10)?;
    /// assert!(Layout::fixed(4, &settings).size() <= 64 << 10);
    /// # Ok::<(), ht_core::Error>(())
    /// ```
    pub const fn fitting(ranks: usize, bytes: usize) -> Result<Self> {
        let mut step = LARGEST_STEP;
        loop {
            let mut settings = Self::at_step(step);
            let needed = match Layout::new(ranks, &settings, Contents::Unknown) {
                Ok(layout) => layout.size(),
                Err(error) => return Err(error),
            };
            if needed <= bytes / 2 || (step == 0 && needed <= bytes) {
                settings.window_size = ((bytes - needed) / ranks / LINE * LINE) as u64;
                return Ok(settings);
            }
            if step == 0 {
                let size = bytes;
                return Err(Error::RegionTooSmall { size, needed });
            }
            step -= 1;
        }
    }

    /// Each step doubles the fragments, and the first few the rings and eager limits too.
    const fn at_step(step: u32) -> Self {
        let early_step = if step < 3 { step } else { 3 };
        Self {
            max_send_size: 256 << step,
            free_list_num: 2,
            free_list_max: 2 + 2 * step,
            ring_slots: 4 << early_step,
            cancel_slots: 16 << step,
            eager_limit: 128 << early_step,
            eager_budget: 512 << early_step,
            window_size: 0,
            ..Self::SMALL
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layout_fills_the_region_and_never_exceeds_it() {
        for ranks in [1, 2, 3, 8, 64] {
            for bytes in (10..28).flat_map(|shift| [1 << shift, (3 << shift) - 1]) {
                match Settings::fitting(ranks, bytes) {
                    Ok(settings) => {
                        let spare = bytes - Layout::fixed(ranks, &settings).size();
                        assert!(spare < ranks * LINE, "{ranks} ranks, {bytes} bytes");
                    }
                    Err(Error::RegionTooSmall { needed, .. }) => {
                        assert!(needed > bytes);
                        assert!(Settings::fitting(ranks, needed).is_ok());
                    }
                    Err(error) => panic!("{error}"),
                }
            }
        }
    }

    #[test]
    fn two_ranks_fit_in_4_kib() {
        assert!(Settings::fitting(2, 4096).unwrap().window_size >= 512);
    }

    /// Firmware in the field computes these, so they may change only with the format version.
    #[test]
    fn the_choice_is_stable() {
        let chosen = Settings::fitting(4, 1 << 20).unwrap();
        assert_eq!(
            (
                chosen.max_send_size,
                chosen.free_list_max,
                chosen.ring_slots
            ),
            (8192, 12, 32)
        );
    }
}
