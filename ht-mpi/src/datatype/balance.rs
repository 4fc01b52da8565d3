//! Keeps plans and signatures shallow, however deep the constructors are nested.
//!
//! Both are trees, which are walked by recursion and searched from the root. A level that repeats
//! its body at least doubles the bytes, so only lists can make a tree deep. Where lists form a long
//! chain, they are regrouped by weight. So depth grows with the logarithm of a type's size.

use ht_core::internal::{List, Store};

use super::builder::Builder;
use super::handle::Table;
use super::plan::{Body, Part, Plan};
use super::signature::{Member, Signature};
use crate::Result;

/// A tree is regrouped when this many levels of it each hold most of its bytes. Ordinary types
/// have fewer, and keep the tables that their constructors gave them.
const LONG_CHAIN: usize = 8;

/// A plan or a signature, as a stretch of packed bytes.
pub(super) trait Tree: Copy {
    fn bytes(&self) -> usize;

    /// The trees that it lists, in packed order. A leaf or a loop lists none.
    fn children(&self) -> impl Iterator<Item = Self>;

    /// The child that holds its middle byte.
    fn middle_child(&self) -> Option<Self>;

    /// The tree that lists these, which are not empty.
    fn listing(builder: &mut Builder, children: &[Self]) -> Result<Self>;
}

/// A tree for the same bytes that does not begin with a long chain.
pub(super) fn balanced<T: Tree>(builder: &mut Builder, tree: T) -> Result<T> {
    let chain = core::iter::successors(Some(tree), T::middle_child);
    let mut heavy = chain.take_while(|link| link.bytes() > tree.bytes() / 2);
    match heavy.nth(LONG_CHAIN) {
        Some(_) => regroup(builder, &open_heavy(builder.store(), &[tree], 2)?),
        None => Ok(tree),
    }
}

/// One tree for all of `trees`: those before their middle byte, the one that holds it, and the rest.
fn regroup<T: Tree>(builder: &mut Builder, trees: &[T]) -> Result<T> {
    if let [only] = trees {
        return Ok(*only);
    }
    let trees = open_heavy(builder.store(), trees, 4)?;
    let (before, rest) = trees.split_at(middle(&trees));
    let mut children = List::with_capacity(builder.store(), 3)?;
    for group in [before, &rest[..1], &rest[1..]] {
        if !group.is_empty() {
            children.push(regroup(builder, group)?)?;
        }
    }
    T::listing(builder, &children)
}

/// Replaces a list by its children, for as long as one leaves less than `1 / share` of the bytes
/// to the other trees.
fn open_heavy<T: Tree>(store: Store, trees: &[T], share: usize) -> Result<List<T>> {
    let total = bytes(trees);
    let mut trees = List::collect(store, trees.iter().copied())?;
    loop {
        let (before, rest) = trees.split_at(middle(&trees));
        let heavy = rest[0];
        if total - heavy.bytes() > total / share || heavy.children().next().is_none() {
            return Ok(trees);
        }
        let opened = before.iter().copied().chain(heavy.children());
        trees = List::collect(store, opened.chain(rest[1..].iter().copied()))?;
    }
}

fn bytes<T: Tree>(trees: &[T]) -> usize {
    trees.iter().map(T::bytes).sum()
}

/// The index of the tree that holds the middle byte.
fn middle<T: Tree>(trees: &[T]) -> usize {
    let (half, mut end) = (bytes(trees) / 2, 0);
    let lies_before = |tree: &&T| {
        end += tree.bytes();
        end <= half
    };
    trees.iter().take_while(lies_before).count()
}

impl Plan {
    fn listed(&self) -> &'static [Part] {
        match self.body {
            Body::Parts(parts) if self.count == 1 => parts,
            _ => &[],
        }
    }
}

impl Tree for Plan {
    fn bytes(&self) -> usize {
        self.size()
    }

    fn children(&self) -> impl Iterator<Item = Self> {
        (self.listed().iter()).map(|part| part.plan.shifted(self.offset))
    }

    fn middle_child(&self) -> Option<Self> {
        let parts = self.listed();
        let part = parts.get(parts.partition_point(|part| part.end <= self.unit / 2))?;
        Some(part.plan.shifted(self.offset))
    }

    fn listing(builder: &mut Builder, children: &[Self]) -> Result<Self> {
        let mut parts = List::with_capacity(builder.store(), children.len())?;
        let mut end = 0;
        for &plan in children {
            end += plan.size();
            parts.push(Part { plan, end })?;
        }
        let body = Body::Parts(builder.tables.keep(parts, Table::Parts)?);
        Ok(Self::once(0, end, body))
    }
}

impl Member {
    fn listed(&self) -> &'static [Self] {
        match self.signature.primitive {
            None if self.bytes == self.signature.period.bytes => self.signature.members,
            _ => &[],
        }
    }
}

impl Tree for Member {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn children(&self) -> impl Iterator<Item = Self> {
        (self.listed().iter().copied()).filter(|member| member.bytes != 0)
    }

    fn middle_child(&self) -> Option<Self> {
        self.listed().get(middle(self.listed())).copied()
    }

    fn listing(builder: &mut Builder, children: &[Self]) -> Result<Self> {
        let members = List::collect(builder.store(), children.iter().copied())?;
        Ok(Self {
            bytes: bytes(children),
            signature: Signature::sequence(builder.tables.keep(members, Table::Members)?),
        })
    }
}
