//! The objects that a program has made, and the numbers that stand for them.
//!
//! A number has 31 bits: kind, generation and index. So it is also the Fortran handle, and any
//! value that a program passes can be checked without following it. Predefined handles have
//! kind 0. Slots never move, so looking one up takes no lock.

use core::alloc::Layout;
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU32};

use ht_mpi::{Error, ErrorClass, Result};

use crate::system::{self, FIRST_SLOTS as FIRST, INDEX_BITS, LINKS_ON_USE, Locked, STORE};

const KIND_SHIFT: u32 = 27;
const INDEX: u32 = (1 << INDEX_BITS) - 1;
const GENERATION: u32 = ((1 << KIND_SHIFT) - 1) & !INDEX;

/// Chunk `n` holds the indices from `2^n` up to `2^(n+1)`. Index 0 is not used.
const CHUNKS: usize = INDEX_BITS as usize;

pub const FULL: Error = Error::new(ErrorClass::NoMem, "no room for another handle");

/// What a number stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Comm = 1,
    Datatype,
    Errhandler,
    File,
    Group,
    Info,
    Keyval,
    Message,
    Op,
    Request,
    Session,
    Win,
}

/// The place of `number` in its table, or 0 for a predefined handle.
pub fn index_of(number: usize) -> usize {
    match is_predefined(number) {
        true => 0,
        false => number & INDEX as usize,
    }
}

#[inline]
pub fn is_predefined(number: usize) -> bool {
    number >> KIND_SHIFT == 0
}

struct Slot<T> {
    /// The object's number. A free slot has its last number with the lowest bit flipped, which
    /// no number that leads to this slot can equal.
    number: AtomicU32,
    holds: Holds,
    next_free: AtomicPtr<Self>,
    object: UnsafeCell<MaybeUninit<T>>,
}

/// How many pending operations need an object, and whether the program has freed it meanwhile.
pub struct Holds(AtomicU32);

impl Holds {
    const FREED: u32 = 1;
    const ONE: u32 = 2;

    pub fn add(&self) {
        system::add(&self.0, Self::ONE);
    }

    /// True if that was the last hold on a freed object, which the caller must now remove.
    pub fn remove(&self) -> bool {
        let was_last = system::add(&self.0, Self::ONE.wrapping_neg()) == Self::FREED;
        if was_last {
            self.0.store(0, Relaxed);
        }
        was_last
    }

    pub fn any(&self) -> bool {
        // Acquire pairs with the release in `system::add`.
        self.0.load(Acquire) != 0
    }

    pub fn is_freed(&self) -> bool {
        self.0.load(Relaxed) & Self::FREED != 0
    }

    /// The object has holds, and is not yet marked.
    pub fn mark_freed(&self) {
        system::add(&self.0, Self::FREED);
    }
}

/// A slot that is neither live nor on the free list, so that nothing else uses it.
pub struct Vacant<'a, T>(&'a Slot<T>);

impl<T> Vacant<'_, T> {
    /// Gives the object its number.
    #[inline(always)]
    pub fn fill(self, object: T) -> usize {
        let last = self.0.number.load(Relaxed) ^ 1;
        let number = (last & !GENERATION) | ((last + (1 << INDEX_BITS)) & GENERATION);
        // SAFETY: nothing else uses the slot.
        unsafe { (*self.0.object.get()).write(object) };
        self.0.number.store(number, Release);
        number as usize
    }
}

/// A slot that holds an object.
pub struct Live<'a, T>(&'a Slot<T>);

impl<'a, T> Live<'a, T> {
    #[inline(always)]
    pub fn object(&self) -> &'a T {
        // SAFETY: a live slot holds an object.
        unsafe { (*self.0.object.get()).assume_init_ref() }
    }
}

struct Vacancies<T> {
    /// A free slot, or null.
    first: *mut Slot<T>,
    /// The highest index that has been used.
    used: u32,
    /// For firmware. It is set with the first slot, so the linker drops it for a kind of object
    /// that the program never makes.
    find: Option<Find<T>>,
}

type Find<T> = fn(&Table<T>, usize) -> Option<Live<'_, T>>;

impl<T> Vacancies<T> {
    /// Ends the number of a live slot.
    #[inline(always)]
    fn add(&mut self, slot: &Slot<T>) {
        slot.number.store(slot.number.load(Relaxed) ^ 1, Relaxed);
        slot.next_free.store(self.first, Relaxed);
        self.first = core::ptr::from_ref(slot).cast_mut();
    }
}

pub struct Table<T> {
    chunks: [AtomicPtr<Slot<T>>; CHUNKS],
    /// The first slots again, since most programs have few objects and every call finds some.
    first: [AtomicPtr<Slot<T>>; FIRST],
    vacancies: Locked<Vacancies<T>>,
}

impl<T> Table<T> {
    pub const fn new() -> Self {
        Self {
            chunks: [const { AtomicPtr::new(null_mut()) }; CHUNKS],
            first: [const { AtomicPtr::new(null_mut()) }; FIRST],
            vacancies: Locked::new(Vacancies {
                first: null_mut(),
                used: 0,
                find: None,
            }),
        }
    }

    #[inline]
    fn slot_in_chunk(&self, index: u32) -> Option<&Slot<T>> {
        let chunk = index.checked_ilog2()?;
        // Acquire pairs with the release in `grow`.
        let slots = self.chunks[chunk as usize].load(Acquire);
        // SAFETY: chunk `n` has `2^n` slots, which are never freed.
        (!slots.is_null()).then(|| unsafe { &*slots.add((index ^ (1 << chunk)) as usize) })
    }

    /// The slot of the object, which stays in place until it is removed. The standard forbids a
    /// program to free an object while another call uses it, and that is what keeps it valid.
    #[inline(always)]
    pub fn live_slot(&self, number: usize) -> Option<Live<'_, T>> {
        match LINKS_ON_USE {
            true => self.vacancies.with(|vacancies| vacancies.find)?(self, number),
            false => self.find(number),
        }
    }

    #[inline(always)]
    fn find(&self, number: usize) -> Option<Live<'_, T>> {
        // Acquire pairs with the release in `fill`.
        let is_it = |slot: &Slot<T>| slot.number.load(Acquire) as usize == number;
        // SAFETY: it is null, or a slot, which is never freed. Acquire pairs with `grow`.
        let first = |index: usize| unsafe { self.first[index].load(Acquire).as_ref() };
        if let Some(slot) = number.checked_rem(FIRST).and_then(first)
            && is_it(slot)
        {
            return Some(Live(slot));
        }
        core::hint::cold_path();
        (self.slot_in_chunk(number as u32 & INDEX))
            .filter(|slot| is_it(slot))
            .map(Live)
    }

    #[inline]
    pub fn get(&self, number: usize) -> Option<&T> {
        self.live_slot(number).map(|slot| slot.object())
    }

    #[inline]
    pub fn holds(&self, number: usize) -> Option<&Holds> {
        self.live_slot(number).map(|Live(slot)| &slot.holds)
    }

    /// Stores `object`, and returns its number.
    #[inline(always)]
    pub fn insert(&self, kind: Kind, object: T) -> Result<usize> {
        Ok(self.take_vacancy(kind).ok_or(FULL)?.fill(object))
    }

    /// Takes the object out, so that `number` is no longer valid.
    ///
    /// # Safety
    /// No reference from [`get`](Self::get) of this number is used again.
    #[inline(always)]
    pub unsafe fn remove(&self, kind: Kind, number: usize) -> Option<T> {
        let Live(slot) = self.live_slot(number)?;
        // SAFETY: the slot is live, and is about to be free.
        let object = unsafe { (*slot.object.get()).assume_init_read() };
        self.with_vacancies(kind, |vacancies| vacancies.add(slot));
        Some(object)
    }

    /// Like [`remove`](Self::remove), but drops the object where it is.
    ///
    /// # Safety
    /// No reference to the object is used again, also while it is dropped.
    #[inline(always)]
    pub unsafe fn discard(&self, kind: Kind, Live(slot): Live<'_, T>) {
        // SAFETY: the slot is live, and is about to be free.
        unsafe { (*slot.object.get()).assume_init_drop() };
        self.with_vacancies(kind, |vacancies| vacancies.add(slot));
    }

    /// A slot that must be filled.
    #[inline(always)]
    pub fn take_vacancy(&self, kind: Kind) -> Option<Vacant<'_, T>> {
        let slot = self.with_vacancies(kind, |vacancies| {
            // SAFETY: it is null, or a slot, which is never freed.
            match unsafe { vacancies.first.as_ref() } {
                Some(slot) => {
                    vacancies.first = slot.next_free.load(Relaxed);
                    Some(slot)
                }
                None => self.grow(kind, vacancies),
            }
        });
        slot.map(Vacant)
    }

    #[inline(always)]
    fn with_vacancies<R>(&self, kind: Kind, body: impl FnOnce(&mut Vacancies<T>) -> R) -> R {
        match kind {
            // SAFETY: no function that makes or frees a request is `anytime`.
            Kind::Request => unsafe { self.vacancies.with_if_threaded(body) },
            _ => self.vacancies.with(body),
        }
    }

    /// A slot that has never been used.
    #[cold]
    fn grow(&self, kind: Kind, vacancies: &mut Vacancies<T>) -> Option<&Slot<T>> {
        let index = Some(vacancies.used + 1).filter(|&index| index <= INDEX)?;
        if index.is_power_of_two() {
            let layout = Layout::array::<Slot<T>>(index as usize).ok()?;
            let slots = STORE.take(layout)?.cast::<Slot<T>>();
            for offset in 0..index {
                let slot = Slot {
                    number: AtomicU32::new((((kind as u32) << KIND_SHIFT) | (index + offset)) ^ 1),
                    holds: Holds(AtomicU32::new(0)),
                    next_free: AtomicPtr::new(null_mut()),
                    object: UnsafeCell::new(MaybeUninit::uninit()),
                };
                // SAFETY: the block has room for `index` slots.
                unsafe { slots.add(offset as usize).write(slot) };
            }
            self.chunks[index.ilog2() as usize].store(slots.as_ptr(), Release);
        }
        vacancies.used = index;
        vacancies.find = LINKS_ON_USE.then_some(Self::find);
        let slot = self.slot_in_chunk(index)?;
        if let Some(first) = self.first.get(index as usize) {
            first.store(core::ptr::from_ref(slot).cast_mut(), Release);
        }
        Some(slot)
    }
}
