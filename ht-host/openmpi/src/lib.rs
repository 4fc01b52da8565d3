//! HT inside Open MPI: the `ht` components of the `btl` and `mpool` frameworks, in one library.
//!
//! Open MPI matches messages and picks protocols. This crate carries its active messages in the
//! frames of [`ht_core::Transport`], and its puts, gets and atomics with ht-core's cooperative copy
//! and one-sided requests. A module imports only from those before it:
//!
//! | Module | Job |
//! |---|---|
//! | `opal` | Open MPI's side of the interface |
//! | `guarded`, `parameters`, `platform`, `message`, `atomic` | Values that know no peers |
//! | `state`, `send` | What changes under the lock, and sending |
//! | `node` | This process's share of its machine's region |
//! | `copy`, `rma` | One-sided operations |
//! | `receive` | Progress |
//! | `one_sided`, `module`, `window_module`, `component`, `pool` | The entry points |
//!
//! Open MPI's callbacks may call straight back in, so none runs while the state is locked.

mod atomic;
mod component;
mod copy;
mod guarded;
mod message;
mod module;
mod node;
mod one_sided;
mod opal;
mod parameters;
mod platform;
mod pool;
mod receive;
mod rma;
mod send;
mod state;
mod window_module;
