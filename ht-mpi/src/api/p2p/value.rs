//! Serde values as messages, in postcard's encoding, which is the same on every machine.

use ht_core::internal::List;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Destination, Source, Status, Tag};
use crate::{Comm, Error, ErrorClass, Result};

impl Comm<'_> {
    /// Sends any value that serde can serialize.
    ///
    /// ```
    /// # ht_mpi::run_threads(2, |mpi| {
    /// let world = mpi.world();
    /// if world.rank() == 0 {
    ///     world.send_value(1, 0, &(Some(3u8), [1.5f32, 2.5]))?;
    /// } else {
    ///     let (value, _) = world.receive_value::<(Option<u8>, [f32; 2])>(0, 0)?;
    ///     assert_eq!(value, (Some(3), [1.5, 2.5]));
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn send_value(
        &self,
        to: impl Into<Destination>,
        tag: u32,
        value: &(impl Serialize + ?Sized),
    ) -> Result<()> {
        let refused = |_| {
            Error::new(ErrorClass::Type, "postcard cannot encode the value").in_call("send_value")
        };
        let size = postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default())
            .map_err(refused)?;
        let mut bytes = List::filled(self.engine().store(), size, 0u8)?;
        let encoded = postcard::to_slice(value, &mut bytes).map_err(refused)?;
        self.send(to, tag, encoded)
    }

    /// Receives a value from [`send_value`](Self::send_value). A message that is no `T` is an
    /// error of class `Type`.
    pub fn receive_value<T: DeserializeOwned>(
        &self,
        from: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<(T, Status)> {
        let message = self.matched_probe(from, tag)?;
        let mut bytes = List::filled(self.engine().store(), message.status().bytes(), 0u8)?;
        let status = message.receive(&mut *bytes)?;
        if let Ok((value, [])) = postcard::take_from_bytes(&bytes) {
            return Ok((value, status));
        }
        let cause = "the message does not decode as the type asked for";
        let error = Error::new(ErrorClass::Type, cause).in_call("receive_value");
        Err(status.source().map_or(error, |rank| error.with_peer(rank)))
    }
}
