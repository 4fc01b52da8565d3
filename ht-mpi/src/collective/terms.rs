//! What a rank's arguments say about a collective, in one form for all of them.

use ht_core::internal::Shared;

use super::{
    AllGather, AllReduce, AllToAll, Barrier, Blocks, Broadcast, Gather, Inter, Neighbors, Reduce,
    ReduceScatter, Scan, Scatter,
};
use crate::buffer::RawBuffer;
use crate::op::Reduction;

/// A collective that can say what the ranks must agree on.
pub trait HasTerms {
    /// This rank's side of it.
    fn terms(&self) -> Terms<'_>;
}

/// Which collective it is, whatever its form and its blocks.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) enum Kind {
    /// A rank beside the root in an intercommunicator does not say.
    #[default]
    Unknown,
    Barrier,
    Broadcast,
    Gather,
    Scatter,
    AllGather,
    AllToAll,
    Neighbors,
    Reduce,
    AllReduce,
    ReduceScatter,
    Scan,
    ExclusiveScan,
}

/// What a rank sends, or what it receives, in a collective whose blocks may differ.
#[derive(Clone, Copy, Default)]
pub(super) enum Side<'a> {
    #[default]
    Nothing,
    /// For the root if there is one, and else for everyone.
    One(&'a RawBuffer),
    /// This rank's own block, for everyone.
    Own(&'a Blocks),
    Each(&'a Blocks),
}

/// One rank's side of a collective.
#[derive(Clone, Copy, Default)]
pub struct Terms<'a> {
    pub(super) kind: Kind,
    /// As the collective has it.
    pub(super) root: Option<usize>,
    pub(super) reduction: Option<&'a Reduction<'a>>,
    /// A buffer whose type signature is the same on all ranks.
    pub(super) common: Option<&'a RawBuffer>,
    /// A reduction whose result is divided.
    pub(super) parts: Option<&'a ReduceScatter>,
    pub(super) send: Side<'a>,
    pub(super) receive: Side<'a>,
    /// What it sends, it also overwrites.
    pub(super) in_place: bool,
}

impl<'a> Terms<'a> {
    fn of(kind: Kind) -> Self {
        Self {
            kind,
            ..Self::default()
        }
    }

    fn reducing(
        kind: Kind,
        send: &'a RawBuffer,
        receive: Option<&RawBuffer>,
        by: &'a Reduction<'a>,
    ) -> Self {
        Self {
            reduction: Some(by),
            common: Some(send),
            in_place: receive.is_some_and(|receive| receive.start == send.start),
            ..Self::of(kind)
        }
    }

    /// The block on `side` of rank `me` that is for `peer`, or from it.
    pub(super) fn block(&self, side: Side<'_>, me: usize, peer: usize) -> Option<RawBuffer> {
        match side {
            Side::Nothing => None,
            Side::One(buffer) => {
                (self.root.is_none_or(|root| root == peer)).then(|| buffer.clone())
            }
            Side::Own(blocks) => Some(blocks.get(me)),
            Side::Each(blocks) => Some(blocks.get(peer)),
        }
    }
}

macro_rules! terms {
    ($($collective:ty: |$it:pat_param| $terms:expr;)*) => {$(
        impl HasTerms for $collective {
            fn terms(&self) -> Terms<'_> {
                let $it = self;
                $terms
            }
        }
    )*};
}

terms! {
    (): |_| Terms::default();
    Barrier: |_| Terms::of(Kind::Barrier);
    Broadcast: |it| Terms {
        root: Some(it.root),
        common: Some(&it.buffer),
        ..Terms::of(Kind::Broadcast)
    };
    Gather: |it| Terms {
        root: Some(it.root),
        send: it.send.as_ref().map_or(Side::Nothing, Side::One),
        receive: it.receive.as_ref().map_or(Side::Nothing, Side::Each),
        ..Terms::of(Kind::Gather)
    };
    Scatter: |it| Terms {
        root: Some(it.root),
        send: it.send.as_ref().map_or(Side::Nothing, Side::Each),
        receive: it.receive.as_ref().map_or(Side::Nothing, Side::One),
        ..Terms::of(Kind::Scatter)
    };
    AllGather: |it| Terms {
        send: it.send.as_ref().map_or(Side::Own(&it.receive), Side::One),
        receive: Side::Each(&it.receive),
        in_place: it.send.is_none(),
        ..Terms::of(Kind::AllGather)
    };
    AllToAll: |it| Terms {
        send: Side::Each(it.send.as_ref().unwrap_or(&it.receive)),
        receive: Side::Each(&it.receive),
        in_place: it.send.is_none(),
        ..Terms::of(Kind::AllToAll)
    };
    Neighbors: |it| Terms {
        send: Side::Each(&it.send),
        receive: Side::Each(&it.receive),
        ..Terms::of(Kind::Neighbors)
    };
    Reduce: |it| Terms {
        root: Some(it.root),
        ..Terms::reducing(Kind::Reduce, &it.send, it.receive.as_ref(), &it.reduction)
    };
    AllReduce: |it| Terms::reducing(Kind::AllReduce, &it.send, Some(&it.receive), &it.reduction);
    ReduceScatter: |it| Terms {
        parts: Some(it),
        ..Terms::reducing(Kind::ReduceScatter, &it.send, Some(&it.receive), &it.reduction)
    };
    Scan: |it| {
        let kind = if it.inclusive { Kind::Scan } else { Kind::ExclusiveScan };
        Terms::reducing(kind, &it.send, Some(&it.receive), &it.reduction)
    };
}

impl<C: HasTerms> HasTerms for Inter<C> {
    fn terms(&self) -> Terms<'_> {
        self.0.terms()
    }
}

impl<C: HasTerms> HasTerms for Shared<C> {
    fn terms(&self) -> Terms<'_> {
        C::terms(self)
    }
}
