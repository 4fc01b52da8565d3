//! The collective methods, for every kind of communicator and form.
//!
//! A blocking form gives no lifetime, and its arguments are borrowed for the call. A nonblocking
//! form gives that of its scope, which does not end before the collective has.

/// A reference to the operation that lasts as long as the form needs.
macro_rules! operation {
    ($op:ident) => {
        &$op
    };
    ($op:ident, $borrow:lifetime) => {
        $op
    };
}

/// The collectives that are defined within a group and between two.
macro_rules! any_groups {
    ($Root:ty, $Output:ty $(, $borrow:lifetime)?) => {
        /// Ends once every rank has called it.
        #[inline]
        pub fn barrier(&self) -> Result<$Output> {
            self.named("MPI_Barrier", || build::barrier(self))
        }

        /// Copies the root's `buffer` into every other rank's.
        #[inline]
        pub fn broadcast(
            &self,
            root: $Root,
            buffer: &$($borrow)? mut (impl ReceiveBuffer + ?Sized),
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Bcast", || unsafe {
                build::broadcast(self, root, buffer)
            })
        }

        /// Collects what each rank sends in the root's `receive`, in rank order. Other ranks'
        /// `receive` is not used, and may be empty.
        pub fn gather(
            &self,
            root: $Root,
            send: &$($borrow)? (impl SendBuffer + ?Sized),
            receive: &$($borrow)? mut (impl ReceiveBlocks + ?Sized),
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Gather", || unsafe {
                build::gather(self, root, send, receive)
            })
        }

        /// Gives each rank its block of the root's `send`. Other ranks' `send` is not used, and
        /// may be empty.
        pub fn scatter(
            &self,
            root: $Root,
            send: &$($borrow)? (impl SendBlocks + ?Sized),
            receive: &$($borrow)? mut (impl ReceiveBuffer + ?Sized),
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Scatter", || unsafe {
                build::scatter(self, root, send, receive)
            })
        }

        /// Collects what each rank sends in every rank's `receive`, in rank order.
        pub fn all_gather(
            &self,
            send: &$($borrow)? (impl SendBuffer + ?Sized),
            receive: &$($borrow)? mut (impl ReceiveBlocks + ?Sized),
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Allgather", || unsafe {
                build::all_gather(self, Some(send), receive)
            })
        }

        /// Sends block `i` to rank `i`, and receives block `i` from it.
        pub fn all_to_all(
            &self,
            send: &$($borrow)? (impl SendBlocks + ?Sized),
            receive: &$($borrow)? mut (impl ReceiveBlocks + ?Sized),
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Alltoall", || unsafe {
                build::all_to_all(self, Some(send), receive)
            })
        }

        /// Combines what the ranks send, element by element, into the root's `receive`. Other
        /// ranks' `receive` is left as it is.
        pub fn reduce<R: ReceiveBuffer + ?Sized>(
            &self,
            root: $Root,
            send: &$($borrow)? (impl OrInPlace<R::Item> + ?Sized),
            receive: &$($borrow)? mut R,
            op: $(&$borrow)? impl Operation<R::Item>,
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Reduce", || unsafe {
                build::reduce(self, root, send, receive, operation!(op $(, $borrow)?))
            })
        }

        /// Combines what the ranks send, element by element, into every rank's `receive`.
        #[inline]
        pub fn all_reduce<R: ReceiveBuffer + ?Sized>(
            &self,
            send: &$($borrow)? (impl OrInPlace<R::Item> + ?Sized),
            receive: &$($borrow)? mut R,
            op: $(&$borrow)? impl Operation<R::Item>,
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Allreduce", || unsafe {
                build::all_reduce(self, send, receive, operation!(op $(, $borrow)?))
            })
        }

        /// Combines what the ranks send, element by element, and gives each its block of the result.
        pub fn reduce_scatter<S: SendBlocks + ?Sized>(
            &self,
            send: &$($borrow)? S,
            receive: &$($borrow)? mut (impl ReceiveBuffer + ?Sized),
            op: $(&$borrow)? impl Operation<S::Item>,
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Reduce_scatter", || unsafe {
                build::reduce_scatter(self, send, receive, operation!(op $(, $borrow)?))
            })
        }
    };
}

/// The collectives that are defined only within a group.
macro_rules! one_group {
    ($Output:ty $(, $borrow:lifetime)?) => {
        /// An [`all_gather`](Self::all_gather) in which each rank's own block is already in place.
        pub fn all_gather_in_place(
            &self,
            blocks: &$($borrow)? mut (impl ReceiveBlocks + ?Sized),
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Allgather", || unsafe {
                build::all_gather(self, None::<&u8>, blocks)
            })
        }

        /// An [`all_to_all`](Self::all_to_all) that replaces each block sent with the one received.
        pub fn all_to_all_in_place(
            &self,
            blocks: &$($borrow)? mut (impl ReceiveBlocks + ?Sized),
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Alltoall", || unsafe {
                build::all_to_all(self, None::<&[u8]>, blocks)
            })
        }

        /// Combines what this rank and all lower ones send, element by element.
        pub fn scan<R: ReceiveBuffer + ?Sized>(
            &self,
            send: &$($borrow)? (impl OrInPlace<R::Item> + ?Sized),
            receive: &$($borrow)? mut R,
            op: $(&$borrow)? impl Operation<R::Item>,
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Scan", || unsafe {
                build::scan(self, send, receive, operation!(op $(, $borrow)?), true)
            })
        }

        /// Combines what all lower ranks send. Rank 0's `receive` is left as it is.
        pub fn exclusive_scan<R: ReceiveBuffer + ?Sized>(
            &self,
            send: &$($borrow)? (impl OrInPlace<R::Item> + ?Sized),
            receive: &$($borrow)? mut R,
            op: $(&$borrow)? impl Operation<R::Item>,
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Exscan", || unsafe {
                build::scan(self, send, receive, operation!(op $(, $borrow)?), false)
            })
        }

        /// Sends to every destination in the topology, and receives a block from each source.
        pub fn neighbor_all_gather(
            &self,
            send: &$($borrow)? (impl SendBuffer + ?Sized),
            receive: &$($borrow)? mut (impl ReceiveBlocks + ?Sized),
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Neighbor_allgather", || unsafe {
                build::neighbors(self, |_| send.to_send().map(Blocks::same), receive)
            })
        }

        /// Sends a block to each destination in the topology, and receives one from each source.
        pub fn neighbor_all_to_all(
            &self,
            send: &$($borrow)? (impl SendBlocks + ?Sized),
            receive: &$($borrow)? mut (impl ReceiveBlocks + ?Sized),
        ) -> Result<$Output> {
            // SAFETY: see the module's comment.
            self.named("MPI_Neighbor_alltoall", || unsafe {
                let store = self.parts().0.store();
                build::neighbors(self, |count| send.to_blocks(store, count), receive)
            })
        }
    };
}

pub(super) use {any_groups, one_group, operation};
