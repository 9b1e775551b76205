//! The address space of an ELF, Mach-O or PE file.

use object::read::elf::{FileHeader, ProgramHeader};
use object::read::macho::{FatArch, MachOFatFile};
use object::{FileKind, LittleEndian, Object, ObjectSection, ObjectSegment, SegmentFlags, elf, macho};

use crate::architecture::Architecture;

/// Real universal binaries have a few slices; each costs a parse.
const MAX_SLICE_COUNT: usize = 16;

/// Real executables have a few dozen segments and sections. The limit bounds each search of them.
const MAX_REGION_COUNT: usize = 256;

/// A range of the file that is loaded into memory.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub address: u64,
    /// The offset of `bytes` in the file.
    pub offset: usize,
    pub bytes: &'a [u8],
    pub is_executable: bool,
    pub is_writable: bool,
}

impl Segment<'_> {
    pub(crate) fn truncate_bytes(self, length: usize) -> Option<Self> {
        Some(Self { bytes: self.bytes.get(..length)?, ..self })
    }
}

pub struct Image<'a> {
    /// `None` for an instruction set that cannot be lifted.
    pub architecture: Option<Architecture>,
    pub segments: Vec<Segment<'a>>,
    /// The name and address of each section. Empty if the section table is damaged.
    pub(crate) sections: Vec<(&'a str, u64)>,
    pub(crate) file: Option<object::File<'a>>,
}

/// Lists the file offset and bytes of each slice of a universal binary. Returns `None` for any other file.
pub fn list_slices(bytes: &[u8]) -> Option<Vec<(usize, &[u8])>> {
    fn parse_slices<Arch: FatArch>(bytes: &[u8]) -> Option<Vec<(usize, &[u8])>> {
        let slices = MachOFatFile::<Arch>::parse(bytes).ok()?.arches().iter().take(MAX_SLICE_COUNT);
        Some(slices.filter_map(|slice| Some((slice.file_range().0 as usize, slice.data(bytes).ok()?))).collect())
    }
    match FileKind::parse(bytes).ok()? {
        FileKind::MachOFat32 => parse_slices::<macho::FatArch32>(bytes),
        FileKind::MachOFat64 => parse_slices::<macho::FatArch64>(bytes),
        _ => None,
    }
}

impl<'a> Image<'a> {
    /// Returns one image for an executable, one for each slice of a universal binary, and none for any other file.
    pub fn parse_all(bytes: &'a [u8]) -> Vec<Self> {
        let parse_slice = |(slice_offset, bytes)| {
            let mut image = Self::parse_object(bytes).or_else(|| Self::parse_program_headers(bytes))?;
            image.segments.iter_mut().for_each(|segment| segment.offset += slice_offset);
            Some(image)
        };
        list_slices(bytes).unwrap_or_else(|| vec![(0, bytes)]).into_iter().filter_map(parse_slice).collect()
    }

    fn parse_object(bytes: &'a [u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let segments = file.segments().take(MAX_REGION_COUNT).filter_map(|segment| {
            Some(Segment {
                address: segment.address(),
                offset: segment.file_range().0 as usize,
                bytes: segment.data().ok().filter(|bytes| !bytes.is_empty())?,
                is_executable: segment.permissions().executable(),
                is_writable: match segment.flags() {
                    // `permissions` returns the maximum protection, which Go's linker sets to writable for code too.
                    SegmentFlags::MachO { initprot, .. } => initprot.contains(macho::VM_PROT_WRITE),
                    _ => segment.permissions().writable(),
                },
            })
        });
        let sections = file
            .sections()
            .take(MAX_REGION_COUNT)
            .filter_map(|section| Some((section.name().ok()?, section.address())));
        let architecture = match file.architecture() {
            object::Architecture::X86_64 => Some(Architecture::X86_64),
            object::Architecture::Aarch64 => Some(Architecture::Aarch64),
            _ => None,
        };
        Some(Self { architecture, segments: segments.collect(), sections: sections.collect(), file: Some(file) })
    }

    /// Tools that patch an ELF file can damage its section table, which the loader never reads.
    fn parse_program_headers(bytes: &'a [u8]) -> Option<Self> {
        let header = elf::FileHeader64::<LittleEndian>::parse(bytes).ok()?;
        let program_headers = header.program_headers(header.endian().ok()?, bytes).ok()?.iter().take(MAX_REGION_COUNT);
        let segments =
            program_headers.filter(|segment| segment.p_type(LittleEndian) == elf::PT_LOAD).filter_map(|segment| {
                Some(Segment {
                    address: segment.p_vaddr(LittleEndian),
                    offset: segment.p_offset(LittleEndian) as usize,
                    bytes: segment.data(LittleEndian, bytes).ok().filter(|bytes| !bytes.is_empty())?,
                    is_executable: segment.p_flags(LittleEndian).contains(elf::PF_X),
                    is_writable: segment.p_flags(LittleEndian).contains(elf::PF_W),
                })
            });
        let architecture = match header.e_machine(LittleEndian) {
            elf::EM_X86_64 => Some(Architecture::X86_64),
            elf::EM_AARCH64 => Some(Architecture::Aarch64),
            _ => None,
        };
        Some(Self { architecture, segments: segments.collect(), sections: Vec::new(), file: None })
    }

    /// Returns the part of a segment that begins at `address`.
    pub fn find_bytes(&self, address: u64) -> Option<Segment<'a>> {
        self.segments.iter().find_map(|segment| {
            let start = usize::try_from(address.checked_sub(segment.address)?).ok()?;
            let bytes = segment.bytes.get(start..).filter(|bytes| !bytes.is_empty())?;
            Some(Segment { address, offset: segment.offset + start, bytes, ..*segment })
        })
    }

    /// Converts an offset in the file to an address.
    pub fn find_address(&self, offset: usize) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let start = offset.checked_sub(segment.offset).filter(|&start| start < segment.bytes.len())?;
            segment.address.checked_add(start as u64)
        })
    }

    /// Reads the 64-bit pointer at `address`. Some ELF linkers store it only in a relocation.
    pub(crate) fn read_pointer(&self, address: u64) -> Option<u64> {
        match u64::from_le_bytes(*self.find_bytes(address)?.bytes.first_chunk()?) {
            0 => {
                let (_, relocation) =
                    self.file.as_ref()?.dynamic_relocations()?.find(|(target, _)| *target == address)?;
                Some(relocation.addend() as u64)
            }
            pointer => Some(pointer),
        }
    }
}
