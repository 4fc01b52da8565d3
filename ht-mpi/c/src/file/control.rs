//! Opening files, and their sizes, views and pointers (MPI 5.0, sections 14.2, 14.3 and 14.6).

use ht_mpi::internal::ops::Whence;

use super::{File, datarep, unsigned};
use crate::datatype::hand_out;
use crate::objects::errhandlers;
use crate::prelude::*;
use crate::runtime;

pub fn MPI_File_open(
    comm: MPI_Comm,
    filename: &[u8],
    amode: i32,
    _info: Option<&Info>,
    fh: Out<MPI_File>,
) -> Result<()> {
    fh.set(MPI_FILE_NULL);
    let (session, comm) = (session_of(comm.0), comm.object("comm")?);
    fh.set(MPI_File::create(File::open(
        runtime::engine(),
        comm,
        filename,
        amode,
    )?)?);
    join_session(fh.get().0, session)
}

/// The handle stays valid until the file is closed, so that its own handler hears of a failure.
pub fn MPI_File_close(fh: Out<MPI_File>) -> Result<(), Failure> {
    let owner = fh.get().0;
    let closed = fh.get().object("fh")?.close();
    let code = closed.map_err(|error| errhandlers::raise(&error.in_call("MPI_File_close"), owner));
    free(fh, "fh")?;
    Ok(code.map_err(Code)?)
}

pub fn MPI_File_delete(filename: &[u8], _info: Option<&Info>) -> Result<()> {
    File::delete(filename)
}

pub fn MPI_File_set_size(fh: &File, size: i64) -> Result<()> {
    fh.set_size(unsigned(size, "size"))
}

pub fn MPI_File_preallocate(fh: &File, size: i64) -> Result<()> {
    fh.preallocate(unsigned(size, "size"))
}

fn report(value: Result<u64>, place: Out<i64>) -> Result<()> {
    value.map(|value| place.set(value as i64))
}

pub fn MPI_File_get_size(fh: &File, size: Out<i64>) -> Result<()> {
    report(fh.size(), size)
}

pub fn MPI_File_get_group(fh: MPI_File, group: Out<MPI_Group>) -> Result<()> {
    let members = fh.object("fh")?.group().clone();
    crate::group::hand_out(session_of(fh.0), group, members)
}

pub fn MPI_File_get_amode(fh: &File, amode: Out<i32>) {
    amode.set(fh.amode());
}

/// No hint changes what HT does with a file.
pub fn MPI_File_set_info(_fh: &File, _info: Option<&Info>) {}

pub fn MPI_File_get_info(fh: MPI_File, info_used: Out<MPI_Info>) -> Result<()> {
    let name = fh.object("fh")?.name();
    Info::hand_out(info_used, |info| {
        report_memory_kinds(fh.0, info)?;
        match name.len() <= MPI_MAX_INFO_VAL as usize {
            true => info.set("filename", name),
            false => Ok(()),
        }
    })
}

pub fn MPI_File_set_view(
    fh: &File,
    disp: i64,
    etype: MPI_Datatype,
    filetype: MPI_Datatype,
    datarep: &[u8],
    _info: Option<&Info>,
) -> Result<()> {
    let arguments = || {
        let displacement = match disp {
            MPI_DISPLACEMENT_CURRENT => None,
            _ => Some(unsigned(disp, "disp")?),
        };
        let (etype, filetype) = (etype.object("etype")?, filetype.object("filetype")?);
        Ok((displacement, etype, filetype, datarep::find(datarep)?))
    };
    fh.set_view(arguments())
}

pub fn MPI_File_get_view(
    fh: &File,
    disp: Out<i64>,
    etype: Out<MPI_Datatype>,
    filetype: Out<MPI_Datatype>,
    mut datarep: OutString,
) -> Result<()> {
    let view = fh.view();
    disp.set(view.displacement as i64);
    etype.set(hand_out(&view.etype)?);
    filetype.set(hand_out(&view.filetype)?);
    datarep.set(view.representation.name);
    Ok(())
}

pub fn MPI_File_get_type_extent(fh: &File, datatype: &Datatype, extent: OutCount) -> Result<()> {
    fh.extent_of(datatype).map(|bytes| extent.set(bytes))
}

pub fn MPI_File_get_byte_offset(fh: &File, offset: usize, disp: Out<i64>) -> Result<()> {
    report(fh.view().address(offset as u64), disp)
}

fn origin(whence: i32) -> Result<Whence> {
    match whence {
        MPI_SEEK_SET => Ok(Whence::Start),
        MPI_SEEK_CUR => Ok(Whence::Current),
        MPI_SEEK_END => Ok(Whence::End),
        _ => Err(Error::argument(ErrorClass::Arg, "whence", whence)),
    }
}

pub fn MPI_File_seek(fh: &File, offset: i64, whence: i32) -> Result<()> {
    fh.seek(offset, origin(whence)?)
}

pub fn MPI_File_seek_shared(fh: &File, offset: i64, whence: i32) -> Result<()> {
    fh.seek_shared(offset, origin(whence))
}

pub fn MPI_File_get_position(fh: &File, offset: Out<i64>) -> Result<()> {
    report(fh.position(), offset)
}

pub fn MPI_File_get_position_shared(fh: &File, offset: Out<i64>) -> Result<()> {
    report(fh.shared_position(), offset)
}

pub fn MPI_File_set_atomicity(fh: &File, flag: bool) -> Result<()> {
    fh.set_atomic(flag)
}

pub fn MPI_File_get_atomicity(fh: &File, flag: Out<i32>) {
    flag.set(fh.is_atomic().into());
}

pub fn MPI_File_sync(fh: &File) -> Result<()> {
    fh.sync()
}
