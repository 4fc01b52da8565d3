//! Decoding a datatype (MPI 5.0, section 5.1.13).

use ht_mpi::internal::datatype::{Combiner, Recipe};

use super::{Datatype, hand_out};
use crate::prelude::*;

/// Which of the three arrays reports a value.
#[derive(Clone, Copy, PartialEq)]
enum Width {
    Integer,
    Address,
    Large,
}

fn width(recipe: &Recipe, index: usize) -> Width {
    use Combiner::*;
    let values = &recipe.values;
    let is_wide = match (recipe.combiner, recipe.large) {
        (Subarray, true) => (1..values.len() - 1).contains(&index),
        (Darray, true) => (3..3 + values[2] as usize).contains(&index),
        (_, true) | (Resized, _) => true,
        (Hvector | HindexedBlock, _) => index >= 2,
        (Hindexed | Struct, _) => index > values[0] as usize,
        _ => false,
    };
    match (is_wide, recipe.large) {
        (false, _) => Width::Integer,
        (true, false) => Width::Address,
        (true, true) => Width::Large,
    }
}

fn values(recipe: &Recipe, wanted: Width) -> impl Iterator<Item = isize> + Clone {
    let all = recipe.values.iter().enumerate();
    all.filter_map(move |(index, &value)| (width(recipe, index) == wanted).then_some(value))
}

fn types(recipe: &Recipe) -> &[Datatype] {
    match recipe.combiner {
        Combiner::F90Real | Combiner::F90Complex | Combiner::F90Integer => &[],
        _ => &recipe.types,
    }
}

fn refuse_large(datatype: &Datatype) -> Result<()> {
    match datatype.recipe().is_some_and(|recipe| recipe.large) {
        true => Err(Error::new(
            ErrorClass::Type,
            "it was made with large counts; call the _c form",
        )),
        false => Ok(()),
    }
}

pub fn MPI_Type_get_envelope(
    datatype: &Datatype,
    num_integers: OutCount,
    num_addresses: OutCount,
    num_datatypes: OutCount,
    combiner: Out<i32>,
) -> Result<()> {
    refuse_large(datatype)?;
    let unused = core::cell::Cell::new(0);
    MPI_Type_get_envelope_c(
        datatype,
        num_integers,
        num_addresses,
        OutCount::Count(&unused),
        num_datatypes,
        combiner,
    )
}

pub fn MPI_Type_get_envelope_c(
    datatype: &Datatype,
    num_integers: OutCount,
    num_addresses: OutCount,
    num_large_counts: OutCount,
    num_datatypes: OutCount,
    combiner: Out<i32>,
) -> Result<()> {
    let recipe = datatype.recipe();
    let count = |width| recipe.map_or(0, |recipe| values(recipe, width).count());
    num_integers.set(count(Width::Integer));
    num_addresses.set(count(Width::Address));
    num_large_counts.set(count(Width::Large));
    num_datatypes.set(recipe.map_or(0, |recipe| types(recipe).len()));
    combiner.set(recipe.map_or(MPI_COMBINER_NAMED, |recipe| recipe.combiner as i32));
    Ok(())
}

pub fn MPI_Type_get_contents(
    datatype: &Datatype,
    max_integers: usize,
    max_addresses: usize,
    max_datatypes: usize,
    array_of_integers: &mut [i32],
    array_of_addresses: &mut [isize],
    array_of_datatypes: &mut [MPI_Datatype],
) -> Result<()> {
    refuse_large(datatype)?;
    MPI_Type_get_contents_c(
        datatype,
        max_integers,
        max_addresses,
        0,
        max_datatypes,
        array_of_integers,
        array_of_addresses,
        &mut [],
        array_of_datatypes,
    )
}

#[allow(clippy::too_many_arguments)]
pub fn MPI_Type_get_contents_c(
    datatype: &Datatype,
    _max_integers: usize,
    _max_addresses: usize,
    _max_large_counts: usize,
    _max_datatypes: usize,
    array_of_integers: &mut [i32],
    array_of_addresses: &mut [isize],
    array_of_large_counts: &mut [i64],
    array_of_datatypes: &mut [MPI_Datatype],
) -> Result<()> {
    let recipe = datatype.recipe().ok_or(Error::new(
        ErrorClass::Type,
        "a predefined datatype has no contents",
    ))?;
    let of = |width| values(recipe, width);
    fill(
        array_of_integers,
        "max_integers",
        of(Width::Integer),
        |value| Ok(value as i32),
    )?;
    fill(array_of_addresses, "max_addresses", of(Width::Address), Ok)?;
    fill(
        array_of_large_counts,
        "max_large_counts",
        of(Width::Large),
        |value| Ok(value as i64),
    )?;
    fill(
        array_of_datatypes,
        "max_datatypes",
        types(recipe).iter(),
        hand_out,
    )
}

fn fill<T, U>(
    array: &mut [U],
    name: &'static str,
    items: impl Iterator<Item = T> + Clone,
    convert: fn(T) -> Result<U>,
) -> Result<()> {
    if items.clone().count() > array.len() {
        return Err(Error::argument(ErrorClass::Arg, name, array.len()));
    }
    (array.iter_mut().zip(items))
        .try_for_each(|(place, item)| convert(item).map(|value| *place = value))
}
