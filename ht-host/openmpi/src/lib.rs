//! HT inside Open MPI: the `ht` components of the `btl` and `mpool` frameworks, in one library.
//!
//! Open MPI matches messages and picks protocols. This crate carries its active messages in the
//! frames of [`ht_core::Transport`], and its puts, gets and atomics by the shortest way there is.
//!
//! | Module | Job |
//! |---|---|
//! | `opal` | Open MPI's side of the interface |
//! | `component`, `parameters`, `module`, `one_sided`, `pool` | the entry points |
//! | `node` | this process's share of its machine's region |
//! | `message`, `outbox`, `inbox` | active messages |
//! | `control`, `copy`, `atomic` | one-sided operations |
//!
//! Open MPI's callbacks may call straight back in, so none runs while the state is locked.

mod atomic;
mod component;
mod control;
mod copy;
mod guarded;
mod inbox;
mod message;
mod module;
mod node;
mod one_sided;
mod opal;
mod outbox;
mod parameters;
mod pool;
