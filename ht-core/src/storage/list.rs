//! A growing array in storage.

use core::ops::{Deref, DerefMut};
use core::ptr::{self, NonNull};
use core::{alloc::Layout, fmt, marker::PhantomData, mem::MaybeUninit, slice};

use super::{Full, Result, Store};

/// A `Vec` in a [`Store`].
pub struct List<T> {
    block: Block,
    len: usize,
    owns: PhantomData<T>,
}

/// The part that does not depend on the item type, so that its code exists once.
struct Block {
    start: NonNull<u8>,
    capacity: usize,
    store: Store,
}

// SAFETY: it owns its items alone, and the store is `Sync`.
unsafe impl<T: Send> Send for List<T> {}
// SAFETY: a shared list gives only shared access.
unsafe impl<T: Sync> Sync for List<T> {}

impl Block {
    #[cold]
    fn grow(&mut self, item: &Item, len: usize, more: usize) -> Result<()> {
        let needed = len.saturating_add(more);
        // If doubling wraps, the list grows only as far as it must.
        let capacity = needed.max(self.capacity.wrapping_mul(2));
        if capacity > item.most {
            return Err(Full);
        }
        // SAFETY: it is at most `most`.
        let layout = unsafe { item.array(capacity) };
        let start = super::take(self.store, layout)?;
        // SAFETY: both blocks hold `len` items, and the old one is replaced at once.
        unsafe {
            start.copy_from_nonoverlapping(self.start, len * item.layout.size());
            self.free(item);
        }
        (self.start, self.capacity) = (start, capacity);
        Ok(())
    }

    /// Makes the block hold just `count` copies of what `model` points to.
    ///
    /// # Safety
    /// That is a `Copy` value of the type that `item` describes.
    unsafe fn fill(&mut self, item: &Item, count: usize, model: *const u8) -> Result<()> {
        self.grow(item, 0, count)?;
        let size = item.layout.size();
        for index in 0..count {
            // SAFETY: the block has room for them all.
            unsafe { (self.start.as_ptr().add(index * size)).copy_from_nonoverlapping(model, size) }
        }
        Ok(())
    }

    /// # Safety
    /// `item` is what the block grew with, and the block is not used again.
    unsafe fn free(&mut self, item: &Item) {
        // SAFETY: this is the layout that `grow` checked and took.
        unsafe { super::give_back(self.store, self.start, item.array(self.capacity)) }
    }
}

/// What a [`Block`] must know of the type of its items.
struct Item {
    layout: Layout,
    /// In one block. A small core would need a 64-bit product to find an overflow.
    most: usize,
}

impl Item {
    /// # Safety
    /// `count` is at most `most`.
    #[inline(always)]
    unsafe fn array(&self, count: usize) -> Layout {
        // SAFETY: the size is a multiple of the alignment, and at most `isize::MAX`.
        unsafe {
            Layout::from_size_align_unchecked(count * self.layout.size(), self.layout.align())
        }
    }
}

impl<T> List<T> {
    const ITEM: &Item = &Item {
        layout: Layout::new::<T>(),
        most: match (isize::MAX as usize).checked_div(size_of::<T>()) {
            Some(most) => most,
            None => usize::MAX - 1,
        },
    };

    /// An empty list, which has taken nothing yet.
    pub const fn new(store: Store) -> Self {
        Self {
            block: Block {
                start: NonNull::<T>::dangling().cast(),
                capacity: 0,
                store,
            },
            len: 0,
            owns: PhantomData,
        }
    }

    /// An empty list with room for `capacity` items.
    pub fn with_capacity(store: Store, capacity: usize) -> Result<Self> {
        let mut list = Self::new(store);
        list.reserve(capacity)?;
        Ok(list)
    }

    /// A list of all that `items` gives.
    pub fn collect(store: Store, items: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut list = Self::new(store);
        list.extend(items)?;
        Ok(list)
    }

    /// A list of `len` copies of `item`.
    pub fn filled(store: Store, len: usize, item: T) -> Result<Self>
    where
        T: Clone,
    {
        let mut list = Self::new(store);
        list.push_copies(len, &item)?;
        Ok(list)
    }

    /// Appends `count` copies of `item`.
    pub fn push_copies(&mut self, count: usize, item: &T) -> Result<()>
    where
        T: Clone,
    {
        self.reserve(count)?;
        for _ in 0..count {
            // SAFETY: there is room for them all.
            unsafe { self.start().add(self.len).write(item.clone()) };
            self.len += 1;
        }
        Ok(())
    }

    /// Replaces the items by `count` copies of `item`, with code that all types share.
    #[inline(always)]
    pub(crate) fn set_to_copies(&mut self, count: usize, item: &T) -> Result<()>
    where
        T: Copy,
    {
        // SAFETY: `item` is such a value, and the old items need no drop.
        unsafe { (self.block).fill(Self::ITEM, count, ptr::from_ref(item).cast()) }?;
        self.len = count;
        Ok(())
    }

    /// The store that the list lives in.
    pub fn store(&self) -> Store {
        self.block.store
    }

    /// Makes room for `more` items.
    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        if more > self.block.capacity - self.len {
            self.block.grow(Self::ITEM, self.len, more)?;
        }
        Ok(())
    }

    /// Appends `item`.
    #[inline]
    pub fn push(&mut self, item: T) -> Result<()> {
        self.reserve(1)?;
        // SAFETY: there is room for one more.
        unsafe { self.start().add(self.len).write(item) };
        self.len += 1;
        Ok(())
    }

    /// Appends all that `items` gives.
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()> {
        let mut items = items.into_iter();
        self.reserve(items.size_hint().0)?;
        items.try_for_each(|item| self.push(item))
    }

    /// Puts `item` at `index`, and moves the later ones up.
    pub fn insert(&mut self, index: usize, item: T) -> Result<()> {
        assert!(index <= self.len);
        self.reserve(1)?;
        // SAFETY: `index` is in range, and there is room for one more.
        unsafe {
            let place = self.start().add(index);
            place.copy_to(place.add(1), self.len - index);
            place.write(item);
        }
        self.len += 1;
        Ok(())
    }

    /// Takes out the item at `index`, and moves the later ones down.
    pub fn remove(&mut self, index: usize) -> T {
        assert!(index < self.len);
        self.len -= 1;
        // SAFETY: `index` was in range, and the item is overwritten or past the new end.
        unsafe {
            let place = self.start().add(index);
            let item = place.read();
            place.copy_from(place.add(1), self.len - index);
            item
        }
    }

    /// Takes out the last item.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the item is valid, and now past the end.
        Some(unsafe { self.start().add(self.len).read() })
    }

    /// Takes out the item at `index`, and puts the last one in its place.
    pub fn swap_remove(&mut self, index: usize) -> T {
        assert!(index < self.len);
        self.len -= 1;
        // SAFETY: both were in range, and the last is now past the end.
        unsafe {
            let (place, last) = (self.start().add(index), self.start().add(self.len));
            let item = place.read();
            place.copy_from(last, 1);
            item
        }
    }

    /// Drops the items from `len` on.
    pub fn truncate(&mut self, len: usize) {
        if let Some(rest) = self.get_mut(len..).map(ptr::from_mut) {
            self.len = len;
            // SAFETY: these items are valid, and now past the end.
            unsafe { rest.drop_in_place() }
        }
    }

    /// The room after the last item, for scratch data that needs no first value.
    #[inline]
    pub fn spare_capacity(&mut self) -> &mut [MaybeUninit<T>] {
        let room = self.block.capacity - self.len;
        // SAFETY: the block has this much room past the items.
        unsafe { slice::from_raw_parts_mut(self.start().add(self.len).cast(), room) }
    }

    /// Like indexing, but it links no formatting code.
    #[inline(always)]
    pub(crate) fn at(&mut self, index: usize) -> &mut T {
        #[cfg_attr(not(target_os = "none"), inline)]
        #[cfg_attr(target_os = "none", inline(never))]
        fn at<T>(items: &mut [T], index: usize) -> &mut T {
            crate::present(items.get_mut(index))
        }
        at(self, index)
    }

    /// The first item's address, valid for the whole capacity until the list grows.
    #[inline]
    pub fn start(&self) -> *mut T {
        self.block.start.as_ptr().cast()
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are valid.
        unsafe { slice::from_raw_parts(self.start(), self.len) }
    }
}

impl<T> DerefMut for List<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are valid, and the list is borrowed uniquely.
        unsafe { slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        // SAFETY: the items are valid, the block grew with their layout, and the list is going.
        unsafe {
            ptr::drop_in_place::<[T]>(&mut **self);
            self.block.free(Self::ITEM);
        }
    }
}
