//! A future for the empty twins of modules.

use core::pin::Pin;
use core::task::{Context, Poll};

/// It cannot be made, so code that awaits it is not linked.
pub(crate) enum Never {}

impl Future for Never {
    type Output = crate::Result<()>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        match *self {}
    }
}
