//! Ranks as devices, driven as OpenCL drives its own: with buffers, command queues and events.
//!
//! One rank of a communicator is the host, and makes a [`Context`]. The others [`serve`] a table of
//! [`Kernel`]s. The host puts commands in [`Queue`]s, and orders them with [`Event`]s.
//!
//! ```
//! use ht_mpi::queue::{self, Access, Arguments, Context, Kernel};
//!
//! fn scale(arguments: &mut Arguments<'_>) -> ht_mpi::Result<()> {
//!     let factor: f32 = arguments.value()?;
//!     for number in arguments.update::<f32>(0)? {
//!         *number *= factor;
//!     }
//!     Ok(())
//! }
//!
//! ht_mpi::run_threads(2, |mpi| {
//!     let world = mpi.world();
//!     if world.rank() != 0 {
//!         return queue::serve(&world, 4096, &[Kernel::new("scale", &scale)]);
//!     }
//!     let context = Context::new(&world)?;
//!     let queue = context.queue(1)?;
//!     let numbers = context.buffer_from(1, Access::ReadWrite, &[1.0f32, 2.0])?;
//!     queue.run("scale", &[&numbers], &1.5f32, &[])?;
//!
//!     let mut result = [0.0; 2];
//!     queue.read(&numbers, 0, &mut result, &[])?;
//!     assert_eq!(result, [1.5, 3.0]);
//!     Ok(())
//! })?;
//! # Ok::<(), ht_mpi::Error>(())
//! ```

mod buffer;
#[cfg_attr(not(feature = "std"), path = "causes/absent.rs")]
mod causes;
mod commands;
mod context;
mod device;
mod event;
mod graph;
mod heap;
mod kernel;
#[allow(unsafe_code)]
mod lend;
mod link;
mod memory;
mod order;
mod remote;
mod scheduler;
mod scope;
mod wire;

pub use buffer::{Access, AnyBuffer, Buffer};
pub use context::Context;
pub use device::serve;
pub use event::{Event, Profile, Status, UserEvent};
pub use kernel::{Arguments, Kernel};
pub use order::{Properties, Queue};
pub use scope::Scope;
