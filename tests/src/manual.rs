//! The manual's Rust, as documentation tests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    r#async: "docs/async.md",
    boards: "docs/boards.md",
    collectives: "docs/collectives.md",
    communicators: "docs/communicators.md",
    datatypes: "docs/datatypes.md",
    dynamic: "docs/dynamic.md",
    files: "docs/files.md",
    firmware: "docs/firmware.md",
    one_sided: "docs/one-sided.md",
    point_to_point: "docs/point-to-point.md",
    queues: "docs/queues.md",
    transport: "docs/transport.md",
}
