//! Without threads, `State::lock_for_copy` is all the serializing that is needed.

use super::Window;
use crate::Result;
use crate::engine::Engine;

impl Window {
    #[inline(always)]
    pub(crate) fn take_turn(&self, _: &Engine, _: usize) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn exclude_own_server(&self, _: &Engine, _: usize) -> Result<()> {
        Ok(())
    }
}
