//! Building, flashing, measuring and testing bare-metal nodes.

pub mod cross;
