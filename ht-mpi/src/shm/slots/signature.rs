//! What a rank says of its call in each post, so that ranks which disagree find out.

use super::{RADIX, Room, cell_bytes};
use crate::{Error, ErrorClass};

#[derive(Clone, Copy)]
pub enum Kind {
    Barrier,
    Broadcast(usize),
    Reduce(usize),
    AllReduce,
    Scan,
    /// On whether all ranks have a stage, or the cells.
    Vote,
    AllToAll,
    AllGather,
    Gather(usize),
    Scatter(usize),
    Neighbors,
    AllToAllV,
    AllGatherV,
    ReduceScatter,
}

impl Kind {
    /// Its form whose blocks may differ in length.
    #[inline]
    pub fn uneven(self) -> Self {
        match self {
            Self::AllToAll => Self::AllToAllV,
            Self::AllGather => Self::AllGatherV,
            other => other,
        }
    }
}

/// From the lowest bit: 4 for the kind, 1 if it uses cells, 12 for the root, and 46 for the length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signature(pub(super) u64);

const KIND: u64 = 15;
const USES_CELLS: u64 = 16;
const _: () = assert!(ht_core::MAX_RANKS <= 1 << 12);

impl Signature {
    pub const VOTE: Self = Self::new(Kind::Vote, Room::Slot, 0);

    #[inline]
    pub const fn new(kind: Kind, room: Room, len: usize) -> Self {
        let (code, root) = match kind {
            Kind::Barrier => (0, 0),
            Kind::Broadcast(root) => (1, root),
            Kind::Reduce(root) => (2, root),
            Kind::AllReduce => (3, 0),
            Kind::Scan => (4, 0),
            Kind::Vote => (5, 0),
            Kind::AllToAll => (6, 0),
            Kind::AllGather => (7, 0),
            Kind::Gather(root) => (8, root),
            Kind::Scatter(root) => (9, root),
            Kind::Neighbors => (10, 0),
            Kind::AllToAllV => (11, 0),
            Kind::AllGatherV => (12, 0),
            Kind::ReduceScatter => (13, 0),
        };
        let cells = matches!(room, Room::Cells) as u64 * USES_CELLS;
        Self(code | cells | (root as u64) << 5 | (len as u64 % (1 << 46)) << 17)
    }

    fn root(self) -> u16 {
        (self.0 >> 5) as u16 % (1 << 12)
    }

    fn len(self) -> u64 {
        self.0 >> 17
    }

    /// Whether two calls that disagree leave no rank waiting, and the slots alike on all `ranks`.
    pub(super) fn ends_alike(self, other: Self, ranks: usize) -> bool {
        let is_one_piece =
            |call: Self| call != Self::VOTE && call.len() <= cell_bytes(RADIX) as u64;
        ranks <= RADIX
            && (self.0 ^ other.0) & USES_CELLS == 0
            && is_one_piece(self)
            && is_one_piece(other)
    }

    pub(super) fn disagreement(self, theirs: Self) -> Error {
        if (self.0 ^ theirs.0) & KIND != 0 {
            let cause = "another rank called a different collective, or gave it a different count";
            Error::new(ErrorClass::Other, cause)
        } else if self.root() != theirs.root() {
            let cause = "another rank gave this collective a different root: root";
            Error::argument(ErrorClass::Root, cause, theirs.root())
        } else {
            let class = match theirs.len() > self.len() {
                true => ErrorClass::Truncate,
                false => ErrorClass::Count,
            };
            let cause = "another rank gave this collective a different count: bytes";
            Error::argument(class, cause, theirs.len())
        }
    }
}
