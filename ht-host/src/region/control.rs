//! What a Linux rank keeps in its platform area, for its peers and its launcher.

use std::sync::atomic::AtomicU32;

use ht_core::Region;

use super::{Memory, doorbell::Doorbell};

const DOORBELL: usize = 0;
const SLEEPERS: usize = 4;
const UNWINDING: usize = 8;
const SERVICE_DOORBELL: usize = 12;
const CHECKING: usize = 16;
const IDLE: usize = 20;
const EXIT_STATUS: usize = 24;
const HAS_OUTSIDE_GUESTS: usize = 28;

const IS_EXITING: usize = 32;
const MAY_EXIT: usize = 36;
const STAGE: usize = 64;
const ABORT_CODE: usize = 68;
/// 0 until the rest of the identity has been written.
const PID: usize = 72;
const ACCESS: usize = 76;
const PROBE_ADDRESS: usize = 80;
const NONCE: usize = 88;
const REGION_ADDRESS: usize = 96;
const IDLE_RANKS: usize = 104;

#[derive(Clone, Copy)]
pub(crate) struct ControlBlock<'a> {
    region: Region<'a>,
    start: usize,
}

/// How far a rank has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Running,
    Finalized,
    Aborted(i32),
    Panicked,
    /// It ends with this status, since a job that it is connected to has failed.
    CutOff(u8),
}

/// How peers find a rank's process.
#[derive(Clone, Copy)]
pub(crate) struct Identity {
    /// In the rank's own namespace.
    pub pid: u32,
    /// 0 for no access, 1 for reading, 2 for writing too.
    pub access: u32,
    /// Where the process keeps `nonce`, followed by a word that peers may overwrite.
    pub probe_address: u64,
    pub nonce: u64,
    pub region_address: u64,
}

/// The words for the whole job, which are in the control block of rank 0.
impl Memory {
    /// Whether the job is checked.
    pub(crate) fn checking(&self) -> &AtomicU32 {
        ControlBlock::of(self, 0).word(CHECKING)
    }

    /// What the launcher has made of the job, once its ranks have ended.
    pub(crate) fn exit_status(&self) -> &AtomicU32 {
        ControlBlock::of(self, 0).word(EXIT_STATUS)
    }

    /// In a job on several machines: 1 once all its ranks are exiting.
    pub(crate) fn may_exit(&self) -> &AtomicU32 {
        ControlBlock::of(self, 0).word(MAY_EXIT)
    }

    /// How many ranks are [idle](ControlBlock::idle).
    #[inline]
    pub(crate) fn idle_ranks(&self) -> &AtomicU32 {
        ControlBlock::of(self, 0).word(IDLE_RANKS)
    }
}

impl<'a> ControlBlock<'a> {
    #[inline]
    pub fn of(memory: &'a Memory, rank: usize) -> Self {
        Self {
            region: memory.region(),
            start: memory.layout().platform_area(rank).start,
        }
    }

    #[inline]
    pub fn doorbell(self) -> Doorbell<'a> {
        Doorbell(self.word(DOORBELL))
    }

    /// The doorbell of the thread that serves the rank's windows.
    pub fn service_doorbell(self) -> Doorbell<'a> {
        Doorbell(self.word(SERVICE_DOORBELL))
    }

    /// How many of the rank's threads sleep until the doorbell rings, with no deadline.
    pub fn sleepers(self) -> &'a AtomicU32 {
        self.word(SLEEPERS)
    }

    /// How many of the rank's threads sleep in the middle of a panic.
    pub fn unwinding(self) -> &'a AtomicU32 {
        self.word(UNWINDING)
    }

    /// In an oversubscribed job, 1 while the rank needs no CPU.
    pub fn idle(self) -> &'a AtomicU32 {
        self.word(IDLE)
    }

    /// 1 while the rank is connected to a job that another launcher, or none, has started.
    pub fn has_outside_guests(self) -> &'a AtomicU32 {
        self.word(HAS_OUTSIDE_GUESTS)
    }

    /// In a job on several machines: 1 once the rank waits for the others to exit.
    pub fn is_exiting(self) -> &'a AtomicU32 {
        self.word(IS_EXITING)
    }

    pub fn stage(self) -> Stage {
        match self.load(STAGE) {
            1 => Stage::Finalized,
            2 => Stage::Aborted(self.load(ABORT_CODE) as i32),
            3 => Stage::Panicked,
            4 => Stage::CutOff(self.load(ABORT_CODE) as u8),
            _ => Stage::Running,
        }
    }

    pub fn set_stage(self, stage: Stage) {
        let word = match stage {
            Stage::Running => 0,
            Stage::Finalized => 1,
            Stage::Aborted(code) => {
                self.store(ABORT_CODE, code as u32);
                2
            }
            Stage::Panicked => 3,
            Stage::CutOff(status) => {
                self.store(ABORT_CODE, status.into());
                4
            }
        };
        self.store(STAGE, word);
    }

    /// `None` until the rank has joined.
    pub fn identity(self) -> Option<Identity> {
        let pid = self.load(PID);
        (pid != 0).then(|| Identity {
            pid,
            access: self.load(ACCESS),
            probe_address: self.load_wide(PROBE_ADDRESS),
            nonce: self.load_wide(NONCE),
            region_address: self.load_wide(REGION_ADDRESS),
        })
    }

    /// Takes the rank for this process. False if another has it.
    pub fn occupy(self, identity: Identity) -> bool {
        // Never 0, so that the word tells whether the control block is taken.
        let (offset, nonce) = (self.start + NONCE, identity.nonce as u32 | 1);
        if self.region.compare_and_swap(offset, 0, nonce).is_err() {
            return false;
        }
        self.store(NONCE + 4, (identity.nonce >> 32) as u32);
        self.store(ACCESS, identity.access);
        self.store_wide(PROBE_ADDRESS, identity.probe_address);
        self.store_wide(REGION_ADDRESS, identity.region_address);
        self.store(PID, identity.pid);
        true
    }

    #[inline]
    fn word(self, field: usize) -> &'a AtomicU32 {
        self.region.word(self.start + field)
    }

    fn load(self, field: usize) -> u32 {
        self.region.load(self.start + field)
    }

    fn store(self, field: usize, value: u32) {
        self.region.store(self.start + field, value);
    }

    fn load_wide(self, field: usize) -> u64 {
        u64::from(self.load(field)) | u64::from(self.load(field + 4)) << 32
    }

    fn store_wide(self, field: usize, value: u64) {
        self.store(field, value as u32);
        self.store(field + 4, (value >> 32) as u32);
    }
}
