//! The heads of the frames that carry messages. Data follows a head in the slot or, if there is
//! a fragment, lies there.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Head;

/// Twelve bytes that travel with a message, for the receiver's [`Matcher`](super::Matcher).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Envelope(pub [u32; 3]);

/// What an eager message costs of the budget besides its data: about what keeping it takes.
pub(super) const OVERHEAD: u32 = 96;

/// A head with a fixed layout.
pub(super) trait Wire: Sized + FromBytes + IntoBytes + Immutable {
    const KIND: u8;

    #[inline]
    fn head(&self) -> Head {
        const { assert!(size_of::<Self>() <= Head::MAX) };
        Head::of_fields(Self::KIND, self.as_bytes())
    }

    #[inline]
    fn read(head: &Head) -> Option<Self> {
        let (fields, _) = Self::read_from_prefix(head.words.as_bytes()).ok()?;
        (usize::from(head.length) >= size_of::<Self>()).then_some(fields)
    }
}

macro_rules! heads {
    ($($(#[$doc:meta])* $kind:literal $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
        #[repr(C, packed(4))]
        pub(super) struct $name { $(pub $field: $type),* }

        impl Wire for $name {
            const KIND: u8 = $kind;
        }
    )*};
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
