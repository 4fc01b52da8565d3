//! OpenCL's events as futures, and the events that stand for transfers.

use std::cell::Cell;
use std::ffi::c_void;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Waker};

use opencl3::command_queue::flush;
use opencl3::context::Context;
use opencl3::error_codes::{CL_INVALID_OPERATION, ClError};
use opencl3::event::{CL_COMPLETE, Event, create_user_event, retain_event, set_user_event_status};
use opencl3::types::{cl_event, cl_int};

use crate::{Error, Result};

thread_local! {
    /// Tells the worker that the task it has just polled will be woken, and needs no polling.
    pub static AWAITS_OPENCL: Cell<bool> = const { Cell::new(false) };
}

/// A handle of its own on `event`.
fn retain(event: &Event) -> Result<Event> {
    // SAFETY: the event is alive, and the new handle releases it once.
    unsafe { retain_event(event.get()) }.map_err(ClError)?;
    Ok(Event::new(event.get()))
}

/// Keeps an event of a wait list. A command need not start until its queue is flushed.
pub fn keep_flushed(event: &Event) -> Result<Event> {
    let queue = event.command_queue()?;
    if !queue.is_null() {
        flush(queue).map_err(ClError)?;
    }
    retain(event)
}

struct Listener {
    waker: Waker,
    has_heard: AtomicBool,
}

extern "C" fn hear(_: cl_event, _: cl_int, listener: *mut c_void) {
    // SAFETY: it is the `Arc` that `listen` gave away, and OpenCL calls back once.
    let listener = unsafe { Arc::from_raw(listener.cast::<Listener>()) };
    // The waker's lock orders this.
    listener.has_heard.store(true, Ordering::Relaxed);
    listener.waker.wake_by_ref();
}

fn listen(event: &Event, waker: &Waker) -> Result<Arc<Listener>> {
    let listener = Arc::new(Listener {
        waker: waker.clone(),
        has_heard: AtomicBool::new(false),
    });
    let given = Arc::into_raw(listener.clone());
    event.set_callback(CL_COMPLETE, hear, given.cast_mut().cast())?;
    Ok(listener)
}

/// Waits for the end of a command that has been flushed.
pub async fn end_of(event: &Event) -> Result<()> {
    let mut listener: Option<Arc<Listener>> = None;
    poll_fn(|context| {
        loop {
            let has_heard = (listener.as_ref())
                .is_some_and(|listener| listener.has_heard.load(Ordering::Relaxed));
            match event.command_execution_status()?.0 {
                code @ ..CL_COMPLETE => return Poll::Ready(Err(Error::OpenCl(code))),
                // Only a wait makes sure that the command's writes can be seen.
                code if code == CL_COMPLETE || has_heard => return Poll::Ready(Ok(event.wait()?)),
                _ if listener.is_none() => listener = Some(listen(event, context.waker())?),
                _ => {
                    AWAITS_OPENCL.set(true);
                    return Poll::Pending;
                }
            }
        }
    })
    .await
}

/// Sets a transfer's event when it is dropped: to an error, unless the transfer is complete.
pub struct Promise {
    event: Event,
    status: cl_int,
}

impl Promise {
    /// The promise, and its event.
    pub fn new(context: &Context) -> Result<(Self, Event)> {
        let event = Event::new(create_user_event(context.get()).map_err(ClError)?);
        let promise = Self {
            event: retain(&event)?,
            status: CL_INVALID_OPERATION,
        };
        Ok((promise, event))
    }

    pub fn keep(mut self) {
        self.status = CL_COMPLETE;
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        // It fails only if the program has set the event itself, or the context is lost.
        _ = set_user_event_status(self.event.get(), self.status);
    }
}
