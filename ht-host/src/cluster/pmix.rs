//! PMIx, which `prterun` and Slurm's `--mpi=pmix` offer. Its wire protocol is private, so HT loads
//! the machine's `libpmix`. The structures are those of the PMIx standard.

use std::env;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};

use rustix::process::{Pid, getpid};

use super::manager::{Position, ProcessManager};
use crate::error::{Error, Result};
use crate::os::procfs;

pub(super) const JOB_VARIABLE: &str = "PMIX_NAMESPACE";
const FILE: &str = "libpmix.so.2";

const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;
const GLOBAL_SCOPE: u8 = 3;
const ALL_RANKS: u32 = u32::MAX - 1;

#[repr(C)]
#[derive(Clone, Copy)]
struct Process {
    job: [c_char; 256],
    rank: u32,
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    string: *mut c_char,
    /// The size and the alignment of the members that are left out.
    rest: [u64; 3],
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

type Get = unsafe extern "C" fn(
    *const Process,
    *const c_char,
    *const Info,
    usize,
    *mut *mut Value,
) -> c_int;

pub(super) struct Library {
    init: unsafe extern "C" fn(*mut Process, *const Info, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *mut Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Process, usize, *const Info, usize) -> c_int,
    get: Get,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// The nearest ancestor that is no part of the job.
pub(super) fn launcher() -> Option<Pid> {
    let entry = format!("{JOB_VARIABLE}={}", env::var(JOB_VARIABLE).ok()?);
    let is_in_job = |pid| {
        let variables = procfs::read(pid, "environ").unwrap_or_default();
        variables.split('\0').any(|variable| variable == entry)
    };
    procfs::ancestors(getpid()).find(|&pid| !is_in_job(pid))
}

impl Library {
    pub fn load() -> Result<Self> {
        Self::open().map_err(|error| {
            Error::JobFailed(format!(
                "the launcher offers PMIx, whose library cannot be loaded ({error}); install it \
                 (`apt-get install libpmix2`, `dnf install pmix`), name its directory in \
                 LD_LIBRARY_PATH, or use `srun --mpi=pmi2`"
            ))
        })
    }

    fn open() -> std::result::Result<Self, libloading::Error> {
        // SAFETY: the library is made to be loaded by any thread. It is never unloaded, and each
        // field has the type that the standard gives its function.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(FILE)?));
            Ok(Self {
                init: *library.get(b"PMIx_Init")?,
                put: *library.get(b"PMIx_Put")?,
                commit: *library.get(b"PMIx_Commit")?,
                fence: *library.get(b"PMIx_Fence")?,
                get: *library.get(b"PMIx_Get")?,
                finalize: *library.get(b"PMIx_Finalize")?,
                error_string: *library.get(b"PMIx_Error_string")?,
            })
        }
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it gives a static string for any number.
        let text = unsafe { CStr::from_ptr((self.error_string)(status)) }.to_string_lossy();
        Err(failure(format!("{call} gives {text}")))
    }
}

fn failure(reason: String) -> Error {
    Error::JobFailed(format!("cannot join the launcher's job by PMIx: {reason}"))
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

enum Found {
    Number(u32),
    Text(String),
    Other,
}

pub(super) struct Pmix {
    library: Library,
    own: Process,
    position: Position,
}

impl Pmix {
    pub fn connect(library: Library) -> Result<Self> {
        let mut own = Process {
            job: [0; 256],
            rank: 0,
        };
        // SAFETY: it fills `own`, and is given no infos.
        library.check("PMIx_Init", unsafe { (library.init)(&mut own, null(), 0) })?;
        let Found::Number(size) = find(&library, (own, ALL_RANKS), "pmix.job.size")? else {
            return Err(failure("the job's size is no number".into()));
        };
        let program = match find(&library, (own, own.rank), "pmix.appnum") {
            Ok(Found::Number(program)) => program,
            _ => 0,
        };
        let [rank, size, program] = [own.rank, size, program].map(|number| number as usize);
        let position = Position {
            rank,
            size,
            program,
        };
        Ok(Self {
            library,
            own,
            position,
        })
    }
}

/// What a `rank` of the job of `own` has for `key`.
fn find(library: &Library, (own, rank): (Process, u32), key: &str) -> Result<Found> {
    let (process, name, mut value) = (Process { rank, ..own }, c_string(key), null_mut());
    // SAFETY: it reads the process and the name, and stores a pointer.
    let status = unsafe { (library.get)(&process, name.as_ptr(), null(), 0, &mut value) };
    library.check(&format!("PMIx_Get of {key}"), status)?;
    // SAFETY: the value is null or valid, and `kind` says which member it has. It and its string
    // come from `malloc`, and are the caller's.
    unsafe {
        let found = match value.as_ref() {
            Some(Value { kind: UINT32, data }) => Found::Number(data.number),
            Some(Value { kind: STRING, data }) if !data.string.is_null() => {
                let text = CStr::from_ptr(data.string).to_string_lossy().into_owned();
                libc::free(data.string.cast());
                Found::Text(text)
            }
            _ => Found::Other,
        };
        libc::free(value.cast());
        Ok(found)
    }
}

impl ProcessManager for Pmix {
    fn position(&self) -> Position {
        self.position
    }

    fn put(&mut self, key: &str, value: &str) -> Result<()> {
        let (library, key, text) = (&self.library, c_string(key), c_string(value));
        let mut data = Data { rest: [0; 3] };
        data.string = text.as_ptr().cast_mut();
        let mut value = Value { kind: STRING, data };
        // SAFETY: it copies the key and the value.
        let status = unsafe { (library.put)(GLOBAL_SCOPE, key.as_ptr(), &mut value) };
        library.check("PMIx_Put", status)?;
        // SAFETY: the client is initialized.
        library.check("PMIx_Commit", unsafe { (library.commit)() })
    }

    fn fence(&mut self) -> Result<()> {
        const COLLECT: &[u8] = b"pmix.collect";
        let (mut key, mut data) = ([0; 512], Data { rest: [0; 3] });
        key[..COLLECT.len()].copy_from_slice(COLLECT);
        data.flag = true;
        let info = Info {
            key,
            flags: 0,
            value: Value { kind: BOOL, data },
        };
        // SAFETY: no processes stands for all of the job, and it reads the one info.
        let status = unsafe { (self.library.fence)(null(), 0, &info, 1) };
        self.library.check("PMIx_Fence", status)
    }

    fn get(&mut self, rank: usize, key: &str) -> Result<String> {
        match find(&self.library, (self.own, rank as u32), key)? {
            Found::Text(text) => Ok(text),
            _ => Err(failure(format!("{key} of rank {rank} is no text"))),
        }
    }

    fn finalize(self) -> Result<()> {
        // SAFETY: the client is initialized, and is given no infos.
        let status = unsafe { (self.library.finalize)(null(), 0) };
        self.library.check("PMIx_Finalize", status)
    }
}
