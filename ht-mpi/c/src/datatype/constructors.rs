//! The datatype constructors. Each lists its arguments for the engine, which checks them.

use ht_mpi::internal::datatype::{Combiner, Recipe};

use super::Datatype;
use crate::prelude::*;

/// An integer argument, or an array of them.
trait Argument {
    fn append_to(self, values: &mut List<isize>) -> Result<()>;
}

impl Argument for i64 {
    fn append_to(self, values: &mut List<isize>) -> Result<()> {
        let too_large = |_| {
            Error::new(
                ErrorClass::ValueTooLarge,
                "an argument does not fit an address",
            )
        };
        Ok(values.push(self.try_into().map_err(too_large)?)?)
    }
}

impl Argument for Counts<'_> {
    fn append_to(self, values: &mut List<isize>) -> Result<()> {
        values.reserve(self.len())?;
        self.iter().try_for_each(|value| value.append_to(values))
    }
}

/// The argument that names the old type or types.
trait Types {
    fn append_to(self, types: &mut List<Datatype>) -> Result<()>;
}

impl Types for &Datatype {
    fn append_to(self, types: &mut List<Datatype>) -> Result<()> {
        Ok(types.push(self.clone())?)
    }
}

impl Types for &[MPI_Datatype] {
    fn append_to(self, types: &mut List<Datatype>) -> Result<()> {
        (self.iter()).try_for_each(|handle| handle.object("array_of_types[]")?.append_to(types))
    }
}

fn finish(recipe: Recipe, newtype: Out<MPI_Datatype>) -> Result<()> {
    MPI_Datatype::create(recipe.build(STORE)?).map(|handle| newtype.set(handle))
}

pub fn duplicate(oldtype: &Datatype, newtype: Out<MPI_Datatype>) -> Result<()> {
    finish(Recipe::new(STORE, Combiner::Dup, &[], &[oldtype])?, newtype)
}

/// Both forms of each constructor: its integer arguments, with its types among them in brackets.
macro_rules! constructors {
    ($(fn $small:ident, fn $large:ident = $combiner:ident $arguments:tt;)*) => {$(
        constructors!(@one $small, false, $combiner $arguments);
        constructors!(@one $large, true, $combiner $arguments);
    )*};
    (@one $name:ident, $large:literal, $combiner:ident
        ($($before:ident: $before_type:ty,)* [$types:ty] $(, $after:ident: $after_type:ty)*)) => {
        #[allow(clippy::too_many_arguments)]
        pub fn $name($($before: $before_type,)* types: $types, $($after: $after_type,)* newtype: Out<MPI_Datatype>) -> Result<()> {
            let mut recipe = Recipe::new(STORE, Combiner::$combiner, &[], &[])?;
            recipe.large = $large;
            $($before.append_to(&mut recipe.values)?;)*
            $($after.append_to(&mut recipe.values)?;)*
            types.append_to(&mut recipe.types)?;
            finish(recipe, newtype)
        }
    };
}

constructors! {
    fn MPI_Type_contiguous, fn MPI_Type_contiguous_c = Contiguous(count: i64, [&Datatype]);
    fn MPI_Type_vector, fn MPI_Type_vector_c =
        Vector(count: i64, length: i64, stride: i64, [&Datatype]);
    fn MPI_Type_create_hvector, fn MPI_Type_create_hvector_c =
        Hvector(count: i64, length: i64, stride: i64, [&Datatype]);
    fn MPI_Type_indexed, fn MPI_Type_indexed_c =
        Indexed(count: i64, lengths: Counts, offsets: Counts, [&Datatype]);
    fn MPI_Type_create_hindexed, fn MPI_Type_create_hindexed_c =
        Hindexed(count: i64, lengths: Counts, offsets: Counts, [&Datatype]);
    fn MPI_Type_create_indexed_block, fn MPI_Type_create_indexed_block_c =
        IndexedBlock(count: i64, length: i64, offsets: Counts, [&Datatype]);
    fn MPI_Type_create_hindexed_block, fn MPI_Type_create_hindexed_block_c =
        HindexedBlock(count: i64, length: i64, offsets: Counts, [&Datatype]);
    fn MPI_Type_create_struct, fn MPI_Type_create_struct_c =
        Struct(count: i64, lengths: Counts, offsets: Counts, [&[MPI_Datatype]]);
    fn MPI_Type_create_subarray, fn MPI_Type_create_subarray_c =
        Subarray(ndims: i64, sizes: Counts, subsizes: Counts, starts: Counts, order: i64, [&Datatype]);
    fn MPI_Type_create_darray, fn MPI_Type_create_darray_c =
        Darray(size: i64, rank: i64, ndims: i64, sizes: Counts, distributions: Counts,
               arguments: Counts, grid: Counts, order: i64, [&Datatype]);
    fn MPI_Type_create_resized, fn MPI_Type_create_resized_c =
        Resized([&Datatype], lower: i64, extent: i64);
}
