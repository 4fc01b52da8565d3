//! What is particular to the network core.

pub(crate) use nrf_pac::{
    IPC_NS as IPC, TIMER0_NS as TIMER0, TIMER1_NS as TIMER1, TIMER2_NS as TIMER2,
};

/// This core's rank.
pub const RANK: usize = 1;
