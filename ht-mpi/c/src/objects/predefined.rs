//! The predefined datatypes, and the predefined operations on them.
//!
//! Their handles are plain numbers, so the linker cannot tell which ones a program uses. Firmware
//! can name them in `HT_BUILD_DATATYPES`, and then links neither the others nor their arithmetic.

use ht_mpi::internal::datatype::Primitive;
use ht_mpi::internal::op::{Kernel, Op, Reduction};

use super::*;
use crate::system::WIDE_FLOATS;
use crate::table::is_predefined;

/// By the distance of their handles from the null handle.
static ALL: [Option<&Datatype>; 256] = {
    let mut table = [None; 256];
    let mut rest = Primitive::ALL;
    while let [primitive, tail @ ..] = rest {
        table[primitive.code() as usize] = Some(primitive.datatype());
        rest = tail;
    }
    // The ABI leaves these two numbers free, and `mpi.h` gives them to `MPI_LB` and `MPI_UB`.
    table[4] = Some(Datatype::LOWER_MARKER);
    table[5] = Some(Datatype::UPPER_MARKER);
    table
};

const HAS_ALL: bool = CHOSEN_DATATYPES.is_empty();

/// `CHOSEN_DATATYPES`, as the engine knows them.
const CHOSEN: [Primitive; CHOSEN_DATATYPES.len()] = {
    let (mut chosen, mut row) = ([Primitive::Byte; _], 0);
    while row < chosen.len() {
        let code = CHOSEN_DATATYPES[row].0 - MPI_DATATYPE_NULL.0;
        chosen[row] = Primitive::from_code(code as u8).expect("the build has checked the names");
        row += 1;
    }
    chosen
};

static CHOSEN_OBJECTS: [&Datatype; CHOSEN.len()] = {
    let (mut objects, mut row) = ([Datatype::BYTE; _], 0);
    while row < CHOSEN.len() {
        objects[row] = CHOSEN[row].datatype();
        row += 1;
    }
    objects
};

/// A column for each of [`Op::ALL`].
static CHOSEN_KERNELS: [[Option<Kernel>; Op::ALL.len()]; CHOSEN.len()] = {
    let (mut kernels, mut cell) = ([[None; _]; _], 0);
    while cell < CHOSEN.len() * Op::ALL.len() {
        let (row, column) = (cell / Op::ALL.len(), cell % Op::ALL.len());
        kernels[row][column] = Op::ALL[column].choose(CHOSEN[row], None);
        cell += 1;
    }
    kernels
};

#[inline(always)]
pub fn datatype(handle: MPI_Datatype) -> Option<&'static Datatype> {
    if HAS_ALL {
        return *ALL.get(handle.0.wrapping_sub(MPI_DATATYPE_NULL.0))?;
    }
    let row = CHOSEN_DATATYPES.iter().position(|&it| it == handle)?;
    Some(CHOSEN_OBJECTS[row])
}

/// For a datatype's handle that has no object: whether that may be the build's doing.
#[inline(always)]
pub fn is_left_out(number: usize) -> bool {
    !HAS_ALL && is_predefined(number)
}

/// `op` on the one primitive that `datatype` is made of.
#[inline(always)]
pub fn reduction(op: Op, datatype: &Datatype) -> Result<Reduction<'static>> {
    if HAS_ALL {
        return Reduction::predefined(op, datatype, WIDE_FLOATS);
    }
    let is_made_of = |&primitive: &Primitive| datatype.primitive() == Some(primitive);
    let of_bytes = |kernel: Option<Kernel>| kernel.zip(Some(1));
    let found = match CHOSEN.iter().position(is_made_of) {
        Some(row) => (Op::ALL.iter().position(|&it| it == op))
            .and_then(|column| CHOSEN_KERNELS[row][column])
            .zip(Some(CHOSEN_OBJECTS[row].size())),
        None if op == Op::Replace => of_bytes(const { Op::Replace.choose(Primitive::Byte, None) }),
        None if op == Op::NoOp || datatype.size() == 0 => {
            of_bytes(const { Op::NoOp.choose(Primitive::Byte, None) })
        }
        None => None,
    };
    let undefined = Error::new(ErrorClass::Op, "not defined on this datatype");
    let (kernel, unit) = found.ok_or(undefined)?;
    Ok(Reduction::of_kernel(op, kernel, unit))
}
