//! Datatype handles, and questions about them (MPI 5.0, chapter 5).

pub mod constructors;
pub mod contents;
pub mod fortran;
#[allow(unsafe_code)]
pub mod pack;

pub use ht_mpi::internal::datatype::Datatype;
use ht_mpi::internal::datatype::Primitive;

use crate::objects::attributes;
use crate::prelude::*;

pub const fn named(primitive: Primitive) -> MPI_Datatype {
    MPI_Datatype(MPI_DATATYPE_NULL.0 + primitive.code() as usize)
}

/// A handle to give to the program: a predefined type's own, or else a new one that it must free.
pub fn hand_out(datatype: &Datatype) -> Result<MPI_Datatype> {
    match datatype
        .named()
        .map(named)
        .or_else(|| fortran::handle_of(datatype))
    {
        Some(handle) => Ok(handle),
        None => MPI_Datatype::create(datatype.clone()),
    }
}

pub fn MPI_Type_commit(datatype: Out<MPI_Datatype>) -> Result<()> {
    datatype.get().object("datatype").map(Datatype::commit)
}

pub fn MPI_Type_free(datatype: Out<MPI_Datatype>) -> Result<()> {
    if fortran::is_permanent(datatype.get()) {
        return Err(Error::new(
            ErrorClass::Type,
            "a predefined object cannot be freed",
        ));
    }
    free(datatype, "datatype")
}

pub fn MPI_Type_dup(oldtype: MPI_Datatype, newtype: Out<MPI_Datatype>) -> Result<()> {
    constructors::duplicate(oldtype.object("oldtype")?, newtype)?;
    attributes::copy(oldtype, newtype.get()).inspect_err(|_| {
        // The copy function's error is the one to report.
        let _ = MPI_Type_free(newtype);
    })
}

pub fn MPI_Type_size(datatype: &Datatype, size: OutCount) {
    size.set(datatype.size());
}

pub fn MPI_Type_get_extent(datatype: &Datatype, lb: OutCount, extent: OutCount) {
    lb.set(datatype.lower_bound());
    extent.set(datatype.extent());
}

pub fn MPI_Type_get_true_extent(datatype: &Datatype, true_lb: OutCount, true_extent: OutCount) {
    true_lb.set(datatype.true_lower_bound());
    true_extent.set(datatype.true_extent());
}

/// Only the named pairs have `MPI_MINLOC` and `MPI_MAXLOC`; for others the answer is the null handle.
pub fn MPI_Type_get_value_index(
    value_type: &Datatype,
    index_type: &Datatype,
    pair_type: Out<MPI_Datatype>,
) {
    let wanted = value_type.named().zip(index_type.named());
    let pair = Primitive::ALL
        .iter()
        .find(|pair| wanted.is_some() && pair.halves() == wanted);
    pair_type.set(pair.map_or(MPI_DATATYPE_NULL, |&pair| named(pair)));
}

pub fn MPI_Get_address(location: *const u8, address: Out<isize>) {
    address.set(location.expose_provenance() as isize);
}

pub fn MPI_Aint_add(base: isize, disp: isize) -> isize {
    base.wrapping_add(disp)
}

pub fn MPI_Aint_diff(addr1: isize, addr2: isize) -> isize {
    addr1.wrapping_sub(addr2)
}
