//! What Linux does for MPI's dynamic processes: ports, names, spawning, and joining two groups.

mod connection;
mod gate;
mod hosted;
mod introduction;
mod names;
mod offer;
mod port;
mod spawn;

pub use connection::Connection;
pub use introduction::{Contact, Introduction, Outreach};
pub use names::{Publication, look_up};
pub use offer::{Greeting, Offer};
pub use port::Port;
pub use spawn::{Spawner, Spawning};

use std::time::Duration;

/// Does the caller's other work during a wait. It gives how long the wait may now block, or `None`
/// to give it up.
pub type Meanwhile<'a> = &'a mut dyn FnMut() -> Option<Duration>;
