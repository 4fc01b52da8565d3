//! Turns safe arguments into collectives.
//!
//! # Safety
//! Each function asks that its arguments stay borrowed for as long as the caller's form needs.

use super::arguments::check_result;
use super::{Caller, OrInPlace, ReceiveBlocks, SendBlocks};
use crate::buffer::RawBuffer;
use crate::collective::inter::NOT_IN_PLACE;
use crate::collective::{
    AllGather, AllReduce, AllToAll, Barrier, Blocks, Broadcast, Collective, Gather, Inter,
    Neighbors, Reduce, ReduceScatter, Role, Scan, Scatter,
};
use crate::{Operation, ReceiveBuffer, Result, SendBuffer};

/// Launches it within the group or between the groups, whichever the caller has.
#[inline(always)]
unsafe fn launch<K: Caller, C: Collective>(caller: &K, collective: C) -> Result<K::Output>
where
    Inter<C>: Collective,
{
    // SAFETY: the module's condition.
    unsafe {
        match K::IS_INTER {
            true => caller.launch(Inter(collective)),
            false => caller.launch(collective),
        }
    }
}

unsafe fn outgoing(caller: &impl Caller, all: &(impl SendBlocks + ?Sized)) -> Result<Blocks> {
    let (engine, comm) = caller.parts();
    // SAFETY: the module's condition.
    unsafe { all.to_blocks(engine.store(), comm.peers().len()) }
}

unsafe fn incoming(
    caller: &impl Caller,
    all: &mut (impl ReceiveBlocks + ?Sized),
) -> Result<Blocks> {
    let (engine, comm) = caller.parts();
    // SAFETY: the module's condition.
    unsafe { all.to_blocks_mut(engine.store(), comm.peers().len()) }
}

/// A reduction's operand, and the buffer for its result.
#[inline(always)]
unsafe fn operand_and_result<K: Caller, R: ReceiveBuffer + ?Sized>(
    send: &(impl OrInPlace<R::Item> + ?Sized),
    receive: &mut R,
) -> Result<(RawBuffer, RawBuffer)> {
    // SAFETY: the module's condition.
    let (send, receive) = unsafe { (send.unless_in_place()?, receive.to_receive()?) };
    match send {
        Some(send) => check_result(&receive, send.len()).map(|()| (send, receive)),
        None if K::IS_INTER => Err(NOT_IN_PLACE),
        None => Ok((receive.clone(), receive)),
    }
}

#[inline(always)]
pub(super) fn barrier<K: Caller>(caller: &K) -> Result<K::Output> {
    // SAFETY: it has no buffers.
    unsafe { launch(caller, Barrier) }
}

#[inline(always)]
pub(super) unsafe fn broadcast<K: Caller>(
    caller: &K,
    root: K::Root,
    buffer: &mut (impl ReceiveBuffer + ?Sized),
) -> Result<K::Output> {
    // SAFETY: the module's condition.
    unsafe {
        let (buffer, root) = match caller.role(root)? {
            Role::Root(root) | Role::Member(root) => (buffer.to_receive()?, root),
            Role::Idle => return caller.launch(Inter(())),
        };
        launch(caller, Broadcast { buffer, root })
    }
}

pub(super) unsafe fn gather<K: Caller>(
    caller: &K,
    root: K::Root,
    send: &(impl SendBuffer + ?Sized),
    receive: &mut (impl ReceiveBlocks + ?Sized),
) -> Result<K::Output> {
    // SAFETY: the module's condition.
    unsafe {
        let (root, receive) = match caller.role(root)? {
            Role::Root(root) => (root, Some(incoming(caller, receive)?)),
            Role::Member(root) => (root, None),
            Role::Idle => return caller.launch(Inter(())),
        };
        let send = Some(send.to_send()?);
        launch(
            caller,
            Gather {
                send,
                receive,
                root,
            },
        )
    }
}

pub(super) unsafe fn scatter<K: Caller>(
    caller: &K,
    root: K::Root,
    send: &(impl SendBlocks + ?Sized),
    receive: &mut (impl ReceiveBuffer + ?Sized),
) -> Result<K::Output> {
    // SAFETY: the module's condition.
    unsafe {
        let (root, send) = match caller.role(root)? {
            Role::Root(root) => (root, Some(outgoing(caller, send)?)),
            Role::Member(root) => (root, None),
            Role::Idle => return caller.launch(Inter(())),
        };
        let receive = Some(receive.to_receive()?);
        launch(
            caller,
            Scatter {
                send,
                receive,
                root,
            },
        )
    }
}

pub(super) unsafe fn all_gather<K: Caller>(
    caller: &K,
    send: Option<&(impl SendBuffer + ?Sized)>,
    receive: &mut (impl ReceiveBlocks + ?Sized),
) -> Result<K::Output> {
    // SAFETY: the module's condition.
    unsafe {
        let send = send.map(|send| send.to_send()).transpose()?;
        let receive = incoming(caller, receive)?;
        launch(caller, AllGather { send, receive })
    }
}

pub(super) unsafe fn all_to_all<K: Caller>(
    caller: &K,
    send: Option<&(impl SendBlocks + ?Sized)>,
    receive: &mut (impl ReceiveBlocks + ?Sized),
) -> Result<K::Output> {
    // SAFETY: the module's condition.
    unsafe {
        let send = send.map(|send| outgoing(caller, send)).transpose()?;
        let receive = incoming(caller, receive)?;
        launch(caller, AllToAll { send, receive })
    }
}

pub(super) unsafe fn reduce<K: Caller, R: ReceiveBuffer + ?Sized>(
    caller: &K,
    root: K::Root,
    send: &(impl OrInPlace<R::Item> + ?Sized),
    receive: &mut R,
    op: &impl Operation<R::Item>,
) -> Result<K::Output> {
    // SAFETY: the module's condition.
    unsafe {
        let role = caller.role(root)?;
        let (Role::Root(root) | Role::Member(root)) = role else {
            return caller.launch(Inter(()));
        };
        let is_root = matches!(role, Role::Root(_));
        let receive = receive.to_receive()?;
        let send = send
            .unless_in_place()?
            .filter(|_| !(is_root && K::IS_INTER));
        let send = send.unwrap_or_else(|| receive.clone());
        let receive = is_root.then(|| check_result(&receive, send.len()).map(|()| receive));
        let (receive, reduction) = (receive.transpose()?, op.reduction().unbound());
        launch(
            caller,
            Reduce {
                send,
                receive,
                reduction,
                root,
            },
        )
    }
}

#[inline(always)]
pub(super) unsafe fn all_reduce<K: Caller, R: ReceiveBuffer + ?Sized>(
    caller: &K,
    send: &(impl OrInPlace<R::Item> + ?Sized),
    receive: &mut R,
    op: &impl Operation<R::Item>,
) -> Result<K::Output> {
    // SAFETY: the module's condition.
    unsafe {
        let (send, receive) = operand_and_result::<K, R>(send, receive)?;
        let reduction = op.reduction().unbound();
        launch(
            caller,
            AllReduce {
                send,
                receive,
                reduction,
            },
        )
    }
}

pub(super) unsafe fn reduce_scatter<K: Caller, S: SendBlocks + ?Sized>(
    caller: &K,
    send: &S,
    receive: &mut (impl ReceiveBuffer + ?Sized),
    op: &impl Operation<S::Item>,
) -> Result<K::Output> {
    let (engine, comm) = caller.parts();
    let (send, starts) = send.end_to_end(engine.store(), comm.size())?;
    // SAFETY: the module's condition.
    unsafe {
        let (send, receive, reduction) = (
            send.to_send()?,
            receive.to_receive()?,
            op.reduction().unbound(),
        );
        let collective = ReduceScatter {
            send,
            receive,
            reduction,
            starts,
        };
        check_result(&collective.receive, collective.part_of(comm.rank()).len())?;
        launch(caller, collective)
    }
}

pub(super) unsafe fn scan<K: Caller, R: ReceiveBuffer + ?Sized>(
    caller: &K,
    send: &(impl OrInPlace<R::Item> + ?Sized),
    receive: &mut R,
    op: &impl Operation<R::Item>,
    inclusive: bool,
) -> Result<K::Output> {
    // SAFETY: the module's condition.
    unsafe {
        let (send, receive) = operand_and_result::<K, R>(send, receive)?;
        let reduction = op.reduction().unbound();
        caller.launch(Scan {
            send,
            receive,
            reduction,
            inclusive,
        })
    }
}

/// `send` is given the number of destinations.
pub(super) unsafe fn neighbors<K: Caller>(
    caller: &K,
    send: impl FnOnce(usize) -> Result<Blocks>,
    receive: &mut (impl ReceiveBlocks + ?Sized),
) -> Result<K::Output> {
    let (engine, comm) = caller.parts();
    let (destinations, sources) = Neighbors::degrees(comm)?;
    // SAFETY: the module's condition.
    unsafe {
        let (send, receive) = (
            send(destinations)?,
            receive.to_blocks_mut(engine.store(), sources)?,
        );
        caller.launch(Neighbors { send, receive })
    }
}
