//! The external32 representation (MPI 5.0, section 14.5.2): big-endian, with fixed sizes.

use super::primitive::{Category, Primitive};
use super::{Datatype, STAGE};
use crate::{Error, ErrorClass, Result};

impl Datatype {
    /// The bytes that `count` elements take in external32.
    pub fn external_size(&self, count: usize) -> Result<usize> {
        let period = self.shape().signature.period;
        let periods = self.size().checked_div(period.bytes).unwrap_or(0);
        (periods.checked_mul(period.external_bytes))
            .and_then(|one| one.checked_mul(count))
            .filter(|&bytes| bytes <= isize::MAX as usize)
            .ok_or(Error::argument(
                ErrorClass::Count,
                "too large for memory: count",
                count,
            ))
    }

    /// Writes `count` elements in external32, as far as whole scalars fit in `out`.
    /// `pack(position, room)` gives their native packed bytes.
    pub fn pack_external(
        &self,
        count: usize,
        out: &mut [u8],
        mut pack: impl FnMut(usize, &mut [u8]),
    ) -> Result<()> {
        self.convert(count, out.len(), |scalar, position, native, external| {
            pack(position, native);
            let external = out[external..].chunks_exact_mut(scalar.external_size());
            (native.chunks_exact_mut(scalar.size()).zip(external))
                .try_for_each(|(from, to)| recode_scalar(scalar, from, to, true))
        })
    }

    /// Reads `count` elements from external32, as far as `input` holds whole scalars.
    /// `unpack(position, bytes)` takes their native packed bytes.
    pub fn unpack_external(
        &self,
        count: usize,
        input: &[u8],
        mut unpack: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        self.convert(count, input.len(), |scalar, position, native, external| {
            let external = input[external..].chunks_exact(scalar.external_size());
            (external.zip(native.chunks_exact_mut(scalar.size())))
                .try_for_each(|(from, to)| recode_scalar(scalar, from, to, false))?;
            unpack(position, native);
            Ok(())
        })
    }

    /// Calls `batch(scalar, packed position, room for the native bytes, external position)`
    /// for runs of equal scalars, up to `limit` external bytes.
    fn convert(
        &self,
        count: usize,
        limit: usize,
        mut batch: impl FnMut(Primitive, usize, &mut [u8], usize) -> Result<()>,
    ) -> Result<()> {
        let mut stage = [0; STAGE];
        let (mut position, mut external) = (0, 0);
        self.for_each_scalar(count, |scalar, mut left| {
            while left != 0 {
                let room = (limit - external) / scalar.external_size();
                let now = left.min(room).min(STAGE / scalar.size());
                if now == 0 {
                    return Ok(false);
                }
                batch(
                    scalar,
                    position,
                    &mut stage[..now * scalar.size()],
                    external,
                )?;
                position += now * scalar.size();
                external += now * scalar.external_size();
                left -= now;
            }
            Ok(true)
        })
    }
}

/// Converts a scalar between its native form and external32. A complex one is two numbers.
#[inline]
fn recode_scalar(scalar: Primitive, from: &[u8], to: &mut [u8], encodes: bool) -> Result<()> {
    let is_complex = matches!(scalar.category(), Category::Complex | Category::LongComplex);
    let [from_len, to_len] = [from.len(), to.len()].map(|len| len >> usize::from(is_complex));
    for (from, to) in from.chunks_exact(from_len).zip(to.chunks_exact_mut(to_len)) {
        let mut bits = [0; 16];
        if encodes {
            bits[..from_len].copy_from_slice(from);
            let bits = u128::from_le_bytes(bits);
            let bits = recode(scalar, bits, from_len, to_len, long_double::to_quad)?;
            to.copy_from_slice(&bits.to_be_bytes()[16 - to_len..]);
        } else {
            bits[16 - from_len..].copy_from_slice(from);
            let bits = u128::from_be_bytes(bits);
            let bits = recode(scalar, bits, from_len, to_len, long_double::from_quad)?;
            to.copy_from_slice(&bits.to_le_bytes()[..to_len]);
        }
    }
    Ok(())
}

const _: () = assert!(cfg!(target_endian = "little"));

/// The same value in `to` bytes instead of `from`.
#[inline]
fn recode(
    scalar: Primitive,
    bits: u128,
    from: usize,
    to: usize,
    long: fn(u128) -> Option<u128>,
) -> Result<u128> {
    let extended = |bits: u128, bytes: usize| {
        let unused = 128 - 8 * bytes;
        match scalar.category() {
            Category::Signed => ((bits << unused) as i128 >> unused) as u128,
            _ => bits << unused >> unused,
        }
    };
    if matches!(
        scalar.category(),
        Category::LongReal | Category::LongComplex
    ) {
        return long(bits).ok_or(Error::new(
            ErrorClass::Conversion,
            "this target's long double has no external32 form",
        ));
    }
    if from == to {
        return Ok(bits);
    }
    let value = extended(bits, from);
    if extended(value, to) != value {
        return Err(Error::argument(
            ErrorClass::Conversion,
            "does not fit its external32 size: value",
            value as i128,
        ));
    }
    Ok(value)
}

/// The x87 format has the sign and exponent of IEEE quad, and a shorter fraction behind an
/// explicit leading bit.
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod long_double {
    const DROPPED: u32 = 112 - 63;
    const FRACTION: u128 = (1 << 63) - 1;
    const EXPONENT: u128 = 0x7fff;

    pub fn to_quad(bits: u128) -> Option<u128> {
        Some((bits >> 64 & 0xffff) << 112 | (bits & FRACTION) << DROPPED)
    }

    pub fn from_quad(bits: u128) -> Option<u128> {
        let (sign, magnitude) = (bits >> 127, bits << 1 >> 1);
        let rounded = if magnitude > EXPONENT << 112 {
            // Setting the quiet bit keeps a NaN one.
            magnitude >> DROPPED | 1 << 62
        } else {
            // To nearest, ties to even; a carry runs into the exponent, as it should.
            (magnitude + (1 << (DROPPED - 1)) - 1 + (magnitude >> DROPPED & 1)) >> DROPPED
        };
        let exponent = rounded >> 63;
        Some(sign << 79 | exponent << 64 | u128::from(exponent != 0) << 63 | rounded & FRACTION)
    }
}

#[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
mod long_double {
    pub use to_quad as from_quad;

    pub fn to_quad(bits: u128) -> Option<u128> {
        (super::Primitive::LongDouble.size() == 16).then_some(bits)
    }
}
