//! A node that was flashed with format version 1, beside Linux ranks of today.

use std::path::Path;

use ht_tests::build;

use crate::support::{Image, Site, host, node};

#[test]
fn a_version_1_node_works_with_todays_ranks() {
    let elf = build::root().join("tests/formats/version-1-node.elf");
    let image = Image::linked("qemu-riscv32", elf);
    let program = Path::new(env!("CARGO_BIN_EXE_beside_version_1"));
    // Each side leads once, and the two regions have different shapes.
    for (node_first, host_first, bytes) in [(0, 2, 32 << 10), (2, 0, 1 << 20)] {
        let tables = [
            node(&image, 2, &[]) + &format!("first_rank = {node_first}\n"),
            host(program, &[]) + &format!("first_rank = {host_first}\nranks = 2\n"),
        ];
        let outcome = Site::new(0, bytes).run(200, &tables).succeeded();
        assert_eq!(outcome.stdout.matches("agrees").count(), 4, "{outcome}");
    }
}
