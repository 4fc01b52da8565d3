//! The message of a fatal error, made without `core::fmt` or division.

use core::ffi::CStr;

use ht_mpi::Error;

use super::Optional;

/// Its last byte stays zero.
struct Message {
    bytes: [u8; 128],
    len: usize,
}

impl Message {
    #[inline(never)]
    fn push(&mut self, text: &[u8]) {
        for &byte in text {
            if self.len < self.bytes.len() - 1 {
                self.bytes[self.len] = byte;
                self.len += 1;
            }
        }
    }

    /// It divides by ten a bit at a time.
    fn push_number(&mut self, prefix: &[u8], number: usize) {
        let (mut tens, mut digit) = (0, 0);
        for bit in (0..usize::BITS).rev() {
            (tens, digit) = (tens << 1, digit << 1 | number >> bit & 1);
            if digit >= 10 {
                (tens, digit) = (tens + 1, digit - 10);
            }
        }
        match tens {
            0 => self.push(prefix),
            _ => self.push_number(prefix, tens),
        }
        self.push(&[b'0' + digit as u8]);
    }
}

/// Gives the text of a cause that has a number.
type TextOf = fn(&Error) -> &'static str;

static TEXT: Optional<Option<TextOf>> = Optional::new(None, None);

/// Makes later messages give a text in place of a number.
pub fn link_texts() {
    TEXT.link(Some(Error::cause));
}

/// Ends the firmware with "call: cause = value, peer rank".
pub fn report(error: &Error) -> ! {
    let mut message = Message {
        bytes: [0; _],
        len: 0,
    };
    let (call, cause) = error.raw_texts();
    message.push(call);
    message.push(b": ");
    match (cause, TEXT.get()) {
        (Ok(text), _) => message.push(text),
        (Err(_), Some(text_of)) => message.push(text_of(error).as_bytes()),
        (Err(number), None) => message.push_number(b"cause ", number),
    }
    if let Some(value) = error.value() {
        let sign: &[u8] = if value < 0 { b" = -" } else { b" = " };
        message.push_number(sign, value.unsigned_abs());
    }
    if let Some(peer) = error.peer() {
        message.push_number(b", peer ", peer);
    }
    // SAFETY: HT's texts have no zero byte, and one follows them.
    let message = unsafe {
        CStr::from_bytes_with_nul_unchecked(message.bytes.get_unchecked(..message.len + 1))
    };
    ht::stop(error.class().code(), message)
}
