//! Reduction operations (MPI 5.0, sections 6.9.2 to 6.9.7).

use core::mem::transmute;

use ht_mpi::internal::op::{Callback, Op as Predefined, Reduction};

use crate::datatype::pack::checked;
use crate::objects::predefined;
use crate::prelude::*;
use crate::system::{LINKS_ON_USE, Optional};

#[derive(Clone, Copy)]
pub enum Op {
    Predefined(Predefined),
    User(User),
}

/// The program's function. It is small, since the tables of predefined operations have room for one each.
#[derive(Clone, Copy)]
pub struct User {
    address: usize,
    has_large_count: bool,
    commutative: bool,
}

/// By the distance of their handles from the null handle.
static PREDEFINED: [Option<Op>; 32] = {
    let mut table = [None; 32];
    let mut rest = Predefined::ALL.as_slice();
    while let [op, tail @ ..] = rest {
        table[op.code() as usize - MPI_OP_NULL.0] = Some(Op::Predefined(*op));
        rest = tail;
    }
    table
};

/// The same in less room.
static LISTED: [Op; Predefined::ALL.len()] = {
    let (mut list, mut place) = ([Op::Predefined(Predefined::Sum); _], 0);
    while place < list.len() {
        list[place] = Op::Predefined(Predefined::ALL[place]);
        place += 1;
    }
    list
};

handle!(MPI_Op => Op, Kind::Op, MPI_OP_NULL, ErrorClass::Op, |handle: MPI_Op| {
    let is_it = |op: &&Op| matches!(op, Op::Predefined(op) if usize::from(op.code()) == handle.0);
    match LINKS_ON_USE {
        true => LISTED.iter().find(is_it),
        false => PREDEFINED.get(handle.0.wrapping_sub(MPI_OP_NULL.0))?.as_ref(),
    }
});

type Bind = fn(User, MPI_Datatype, &Datatype) -> Reduction<'static>;

/// There is no user operation until [`create`] has made one.
static BIND: Optional<Bind> = Optional::new(|_, _, _| unreachable!(), bind);

#[inline(always)]
fn bind(user: User, handle: MPI_Datatype, datatype: &Datatype) -> Reduction<'static> {
    let callback = Callback {
        call: match user.has_large_count {
            true => call::<i64>,
            false => call::<i32>,
        },
        context: [user.address, handle.0, datatype.extent() as usize],
        commutative: user.commutative,
    };
    // SAFETY: the standard gives a user function this contract, for this datatype.
    unsafe { Reduction::callback(callback, datatype, STORE) }
}

impl Op {
    /// The operation on `datatype`, for a collective. It stays valid if either is freed.
    #[cfg_attr(target_os = "none", inline)]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn reduction(&self, datatype: MPI_Datatype) -> Result<Reduction<'static>> {
        let object = datatype.object("datatype")?;
        match *self {
            Self::Predefined(Predefined::Replace | Predefined::NoOp) => Err(Error::new(
                ErrorClass::Op,
                "MPI_REPLACE and MPI_NO_OP are for one-sided calls",
            )),
            Self::Predefined(op) => predefined::reduction(op, object),
            Self::User(user) if LINKS_ON_USE => Ok(BIND.get()(user, datatype, object)),
            Self::User(user) => Ok(bind(user, datatype, object)),
        }
    }
}

type UserFunction<N> = unsafe extern "C" fn(*mut u8, *mut u8, *mut N, *mut MPI_Datatype);

/// Calls a user function whose count is an `N`, in parts if the count does not fit.
///
/// # Safety
/// The context is as [`bind`] makes it, and the buffers hold `count` elements.
unsafe fn call<N: From<i32> + TryFrom<usize>>(
    context: &[usize; 3],
    input: *const u8,
    inout: *mut u8,
    count: usize,
) {
    const PART: usize = 1 << 30;
    let [function, datatype, extent] = *context;
    // SAFETY: `create` took the address from such a function.
    let function = unsafe {
        transmute::<*const (), UserFunction<N>>(core::ptr::with_exposed_provenance(function))
    };
    let part = |done: usize, mut len: N| {
        let at = done.wrapping_mul(extent);
        // SAFETY: both buffers hold `len` elements from `at` on.
        unsafe {
            function(
                input.wrapping_add(at).cast_mut(),
                inout.wrapping_add(at),
                &mut len,
                &mut MPI_Datatype(datatype),
            )
        }
    };
    match N::try_from(count) {
        Ok(len) => part(0, len),
        Err(_) => (0..count)
            .step_by(PART)
            .for_each(|done| part(done, N::from(PART.min(count - done) as i32))),
    }
}

fn create<N>(function: Option<UserFunction<N>>, commutative: bool, op: Out<MPI_Op>) -> Result<()> {
    let function = function.ok_or_else(|| null("user_fn"))? as *const ();
    let user = User {
        address: function.expose_provenance(),
        has_large_count: size_of::<N>() == size_of::<i64>(),
        commutative,
    };
    BIND.link(bind);
    MPI_Op::create(Op::User(user)).map(|handle| op.set(handle))
}

pub fn MPI_Op_create(user_fn: MPI_User_function, commute: bool, op: Out<MPI_Op>) -> Result<()> {
    create(user_fn, commute, op)
}

pub fn MPI_Op_create_c(user_fn: MPI_User_function_c, commute: bool, op: Out<MPI_Op>) -> Result<()> {
    create(user_fn, commute, op)
}

pub fn MPI_Op_free(op: Out<MPI_Op>) -> Result<()> {
    free(op, "op")
}

pub fn MPI_Op_commutative(op: &Op, commute: Out<i32>) {
    commute.set(match op {
        Op::Predefined(op) => op.is_commutative().into(),
        Op::User(user) => user.commutative.into(),
    });
}

pub unsafe fn MPI_Reduce_local(
    inbuf: *const u8,
    inoutbuf: *mut u8,
    count: usize,
    datatype: MPI_Datatype,
    op: &Op,
) -> Result<()> {
    let (reduction, datatype) = (op.reduction(datatype)?, datatype.object("datatype")?);
    checked(inbuf, "inbuf", count, datatype)?;
    if checked(inoutbuf, "inoutbuf", count, datatype)? != 0
        && (inbuf == MPI_IN_PLACE || inoutbuf == MPI_IN_PLACE || inbuf == inoutbuf)
    {
        return Err(Error::new(
            ErrorClass::Buffer,
            "inbuf and inoutbuf must be two distinct buffers",
        ));
    }
    // SAFETY: the program gave two buffers of `count` elements.
    let (input, inout) = unsafe {
        let input = Elements::new(inbuf, count, datatype);
        (input, ElementsMut::new(inoutbuf, count, datatype))
    };
    reduction.reduce_local(input, inout)
}
