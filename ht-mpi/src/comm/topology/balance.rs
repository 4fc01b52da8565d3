//! Choosing the shape of a grid (MPI 5.0, section 8.5.2).

use crate::{Error, ErrorClass, Result};

/// A number below 2^32 has fewer factors above 1.
const MAX_FACTORS: usize = 32;

/// Replaces each 0 in `lengths` so that their product is `ranks`, as `MPI_Dims_create` does.
///
/// The new lengths never increase, and each is as small as the ones before it allow.
///
/// ```
/// let mut lengths = [0, 2, 0];
/// ht_mpi::balance_dimensions(24, &mut lengths)?;
/// assert_eq!(lengths, [4, 2, 3]);
/// # Ok::<(), ht_mpi::Error>(())
/// ```
pub fn balance_dimensions(ranks: usize, lengths: &mut [usize]) -> Result<()> {
    if !(1..=i32::MAX as usize).contains(&ranks) {
        let cause = "the number of ranks";
        return Err(Error::argument(ErrorClass::Arg, cause, ranks));
    }
    let fixed = lengths.iter().filter(|&&len| len != 0);
    let fixed = fixed.fold(1usize, |product, &len| product.saturating_mul(len));
    let free = lengths.iter().filter(|&&len| len == 0).count();
    let (mut factors, rest) = ([1; MAX_FACTORS], ranks / fixed);
    if rest * fixed != ranks || !factorize(rest, rest, &mut factors[..free.min(MAX_FACTORS)]) {
        let cause = "the given lengths do not fit the number of ranks";
        return Err(Error::argument(ErrorClass::Dims, cause, ranks));
    }
    let mut factors = factors.into_iter();
    for len in lengths.iter_mut().filter(|len| **len == 0) {
        *len = factors.next().unwrap_or(1);
    }
    Ok(())
}

/// Fills `factors` with numbers up to `limit` whose product is `number`, if there are such.
fn factorize(number: usize, limit: usize, factors: &mut [usize]) -> bool {
    if number == 1 {
        factors.fill(1);
        return true;
    }
    let count = factors.len() as u32;
    let Some((first, rest)) = factors.split_first_mut() else {
        return false;
    };
    // Without this bound, a large prime would be met only after every way to share out the rest.
    let prime = largest_prime_factor(number);
    let divides = |divisor: &usize| number.is_multiple_of(*divisor);
    let low = (1..=number.isqrt()).filter(divides);
    let high = low.clone().rev().map(|divisor| number / divisor);
    (low.chain(high))
        .take_while(|&divisor| divisor <= limit)
        .filter(|&divisor| divisor >= prime && divisor.saturating_pow(count) >= number)
        .any(|divisor| {
            *first = divisor;
            factorize(number / divisor, divisor, rest)
        })
}

fn largest_prime_factor(mut number: usize) -> usize {
    let mut divisor = 2;
    while divisor * divisor <= number {
        match number.is_multiple_of(divisor) {
            true => number /= divisor,
            false => divisor += 1,
        }
    }
    number
}
