//! Between the firmware's microseconds and `Duration`, without the library routines for division,
//! which take over 1 KiB on a core that has no instruction for it.

use core::time::Duration;

const MILLION: u32 = 1_000_000;

pub fn from_micros(micros: u64) -> Duration {
    // Long division: the dividend leaves `bits` at the top as the quotient enters at the bottom.
    let (mut bits, mut rest) = (micros, 0);
    for _ in 0..u64::BITS {
        rest = rest << 1 | (bits >> 63) as u32;
        bits <<= 1;
        if rest >= MILLION {
            rest -= MILLION;
            bits |= 1;
        }
    }
    // The bound shows the compiler that nothing carries into the seconds.
    Duration::new(bits, rest.min(MILLION - 1) * 1000)
}

/// How long to sleep at `now`. It is up to 3 % short of `deadline`, and a second at most.
pub fn micros_until(deadline: Duration, now: Duration) -> u32 {
    let nanos = match deadline.as_secs().checked_sub(now.as_secs()) {
        None => 0,
        Some(0) => deadline.subsec_nanos(),
        Some(1) => deadline.subsec_nanos() + 1000 * MILLION,
        Some(_) => return MILLION,
    };
    (nanos.saturating_sub(now.subsec_nanos()) / 1024).min(MILLION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_division() {
        let near_powers =
            (0..64).flat_map(|shift| [1 << shift, (1 << shift) - 1, u64::MAX >> shift]);
        for micros in near_powers.chain([999_999, 1_000_000, 1_000_001]) {
            assert_eq!(from_micros(micros), Duration::from_micros(micros));
        }
    }

    #[test]
    fn a_sleep_ends_shortly_before_its_deadline() {
        let times = [0, 5, 999_999, 1_000_000, 1_400_000, 2_000_001, 1 << 60];
        for (deadline, now) in times.into_iter().flat_map(|a| times.map(|b| (a, b))) {
            let left = u64::saturating_sub(deadline, now).min(MILLION.into());
            let slept = micros_until(from_micros(deadline), from_micros(now)).into();
            assert!(
                (left * 97 / 100..=left).contains(&slept),
                "{now} {deadline}"
            );
        }
    }
}
