//! The nRF5340. Its images do not run here: they are held to the chip's memory map and to each other.

#[path = "../../../boards/nrf5340/src/clock.rs"]
mod clock;

use std::fs;
use std::ops::Range;
use std::sync::LazyLock;

use ht_core::{Layout, Settings};
use ht_tests::build;

use crate::support::{text, xtask};

/// A core, as Nordic's headers and linker scripts describe it.
struct Core {
    package: &'static str,
    target: &'static str,
    flash: Range<u32>,
    ram: Range<u32>,
    interrupts: u32,
    ipc: u32,
    timer2: u32,
}

const APPLICATION: Core = Core {
    package: "nrf5340-application",
    target: "thumbv8m.main-none-eabihf",
    flash: 0..0x10_0000,
    ram: 0x2000_0000..0x2008_0000,
    interrupts: 69,
    ipc: 42,
    timer2: 17,
};

const NETWORK: Core = Core {
    package: "nrf5340-network",
    target: "thumbv8m.main-none-eabi",
    flash: 0x100_0000..0x104_0000,
    ram: 0x2100_0000..0x2101_0000,
    interrupts: 30,
    ipc: 18,
    timer2: 25,
};

static IMAGES: LazyLock<[(Core, Elf); 2]> = LazyLock::new(|| {
    [APPLICATION, NETWORK].map(|core| {
        let out = build::debug_dir().with_file_name("boards");
        build::succeed(
            xtask(["cross", core.target, "build", "--release"])
                .args(["--manifest-path", "boards/Cargo.toml"])
                .args(["--package", core.package, "--target-dir", text(&out)]),
        );
        let elf = fs::read(out.join(core.target).join("release").join(core.package));
        (core, Elf(elf.unwrap()))
    })
});

/// A 32-bit little-endian ELF file.
struct Elf(Vec<u8>);

struct Segment<'a> {
    /// Where the program has it.
    memory: Range<u32>,
    /// Where a probe puts `bytes`.
    programmed: Range<u32>,
    bytes: &'a [u8],
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(bytes[offset..][..4].try_into().unwrap())
}

impl Elf {
    /// The entries of a table, given where the file's header has its offset and its dimensions.
    fn table(&self, offset: usize, dimensions: usize) -> impl Iterator<Item = &[u8]> {
        let dimensions = word(&self.0, dimensions) as usize;
        let entries = self.0[word(&self.0, offset) as usize..].chunks(dimensions & 0xffff);
        entries.take(dimensions >> 16)
    }

    fn part(&self, offset: u32, size: u32) -> &[u8] {
        &self.0[offset as usize..][..size as usize]
    }

    fn segments(&self) -> impl Iterator<Item = Segment<'_>> {
        const LOAD: u32 = 1;
        self.table(28, 42).filter_map(|header| {
            let [kind, offset, address, physical, stored, size] =
                [0, 4, 8, 12, 16, 20].map(|at| word(header, at));
            (kind == LOAD).then(|| Segment {
                memory: address..address + size,
                programmed: physical..physical + stored,
                bytes: self.part(offset, stored),
            })
        })
    }

    fn symbol(&self, name: &str) -> Range<u32> {
        const SYMBOLS: u32 = 2;
        let sections: Vec<_> = self.table(32, 46).collect();
        let contents = |section| self.part(word(section, 16), word(section, 20));
        let symbols = sections.iter().find(|section| word(section, 4) == SYMBOLS);
        let symbols = symbols.expect("a symbol table");
        let names = contents(sections[word(symbols, 24) as usize]);
        let wanted = format!("{name}\0");
        let symbol = (contents(symbols).chunks(16))
            .find(|symbol| names[word(symbol, 0) as usize..].starts_with(wanted.as_bytes()))
            .unwrap_or_else(|| panic!("no symbol is called {name}"));
        word(symbol, 4)..word(symbol, 4) + word(symbol, 8)
    }

    fn flash(&self, range: Range<u32>) -> &[u8] {
        let segment = (self.segments())
            .find(|segment| contains(&segment.programmed, &range))
            .unwrap_or_else(|| panic!("{range:x?} is not programmed"));
        &segment.bytes[(range.start - segment.programmed.start) as usize..][..range.len()]
    }

    fn stack(&self) -> Range<u32> {
        self.symbol("_stack_end").start..self.symbol("_stack_start").start
    }
}

fn contains(outer: &Range<u32>, inner: &Range<u32>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[test]
fn each_vector_table_starts_its_flash_and_leads_to_the_handlers() {
    for (core, elf) in &*IMAGES {
        let table = elf.flash(core.flash.start..core.flash.start + 4 * (16 + core.interrupts));
        let vector = |number: u32| word(table, 4 * number as usize);
        let code = |name| elf.symbol(name).start;
        assert_eq!(vector(0), elf.stack().end);
        for (number, name) in [(1, "Reset"), (3, "HardFault")] {
            assert_eq!(vector(number), code(name), "{name}");
            assert!(core.flash.contains(&code(name)) && code(name) % 2 == 1);
        }
        assert_ne!(code("HardFault"), code("DefaultHandler"));

        let handled: Vec<_> = (0..core.interrupts)
            .filter(|number| ![0, code("DefaultHandler")].contains(&vector(16 + number)))
            .collect();
        let mut expected = [core.ipc, core.timer2];
        expected.sort();
        assert_eq!(handled, expected, "{}", core.package);
    }
}

#[test]
fn each_image_keeps_to_its_own_memory_and_nothing_overlaps() {
    let region = IMAGES[0].1.symbol("HT_REGION");
    let mut taken = vec![region.clone()];
    for (core, elf) in &*IMAGES {
        let stack = elf.stack();
        assert!(
            contains(&core.ram, &stack) && stack.len() >= 32 << 10,
            "{stack:x?}"
        );
        taken.push(stack);
        for Segment {
            memory, programmed, ..
        } in elf.segments()
        {
            assert!(
                programmed.is_empty() || contains(&core.flash, &programmed),
                "{programmed:x?}"
            );
            if memory != programmed && memory != region {
                assert!(contains(&core.ram, &memory), "{memory:x?}");
                taken.push(memory);
            }
            taken.push(programmed);
        }
    }
    taken.retain(|range| !range.is_empty());
    taken.sort_by_key(|range| range.start);
    assert!(taken.is_sorted_by(|a, b| a.end <= b.start), "{taken:x?}");
}

#[test]
fn the_images_agree_on_the_region_and_its_layout() {
    let [application, network] = IMAGES
        .each_ref()
        .map(|(_, elf)| (elf.symbol("HT_REGION"), elf.flash(elf.symbol("HT_LAYOUT"))));
    assert_eq!(application, network);

    let (region, layout) = application;
    assert!(
        contains(&APPLICATION.ram, &region) && region.start % 64 == 0,
        "{region:x?}"
    );
    // The fields' order is the compiler's, but one of them is the size.
    let size = Layout::fixed(2, &Settings::fitting(2, region.len()).unwrap()).size();
    assert!(
        layout
            .chunks(4)
            .any(|field| word(field, 0) as usize == size)
    );
}
