//! The RP2040 and RP2350. Nothing runs in this file: the images are held to what the boot ROMs ask of
//! them, and probe-rs is a script that records its arguments.

use std::fs;
use std::ops::RangeInclusive;

use ht_tests::capture;

use crate::support::{A_PROBE, BUILD_PATIENCE, NO_PROBE, built, flash_with_probe, text, xtask};

const FLASH: u32 = 0x1000_0000;

fn word(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(bytes[offset..offset + 4].try_into().unwrap())
}

/// What the boot loader would write to flash.
fn flashed(board: &str, family: u32) -> Vec<u8> {
    capture(
        &mut xtask(["flash", "--board", board, "--app", "ring", "--uf2"]),
        BUILD_PATIENCE,
    )
    .succeeded();
    let file = fs::read(built(board, "ring.uf2")).unwrap();
    let count = file.len() as u32 / 512;
    let mut flash = Vec::new();
    for (index, block) in (0..).zip(file.chunks(512)) {
        let header = [0, 4, 8, 12, 16, 20, 24, 28, 508].map(|offset| word(block, offset));
        let address = FLASH + 256 * index;
        assert_eq!(
            header,
            [
                0x0a32_4655,
                0x9e5d_5157,
                0x2000,
                address,
                256,
                index,
                count,
                family,
                0x0ab1_6f30
            ]
        );
        flash.extend(&block[32..288]);
    }
    flash
}

fn crc32_mpeg2(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc << 1) ^ ((crc >> 31) * 0x04c1_1db7);
    bytes.iter().fold(!0, |crc, &byte| {
        (0..8).fold(crc ^ u32::from(byte) << 24, shift)
    })
}

fn check_vectors(flash: &[u8], offset: usize, sram: RangeInclusive<u32>) {
    let (stack, reset) = (word(flash, offset), word(flash, offset + 4));
    assert!(
        sram.contains(&stack) && stack % 8 == 0,
        "stack at {stack:#x}"
    );
    assert!(
        (FLASH..FLASH + flash.len() as u32).contains(&reset) && reset % 2 == 1,
        "reset at {reset:#x}"
    );
}

#[test]
fn the_rp2040_image_has_a_second_stage_that_the_rom_accepts() {
    let flash = flashed("rp2040", 0xe48b_ff56);
    assert_eq!(crc32_mpeg2(&flash[..252]), word(&flash, 252));
    check_vectors(&flash, 256, 0x2000_0000..=0x2004_2000);
}

#[test]
fn the_rp2350_image_has_its_definition_in_the_first_4_kib() {
    let flash = flashed("rp2350", 0xe48b_ff59);
    // Start marker; a secure Arm executable for the RP2350; last item; a link to itself; end marker.
    let block = [0xffff_ded3, 0x1021_0142, 0x0000_01ff, 0, 0xab12_3579_u32]
        .map(u32::to_le_bytes)
        .concat();
    assert!(
        flash[..4096]
            .windows(block.len())
            .step_by(4)
            .any(|words| words == block)
    );
    check_vectors(&flash, 0, 0x2000_0000..=0x2008_2000);
}

#[test]
fn a_chip_is_programmed_through_probe_rs() {
    let elf = built("rp2040", "ring.elf");
    let (outcome, calls) = flash_with_probe(A_PROBE, "--board rp2040 --app ring");
    outcome.succeeded();
    assert_eq!(
        calls,
        format!(
            "download --chip RP2040 --verify {}\nreset --chip RP2040\n",
            text(&elf)
        )
    );
    let (outcome, calls) = flash_with_probe(A_PROBE, "--board rp2040 --app ring --run");
    outcome.succeeded();
    assert!(
        calls.starts_with("run --chip RP2040 ") && calls.contains(text(&elf)),
        "{calls}"
    );
}

#[test]
fn without_a_probe_the_next_step_is_named() {
    let (outcome, calls) = flash_with_probe(NO_PROBE, "--board rp2040 --app ring");
    outcome.failed_with(&["no debug probe is attached", "--uf2"]);
    assert_eq!(calls, "");
    let mut flash = xtask(["flash", "--board", "rp2350", "--app", "ring"]);
    capture(flash.env("PATH", ""), BUILD_PATIENCE)
        .failed_with(&["cargo install --locked probe-rs-tools", "--uf2"]);
}

#[test]
fn an_image_that_does_not_fit_is_explained() {
    let mut flash = xtask([
        "flash",
        "--board",
        "rp2040",
        "--app",
        "tests/boards/too_big.rs",
        "--uf2",
    ]);
    capture(&mut flash, BUILD_PATIENCE)
        .failed_with(&["`too_big` does not fit rp2040", "boards/rp2040/memory.x"]);
}
