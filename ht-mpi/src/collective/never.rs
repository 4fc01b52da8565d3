//! A future for the empty twins of modules.

use core::convert::Infallible;
use core::marker::PhantomData;
use core::pin::Pin;
use core::task::{Context, Poll};

/// It cannot be made, so code that awaits it is not linked.
pub(crate) struct Never<T = ()>(Infallible, PhantomData<T>);

impl<T> Future for Never<T> {
    type Output = crate::Result<T>;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        match self.0 {}
    }
}
