//! What a linked program puts in flash and takes of RAM.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use object::elf::PT_LOAD;
use object::read::elf::{ElfFile, FileHeader, ProgramHeader};
use object::{Object, ObjectSection, ObjectSymbol};

const ERASED: u8 = 0xff;
const REGION: &str = "HT_REGION";

/// The contents of flash, from the program's first byte to its last.
pub struct Image {
    pub address: u64,
    pub bytes: Vec<u8>,
    /// Initialised and zeroed statics. The region, if it is one of them, is left out.
    pub static_ram: u64,
    /// The size of the static called `HT_REGION`.
    pub region: u64,
    /// The names of its functions and statics, demangled.
    pub symbols: Vec<String>,
    /// The address of each global symbol.
    pub globals: BTreeMap<String, u64>,
}

impl Image {
    pub fn read(elf: &Path) -> Result<Self> {
        let data = fs::read(elf).with_context(|| format!("cannot read {}", elf.display()))?;
        let file = object::File::parse(&*data)?;
        let segments = match &file {
            object::File::Elf32(file) => loaded_segments(file)?,
            object::File::Elf64(file) => loaded_segments(file)?,
            _ => bail!("{} is no ELF file", elf.display()),
        };
        let address = segments
            .iter()
            .map(|(address, _)| *address)
            .min()
            .context("the program is empty")?;
        let mut bytes = Vec::new();
        for (start, contents) in segments {
            let start = usize::try_from(start - address)?;
            let end = start + contents.len();
            bytes.resize(bytes.len().max(end), ERASED);
            bytes[start..end].copy_from_slice(contents);
        }
        let sections: Vec<_> = [".data", ".bss", ".uninit"]
            .into_iter()
            .filter_map(|name| Some(file.section_by_name(name)?.index()))
            .collect();
        // By symbol, since the padding in one image could hide a part of another's statics.
        let static_ram = file
            .symbols()
            .filter(|symbol| symbol.name() != Ok(REGION))
            .filter(|symbol| {
                symbol
                    .section_index()
                    .is_some_and(|at| sections.contains(&at))
            })
            .map(|symbol| symbol.size())
            .sum();
        let region = file
            .symbol_by_name(REGION)
            .map_or(0, |symbol| symbol.size());
        let symbols = file
            .symbols()
            .filter(|symbol| symbol.size() > 0)
            .map(|symbol| Ok(format!("{:#}", rustc_demangle::demangle(symbol.name()?))))
            .collect::<Result<_>>()?;
        let globals = file
            .symbols()
            .filter(|symbol| symbol.is_global())
            .map(|symbol| Ok((symbol.name()?.to_owned(), symbol.address())))
            .collect::<Result<_>>()?;
        Ok(Self {
            symbols,
            globals,
            address,
            bytes,
            static_ram,
            region,
        })
    }

    /// The image as a UF2 file, which a chip's USB boot loader takes.
    pub fn to_uf2(&self, family: u32) -> Vec<u8> {
        // The Raspberry Pi boot ROMs take whole flash pages only.
        const PAGE: usize = 256;
        const HAS_FAMILY: u32 = 0x2000;
        const DATA_END: usize = 508;
        let pages = self.bytes.chunks(PAGE);
        let count = pages.len() as u32;
        let mut file = Vec::new();
        for (index, page) in (0..count).zip(pages) {
            let address = self.address as u32 + index * PAGE as u32;
            let header = [
                0x0a32_4655,
                0x9e5d_5157,
                HAS_FAMILY,
                address,
                PAGE as u32,
                index,
                count,
                family,
            ];
            let start = file.len();
            file.extend(header.into_iter().flat_map(u32::to_le_bytes));
            file.extend(page);
            file.resize(start + DATA_END, 0);
            file.extend(0x0ab1_6f30_u32.to_le_bytes());
        }
        file
    }
}

/// Each segment's load address and contents.
fn loaded_segments<'a, H: FileHeader>(file: &ElfFile<'a, H>) -> Result<Vec<(u64, &'a [u8])>> {
    let endian = file.endian();
    file.elf_program_headers()
        .iter()
        .filter(|header| header.p_type(endian) == PT_LOAD && header.p_filesz(endian).into() > 0)
        .map(|header| {
            let contents = header
                .data(endian, file.data())
                .ok()
                .context("a segment is cut short")?;
            Ok((header.p_paddr(endian).into(), contents))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uf2_has_one_block_for_each_page() {
        let bytes: Vec<u8> = (0..300).map(|n| (n % 251) as u8).collect();
        let image = Image {
            address: 0x1000_0000,
            bytes,
            static_ram: 0,
            region: 0,
            symbols: Vec::new(),
            globals: BTreeMap::new(),
        };
        let file = image.to_uf2(0xe48b_ff56);
        let word = |at: usize| u32::from_le_bytes(file[at..at + 4].try_into().unwrap());

        assert_eq!(file.len(), 1024);
        assert_eq!(&file[512..516], b"UF2\n");
        let header: Vec<u32> = (516..544).step_by(4).map(word).collect();
        assert_eq!(
            header,
            [0x9e5d_5157, 0x2000, 0x1000_0100, 256, 1, 2, 0xe48b_ff56]
        );
        assert_eq!(file[32..288], image.bytes[..256]);
        assert_eq!(file[544..588], image.bytes[256..]);
        assert_eq!([word(508), word(1020)], [0x0ab1_6f30; 2]);
    }
}
