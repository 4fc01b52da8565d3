//! The causes of errors that nearly every program can meet.
//!
//! An error holds one of these as a number, so a program that never shows an error links no text for it.

macro_rules! causes {
    ($($name:ident $text:literal)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Cause { $($name),* }

        pub(super) const TEXTS: &[&str] = &[$($text),*];
    };
}

causes! {
    StorageIsFull "storage is full (on a board, raise its Arena)"
    WindowIsFull "raise the setting window_size"
    FewEndpoints "raise RANKS in Fixed"
    FewFragments "raise FRAGMENTS in Fixed"
    Deadline "the deadline passed"
    NotEnded "the request has not ended"
    Ranks "ranks"
    Rank "rank"
    Bytes "bytes"
    Offset "offset"
    RegionTooSmall "region too small: bytes needed"
    LinkDown "its link is down"
    Absent "it did not start in time"
    Reset "it was reset"
    Aborted "it gave up a message"
    Corrupt "it wrote invalid data"
    NoCommonVersion "no format version in common"
    LayoutMismatch "rank count or settings"
    Transport "the transport failed"
}
