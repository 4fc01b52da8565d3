//! What a host and its devices tell each other.
//!
//! A *submission* is a command for a device: a head of 12 bytes, then its spans and its value in
//! postcard's encoding. A device carries them out one by one, and replies to each. The nth has
//! *slot* n mod [`DEPTH`]. Each names the slots of the outstanding submissions that it needs, and
//! the device skips it if one of those has failed. So a chain of kernels runs without the host.

use core::time::Duration;

use ht_core::internal::List;
use serde::Serialize;

use super::Access;
use crate::{Error, ErrorClass, Result};

/// The tag of a device's kernel names, each after a byte with its length.
pub const NAMES: u32 = 0;
pub const SUBMISSION: u32 = 1;
pub const REPLY: u32 = 2;

/// The most submissions that a device has outstanding.
pub const DEPTH: u32 = u32::BITS;
pub const MAX_BUFFERS: usize = 16;
pub const MAX_VALUE: usize = 1024;
/// The slots that it needs; its kind, whether it is timed and how many spans it has; its number.
const HEAD: usize = 12;
/// A span takes less than 32 bytes.
pub const MAX_SUBMISSION: usize = HEAD + 32 * MAX_BUFFERS + MAX_VALUE;
/// An error's cause is cut to this many bytes.
const MAX_CAUSE: usize = 255;
pub const MAX_REPLY: usize = MAX_CAUSE + 45;

/// Runs kernel `number`.
pub const RUN: u8 = 0;
/// Repeats the value over the one span.
pub const FILL: u8 = 1;
/// Copies the first span to the second.
pub const COPY: u8 = 2;
/// Ends the service, and has the device free the window.
pub const STOP: u8 = 3;
/// Ends the service of a context that has lost a rank, so that the window cannot be freed.
pub const ABORT: u8 = 4;

/// Bytes of a device's memory, with what a kernel may do to them.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: usize,
    pub bytes: usize,
    pub element_size: usize,
    pub access: Access,
}

/// The buffers of one submission.
pub type Spans = heapless::Vec<Span, MAX_BUFFERS>;

#[derive(Clone, Copy, Default)]
pub struct Head {
    pub kind: u8,
    pub number: u32,
    /// Whether the reply is to have the device's clock readings.
    pub timed: bool,
}

/// A submission as a device sees it. Its spans lie within the device's memory.
pub struct Submission<'a> {
    pub needs: u32,
    pub head: Head,
    pub spans: &'a [Span],
    pub value: &'a [u8],
}

pub fn invalid_data() -> Error {
    Error::new(ErrorClass::ProcAborted, "it wrote invalid data")
}

/// Writes a submission that lacks only its value, and the slots that it needs.
#[inline]
pub fn draft(
    submission: &mut List<u8>,
    head: Head,
    spans: impl ExactSizeIterator<Item = Span>,
) -> Result<()> {
    let kind = u32::from_le_bytes([head.kind, head.timed.into(), spans.len() as u8, 0]);
    let words = [0, kind, head.number].map(u32::to_le_bytes);
    // A submission that is used again has its room, and most have nothing but a head.
    submission.truncate(HEAD);
    if submission.len() < HEAD {
        submission.truncate(0);
        submission.extend([0; HEAD])?;
    }
    submission.copy_from_slice(words.as_flattened());
    for span in spans {
        let access = span.access as u8;
        append(
            submission,
            &(span.start, span.bytes, span.element_size, access),
        )?;
    }
    Ok(())
}

/// Adds `value`, if it takes at most [`MAX_VALUE`] bytes.
#[inline]
pub fn append(submission: &mut List<u8>, value: &(impl Serialize + ?Sized)) -> Result<()> {
    struct Appender<'a> {
        submission: &'a mut List<u8>,
        room: usize,
        failure: &'a mut Error,
    }

    impl postcard::ser_flavors::Flavor for Appender<'_> {
        type Output = ();

        #[inline]
        fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
            let pushed = match self.room {
                0 => Err(too_long()),
                _ => self.submission.push(byte).map_err(Error::from),
            };
            self.room = self.room.saturating_sub(1);
            pushed.map_err(|error| {
                *self.failure = error;
                postcard::Error::SerializeBufferFull
            })
        }

        fn finalize(self) -> postcard::Result<()> {
            Ok(())
        }
    }

    let mut failure = Error::new(ErrorClass::Type, "postcard cannot encode the value");
    let appender = Appender {
        submission,
        room: MAX_VALUE,
        failure: &mut failure,
    };
    postcard::serialize_with_flavor(value, appender).map_err(|_| failure)
}

pub fn too_long() -> Error {
    Error::argument(
        ErrorClass::ValueTooLarge,
        "a command's value is longer than the limit: bytes",
        MAX_VALUE,
    )
}

pub fn set_needs(submission: &mut [u8], needs: u32) {
    submission[..4].copy_from_slice(&needs.to_le_bytes());
}

impl<'a> Submission<'a> {
    /// Checks `bytes` against a device with `size` bytes of memory.
    #[inline]
    pub fn decode(bytes: &'a [u8], spans: &'a mut Spans, size: usize) -> Option<Self> {
        let (head, mut rest) = bytes.split_first_chunk::<HEAD>()?;
        let &[needs, [kind, timed, count, _], number] = head.as_chunks().0 else {
            return None;
        };
        spans.clear();
        for _ in 0..count {
            let mut span = Span::default();
            let access: u8;
            ((span.start, span.bytes, span.element_size, access), rest) =
                postcard::take_from_bytes(rest).ok()?;
            span.access = [Access::ReadWrite, Access::ReadOnly, Access::WriteOnly]
                .into_iter()
                .find(|&known| known as u8 == access)?;
            size.checked_sub(span.start)?.checked_sub(span.bytes)?;
            spans.push(span).ok()?;
        }
        Some(Self {
            needs: u32::from_le_bytes(needs),
            head: Head {
                kind,
                number: u32::from_le_bytes(number),
                timed: timed != 0,
            },
            spans,
            value: rest,
        })
    }
}

/// How a submission went. The usual one, a success that was not timed, has no bytes.
#[derive(Default)]
#[cfg_attr(test, derive(PartialEq))]
pub struct Reply<'a> {
    /// When it started and ended, in nanoseconds on the device's clock.
    pub times: [u64; 2],
    /// An error's class, value and cause.
    pub failure: Option<(u8, Option<i64>, &'a str)>,
    /// It replies to no submission: the device has stopped serving.
    pub has_exited: bool,
}

impl<'a> Reply<'a> {
    pub fn new(times: [Duration; 2], outcome: Result<()>) -> Self {
        let parts = |error: Error| {
            let value = error.value().map(|value| value as i64);
            let cause = &error.cause()[..error.cause().floor_char_boundary(MAX_CAUSE)];
            (error.class().code() as u8, value, cause)
        };
        Self {
            times: times.map(|time| time.as_nanos() as u64),
            failure: outcome.err().map(parts),
            has_exited: false,
        }
    }

    pub fn encode<'b>(&self, bytes: &'b mut [u8; MAX_REPLY]) -> &'b [u8] {
        postcard::to_slice(&(self.times, self.failure, self.has_exited), bytes)
            .expect("a reply fits")
    }

    #[inline]
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let (times, failure, has_exited) =
            postcard::from_bytes(bytes).map_err(|_| invalid_data())?;
        Ok(Self {
            times,
            failure,
            has_exited,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::datatype::tests::STORE;

    #[test]
    fn the_longest_submission_and_reply_fit() {
        let span = Span {
            start: usize::MAX / 2,
            bytes: usize::MAX / 2,
            element_size: usize::MAX,
            access: Access::WriteOnly,
        };
        let head = Head {
            number: u32::MAX,
            ..Head::default()
        };
        let mut submission = List::new(STORE);
        draft(&mut submission, head, [span; MAX_BUFFERS].into_iter()).unwrap();
        append(&mut submission, &[[0u8; 32]; 32]).unwrap();
        assert!(submission.len() <= MAX_SUBMISSION);
        let spans = &mut Spans::new();
        let decoded = Submission::decode(&submission, spans, usize::MAX).unwrap();
        assert_eq!(decoded.value.len(), MAX_VALUE);

        let error = Error::argument(ErrorClass::Abi, "€".repeat(300).leak(), isize::MAX);
        let reply = Reply::new([Duration::from_nanos(u64::MAX); 2], Err(error));
        assert!(Reply::decode(reply.encode(&mut [0; MAX_REPLY])).unwrap() == reply);
    }

    #[test]
    fn an_submission_that_is_cut_short_or_leaves_the_memory_is_refused() {
        let span = Span {
            start: 64,
            bytes: 200,
            ..Span::default()
        };
        let mut submission = List::new(STORE);
        draft(&mut submission, Head::default(), [span].into_iter()).unwrap();
        let decodes = |bytes, size| Submission::decode(bytes, &mut Spans::new(), size).is_some();
        assert!(
            decodes(&submission, 264) && !decodes(&submission, 263) && !decodes(&submission, 63)
        );
        assert!((0..submission.len()).all(|len| !decodes(&submission[..len], 264)));
    }
}
