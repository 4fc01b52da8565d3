//! `polling` for a core that has no other rank to give way to.

#[derive(Default)]
pub(super) struct IdlePolls;

impl IdlePolls {
    #[inline(always)]
    pub fn note(&self, _: &super::Port, _: u32, _: bool) {}
}
