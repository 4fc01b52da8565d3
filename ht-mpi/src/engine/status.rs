//! Says in the rank's status line which call it is in, for the launcher to report.

use ht_core::status;

use super::Engine;

/// The bytes of a call's name that are kept. A shorter name ends with a zero.
const NAME: usize = 32;

/// Marks the time in a call; see [`Engine::enter`].
#[must_use]
pub struct Call<'e>(&'e Engine);

impl Engine {
    /// Names the call that the rank is in, until the guard is dropped.
    #[inline(always)]
    pub fn enter(&self, name: &'static str) -> Call<'_> {
        let mut text = [0; NAME];
        let length = name.len().min(NAME - 1);
        text[..length].copy_from_slice(&name.as_bytes()[..length]);
        self.write_call(&bytemuck::cast::<_, [u32; NAME / 4]>(text)[..=length / 4]);
        Call(self)
    }

    /// Only a host has a launcher that reads it.
    #[inline(always)]
    fn write_call(&self, words: &[u32]) {
        if cfg!(feature = "host") {
            let offset = self.fabric.layout().status_area(self.rank()).start + status::CALL;
            self.fabric.region().store_words(offset, words);
        }
    }
}

impl Drop for Call<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.write_call(&[0]);
    }
}
