//! Which peers are on other machines.

use super::Fabric;
use crate::Platform;
use crate::platform::Network;

#[doc(hidden)]
impl<P: Platform> Fabric<P> {
    /// `None` if the job has one machine.
    #[inline(always)]
    pub fn network(&self) -> Option<&dyn Network> {
        #[cfg(not(target_os = "none"))]
        if P::has_capabilities() && self.features().has(crate::Features::NETWORK) {
            return self.platform().network();
        }
        None
    }

    /// Whether `peer` is on another machine.
    #[inline(always)]
    pub fn is_remote(&self, peer: usize) -> bool {
        (self.network()).is_some_and(|it| it.machine_of(peer) != it.machine_of(self.rank()))
    }
}
