//! How data is written in a file (MPI 5.0, section 14.5).

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use ht_core::internal::{List, Store};

use crate::Result;
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::datatype::{Combiner, Datatype, Primitive, Recipe};

/// A representation other than the one in memory.
pub trait Conversion: Sync {
    /// The bytes that a scalar takes in the file, which are not zero.
    fn size(&self, scalar: Primitive) -> Result<usize>;

    /// Fills `file` with the first `scalars` scalars of `data`.
    fn write(&self, data: Elements<'_>, scalars: usize, file: &mut [u8]) -> Result<()>;

    /// Sets the first `scalars` scalars of `data` from `file`.
    fn read(&self, data: ElementsMut<'_>, scalars: usize, file: &mut [u8]) -> Result<()>;
}

/// A representation and its name.
#[derive(Clone, Copy)]
pub struct Representation {
    /// As in `MPI_File_set_view`.
    pub name: &'static [u8],
    /// Absent where the file holds the bytes of memory.
    pub conversion: Option<&'static dyn Conversion>,
}

impl Representation {
    /// Those that the standard defines. The first is the default.
    pub const STANDARD: [Self; 3] = [
        Self {
            name: b"native",
            conversion: None,
        },
        Self {
            name: b"internal",
            conversion: None,
        },
        Self {
            name: b"external32",
            conversion: Some(&External32),
        },
    ];

    /// A word by which ranks tell whether their files hold the same bytes.
    pub(crate) fn digest(self) -> u64 {
        let name = self.conversion.map(|_| self.name);
        BuildHasherDefault::<DefaultHasher>::new().hash_one(name)
    }

    /// The type as it lies in a file: built by the same calls, from scalars of the file's sizes.
    pub(crate) fn in_file(self, datatype: &Datatype, store: Store) -> Result<Datatype> {
        match self.conversion {
            None => Ok(datatype.clone()),
            Some(conversion) => rebuild(datatype, conversion, store),
        }
    }
}

/// Works from a stack of its own, since types may be nested to any depth.
fn rebuild(datatype: &Datatype, conversion: &dyn Conversion, store: Store) -> Result<Datatype> {
    // Spares a type that is used many times from being rebuilt many times.
    let mut done = BTreeMap::<*const Recipe, Datatype>::new();
    // The recipes that wait for `next`, each with those of its types that are rebuilt.
    let mut open = List::<(&Recipe, List<Datatype>)>::new(store);
    let mut next = datatype;
    loop {
        let mut rebuilt = match next.recipe() {
            None => Some(as_bytes(next, conversion, store)?),
            Some(recipe) => done.get(&(&raw const *recipe)).cloned(),
        };
        if let (None, Some(recipe)) = (&rebuilt, next.recipe()) {
            open.push((recipe, List::new(store)))?;
        }
        while let Some((recipe, mut types)) = open.pop() {
            types.extend(rebuilt.take())?;
            if let Some(older) = recipe.types.get(types.len()) {
                next = older;
                open.push((recipe, types))?;
                break;
            }
            let same_call = Recipe::new(store, recipe.combiner, &[&recipe.values], &[])?;
            let built = Recipe { types, ..same_call }.build(store)?;
            done.insert(recipe, built.clone());
            rebuilt = Some(built);
        }
        if let Some(whole) = rebuilt {
            return Ok(whole);
        }
    }
}

/// As many bytes as a type that no constructor made takes in the file.
fn as_bytes(datatype: &Datatype, conversion: &dyn Conversion, store: Store) -> Result<Datatype> {
    match Amount::of(datatype, 1, conversion, usize::MAX)?.file_bytes as isize {
        0 => Ok(datatype.clone()),
        size => {
            Recipe::new(store, Combiner::Contiguous, &[&[size]], &[Datatype::BYTE])?.build(store)
        }
    }
}

/// Some whole scalars from the start of a buffer.
#[derive(Default)]
pub(super) struct Amount {
    pub scalars: usize,
    pub memory_bytes: usize,
    pub file_bytes: usize,
}

impl Amount {
    /// As many as `count` elements have and `limit` bytes of the file hold.
    pub fn of(
        datatype: &Datatype,
        count: usize,
        conversion: &dyn Conversion,
        limit: usize,
    ) -> Result<Self> {
        let mut total = Self::default();
        datatype.for_each_scalar(count, |scalar, run| {
            let size = conversion.size(scalar)?;
            let taken = run.min((limit - total.file_bytes) / size);
            total.scalars += taken;
            total.memory_bytes += taken * scalar.size();
            total.file_bytes += taken * size;
            Ok(taken == run)
        })?;
        Ok(total)
    }
}

struct External32;

impl Conversion for External32 {
    fn size(&self, scalar: Primitive) -> Result<usize> {
        Ok(scalar.external_size())
    }

    fn write(&self, data: Elements<'_>, _: usize, file: &mut [u8]) -> Result<()> {
        let buffer = data.buffer()?;
        let pack = |position, room: &mut [u8]| buffer.pack(position, BytesMut::of(room));
        data.datatype().pack_external(data.count(), file, pack)
    }

    fn read(&self, data: ElementsMut<'_>, _: usize, file: &mut [u8]) -> Result<()> {
        let buffer = data.buffer()?;
        let unpack = |position, bytes: &[u8]| buffer.unpack(position, Bytes::of(bytes));
        data.datatype().unpack_external(data.count(), file, unpack)
    }
}
