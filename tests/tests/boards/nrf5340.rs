//! The nRF5340. Its images do not run here: they are held to the chip's memory map and to each other,
//! and probe-rs is a script that records its arguments.

#[path = "../../../boards/nrf5340/src/clock.rs"]
mod clock;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::LazyLock;

use ht_core::{Layout, Settings};
use object::read::elf::ElfFile32;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol};

use crate::support::{A_PROBE, NO_PROBE, built, flash_with_probe, text};

/// A core, as Nordic's headers and linker scripts describe it.
struct Core {
    name: &'static str,
    flash: Range<u32>,
    ram: Range<u32>,
    interrupts: u32,
    ipc: u32,
    timer2: u32,
}

const APPLICATION: Core = Core {
    name: "application",
    flash: 0..0x10_0000,
    ram: 0x2000_0000..0x2008_0000,
    interrupts: 69,
    ipc: 42,
    timer2: 17,
};

const NETWORK: Core = Core {
    name: "network",
    flash: 0x100_0000..0x104_0000,
    ram: 0x2100_0000..0x2101_0000,
    interrupts: 30,
    ipc: 18,
    timer2: 25,
};

/// The app is not `ring`, which an image runs if it is told of none.
const FLASH_OPTIONS: &str = "--board nrf5340 --app roll_call";

static IMAGES: LazyLock<[(Core, Elf); 2]> = LazyLock::new(|| {
    flash_with_probe(A_PROBE, FLASH_OPTIONS).0.succeeded();
    [APPLICATION, NETWORK].map(|core| {
        let contents = fs::read(core.image()).unwrap().leak();
        (core, Elf(ElfFile32::parse(&*contents).unwrap()))
    })
});

impl Core {
    fn image(&self) -> PathBuf {
        built("nrf5340", &format!("roll_call-{}.elf", self.name))
    }
}

struct Elf(ElfFile32<'static, LittleEndian>);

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
    fn segments(&self) -> impl Iterator<Item = Segment<'_>> {
        self.0.segments().map(|segment| {
            let bytes = segment.data().unwrap();
            let physical = segment.elf_program_header().p_paddr.get(LittleEndian);
            Segment {
                memory: span(segment.address(), segment.size()),
                programmed: physical..physical + bytes.len() as u32,
                bytes,
            }
        })
    }

    fn symbol(&self, name: &str) -> Range<u32> {
        let symbol = self.0.symbol_by_name(name);
        let symbol = symbol.unwrap_or_else(|| panic!("no symbol is called {name}"));
        span(symbol.address(), symbol.size())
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

fn span(start: u64, size: u64) -> Range<u32> {
    start as u32..(start + size) as u32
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
        assert_eq!(handled, expected, "{}", core.name);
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

#[test]
fn both_images_hold_the_app() {
    for (core, elf) in &*IMAGES {
        // defmt keeps each format string in a symbol's name.
        let mut names = elf.0.symbols().map(|symbol| symbol.name().unwrap());
        let has_app = names.any(|name| name.contains("ranks signed the table"));
        assert!(has_app, "{}", core.name);
    }
}

#[test]
fn the_network_core_is_programmed_first_and_nothing_later_may_erase_it() {
    let [application, network] = [APPLICATION, NETWORK].map(|core| core.image());
    let (application, network) = (text(&application), text(&network));
    let chip = "--chip nRF5340_xxAA";
    for (more, rest) in [
        (
            "",
            format!("download {chip} --verify {application}\nreset {chip}"),
        ),
        (
            " --run",
            format!("run {chip} --log-format [{{t}}] {{s}} {application}"),
        ),
    ] {
        let (outcome, calls) = flash_with_probe(A_PROBE, &format!("{FLASH_OPTIONS}{more}"));
        outcome.succeeded();
        let first = format!("download {chip} --verify --allow-erase-all {network}");
        assert_eq!(calls, format!("{first}\n{rest}\n"));
    }
}

#[test]
fn what_the_chip_cannot_do_is_refused_and_it_is_left_alone() {
    for (options, phrases) in [
        (
            "--app ring --uf2",
            ["no USB boot loader", "leave out --uf2"],
        ),
        (
            "--app ring --run --emulate",
            ["no emulator", "leave out --emulate"],
        ),
        ("--elf one.elf", ["an image for each core", "--app"]),
    ] {
        let (outcome, calls) = flash_with_probe(A_PROBE, &format!("--board nrf5340 {options}"));
        outcome.failed_with(&phrases);
        assert_eq!(calls, "");
    }
    let (outcome, _) = flash_with_probe(NO_PROBE, FLASH_OPTIONS);
    assert!(!outcome.stderr.contains("--uf2"), "{outcome}");
    outcome.failed_with(&["no debug probe is attached"]);
}
