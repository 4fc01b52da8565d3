//! The handle of a datatype, which keeps a shape and the tables that it points into alive.

use core::mem::ManuallyDrop;
use core::ptr::NonNull;
use core::sync::atomic::AtomicBool;

use ht_core::internal::{List, Shared, Store};

use super::plan::{Part, Run};
use super::signature::Member;
use super::{Recipe, Shape};
use crate::Result;

/// A description of typed memory. Clones share it.
#[derive(Clone)]
pub struct Datatype {
    /// A constant, or part of `owner`.
    shape: NonNull<Shape>,
    pub(super) owner: ManuallyDrop<Option<Shared<Built>>>,
}

/// A datatype made at run time.
pub(super) struct Built {
    shape: Shape,
    /// What `shape` points into, beside the recipe's types.
    _tables: Tables,
    pub recipe: Option<Recipe>,
    /// While it is dropped: the type that held it, which is dropped next.
    waiting: Option<Shared<Built>>,
    pub committed: AtomicBool,
    /// Drops a handle. As a function pointer, it is linked only into programs that construct types.
    release: fn(Option<Shared<Built>>),
}

// SAFETY: `shape` is immutable and outlives the handle, and `Shared<Built>` is `Send` and `Sync`.
unsafe impl Send for Datatype {}
// SAFETY: as above.
unsafe impl Sync for Datatype {}

impl Drop for Datatype {
    #[inline]
    fn drop(&mut self) {
        if let Some(release) = self.owner.as_ref().map(|built| built.release) {
            release(self.owner.take());
        }
    }
}

impl Datatype {
    /// The datatype of a constant shape.
    pub const fn fixed(shape: &'static Shape) -> Self {
        Self {
            shape: NonNull::from_ref(shape),
            owner: ManuallyDrop::new(None),
        }
    }

    #[inline(always)]
    pub(super) const fn shape(&self) -> &Shape {
        // SAFETY: it is a constant, or `owner` keeps it alive.
        unsafe { self.shape.as_ref() }
    }

    /// A new, uncommitted type. `shape` points only into `tables` and the recipe's types.
    pub(super) fn built(
        store: Store,
        shape: Shape,
        tables: Tables,
        recipe: Option<Recipe>,
    ) -> Result<Self> {
        let built = Built {
            shape,
            _tables: tables,
            recipe,
            waiting: None,
            committed: AtomicBool::new(false),
            release,
        };
        let built = Shared::new(store, built)?;
        Ok(Self {
            shape: NonNull::from_ref(&built.shape),
            owner: ManuallyDrop::new(Some(built)),
        })
    }

    /// Its shape, unless it was made at run time.
    #[cfg(feature = "observers")]
    #[inline(always)]
    pub(crate) fn constant_shape(&self) -> Option<&'static Shape> {
        match *self.owner {
            // SAFETY: a shape with no owner is a constant.
            None => Some(unsafe { self.shape.as_ref() }),
            Some(_) => None,
        }
    }
}

/// Drops a handle, and the types that only it kept, in a loop: they may be nested to any depth.
fn release(mut next: Option<Shared<Built>>) {
    // The types that have no other owner and still hold some, linked through `waiting`.
    let mut stack = None;
    loop {
        if let Some(mut built) = next.take()
            && let Some(alone) = Shared::get_mut(&mut built)
        {
            alone.waiting = stack.take();
            stack = Some(built);
        }
        let Some(top) = stack.as_mut().and_then(Shared::get_mut) else {
            return;
        };
        match top.recipe.as_mut().and_then(|recipe| recipe.types.pop()) {
            Some(mut older) => next = older.owner.take(),
            None => stack = top.waiting.take(),
        }
    }
}

/// Held only to be dropped with the datatype.
#[expect(dead_code)]
pub(super) enum Table {
    Runs(List<Run>),
    Parts(List<Part>),
    Members(List<Member>),
}

/// The tables of a type that is being built.
pub(super) struct Tables(List<Table>);

impl Tables {
    pub fn new(store: Store) -> Self {
        Self(List::new(store))
    }

    /// The entries of `list`, for use in the shape that is built with these tables.
    pub fn keep<T>(&mut self, list: List<T>, table: fn(List<T>) -> Table) -> Result<&'static [T]> {
        let entries = &raw const *list;
        self.0.push(table(list))?;
        // SAFETY: moving a list does not move its entries, nothing changes it again, and the
        // reference ends up only in the shape that is dropped with these tables.
        Ok(unsafe { &*entries })
    }
}
