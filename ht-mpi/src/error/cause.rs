//! The causes of errors that nearly every program can meet.
//!
//! An error holds one of these as a number, so a program that never shows an error links no text for it.
//! C firmware may print the number, so it never changes.

macro_rules! causes {
    ($($number:literal $name:ident $text:literal)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Cause { $($name = $number),* }

        pub(super) const TEXTS: &[&str] = &{
            let mut texts = [""; [$($number),*].len()];
            $(texts[$number] = $text;)*
            texts
        };
    };
}

causes! {
    0 StorageIsFull "storage is full (on a board, raise its Arena)"
    1 WindowIsFull "raise the setting window_size"
    2 FewEndpoints "raise RANKS in Fixed"
    3 FewFragments "raise FRAGMENTS in Fixed"
    4 Deadline "the deadline passed"
    5 NotEnded "the request has not ended"
    6 Ranks "ranks"
    7 Rank "rank"
    8 Bytes "bytes"
    9 Offset "offset"
    10 RegionTooSmall "region too small: bytes needed"
    11 LinkDown "its link is down"
    12 Absent "it did not start in time"
    13 Reset "it was reset"
    14 Aborted "it gave up a message"
    15 Corrupt "it wrote invalid data"
    16 NoCommonVersion "no format version in common"
    17 LayoutMismatch "rank count or settings"
    18 Transport "the transport failed"
}
