//! The hints that HT knows for a communicator (MPI 5.0, sections 7.4.4 and 11.4.3).

/// What a program may promise about its use of a communicator. Each is false until it does.
pub const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// The key under which a program promises to pass only some kinds of memory.
pub const ASSERTED_KINDS: &str = "mpi_assert_memory_alloc_kinds";

/// The kinds of memory that HT takes.
pub const MEMORY_KINDS: [&str; 5] = [
    "mpi",
    "system",
    "mpi:alloc_mem",
    "mpi:win_allocate",
    "mpi:win_allocate_shared",
];

/// The place in [`MEMORY_KINDS`] of each kind in a list.
pub fn memory_kinds(list: &[u8]) -> impl Iterator<Item = Option<usize>> {
    let place = |kind: &[u8]| MEMORY_KINDS.iter().position(|it| it.as_bytes() == kind);
    (list.split(|&byte| byte == b',')).map(move |kind| place(kind.trim_ascii()))
}

/// The value to keep, if HT knows the key and the value is valid for it.
pub(crate) fn accepted<'a>(key: &str, value: &'a str) -> Option<&'a str> {
    if key == ASSERTED_KINDS {
        return (memory_kinds(value.as_bytes()).all(|place| place.is_some())).then_some(value);
    }
    let is_meant = |word: &&str| word.eq_ignore_ascii_case(value.trim_ascii());
    (["true", "false"].into_iter().find(is_meant)).filter(|_| ASSERTIONS.contains(&key))
}
