//! The heads of the frames that carry messages. Data follows a head's fields in the slot or, if there
//! is a fragment, lies there.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Head, present};

/// Twelve bytes that travel with a message, for the receiver's [`Matcher`](super::Matcher).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Envelope(pub [u32; 3]);

/// What an eager message costs of the budget besides its data: about what keeping it takes.
pub(super) const OVERHEAD: u32 = 96;

/// A private copy of as much of a head as any kind's fields take.
pub(super) type Words = [u32; 9];

/// The fields of one kind of head.
pub(super) trait Wire: Sized + FromBytes + IntoBytes + Immutable {
    const KIND: u8;

    #[inline(always)]
    fn words(&self) -> &[u32] {
        const { assert!(align_of::<Self>() == 4 && size_of::<Self>() <= Head::MAX_WITH_FRAGMENT) };
        present(<[u32]>::ref_from_bytes(self.as_bytes()).ok())
    }

    #[inline(always)]
    fn of(words: &Words) -> Self {
        const { assert!(size_of::<Self>() <= size_of::<Words>()) };
        present(Self::read_from_prefix(words.as_bytes()).ok()).0
    }
}

macro_rules! heads {
    ($($(#[$doc:meta])* $kind:literal $name:ident { $($field:ident: $type:ty),* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
            #[repr(C, packed(4))]
            pub(super) struct $name { $(pub $field: $type),* }

            impl Wire for $name {
                const KIND: u8 = $kind;
            }
        )*

        /// How many bytes the fields of that kind of head take.
        #[inline(always)]
        pub(super) fn fields_size(kind: u8) -> Option<usize> {
            let size = match kind {
                $($kind => size_of::<$name>() as u8,)*
                _ => return None,
            };
            Some(size.into())
        }
    };
}

heads! {
    /// A whole eager message.
    1 Whole { envelope: Envelope }
    /// The first piece of an eager message. No other envelope comes before its last.
    2 First { envelope: Envelope, length: u32 }
    /// A later piece, for the receive named, or for the eager message if none is.
    3 Piece { receive: u32 }
    /// The sender will send no more of that message.
    4 Abort { receive: u32 }
    /// A message that waits for its receive. An `address` of 0 rules out a single copy.
    5 RequestToSend { envelope: Envelope, send: u32, cancel_word: u32, length: u64, address: u64 }
    /// The request is matched, by a probe that has no buffer yet.
    6 Claimed { send: u32 }
    /// Send pieces up to `stream_end`. From there to `copy_end` both sides copy directly.
    7 ClearToSend { send: u32, receive: u32, stream_end: u64, copy_end: u64, address: u64, generation: u32 }
    /// The single copy is over. If it failed, `stream_end` has grown.
    8 Finish { send: u32, stream_end: u64 }
    /// Send pieces up to `end`, claiming each, for as long as the claims word allows.
    9 ClearToStream { send: u32, receive: u32, end: u64, claims: u32 }
}
