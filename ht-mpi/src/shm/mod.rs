//! What Linux ranks in one region can do. `absent.rs` stands in for it on boards.
