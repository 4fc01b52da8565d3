//! `index` for a board, whose queues are short.

use ht_core::{Store, internal::Full};

use super::{Key, Node, Nodes, Place, Queue};

pub(super) type Tables = ();
pub(super) type Alignment = ();

pub(super) struct Index;

impl Index {
    pub const fn new(_: Store) -> Self {
        Self
    }

    #[inline(always)]
    pub fn find(&mut self, _: &mut Nodes, _: (Queue, u32), _: Key) -> Result<Option<Place>, Full> {
        Err(Full)
    }

    #[inline(always)]
    pub fn remove(&mut self, _: Place, node: &mut Node) {
        let () = node.indexed;
    }
}
