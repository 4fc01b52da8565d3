//! Names, info and attributes. None of it is collective, and clones share it.

use super::InterComm;
use crate::comm::{Attribute, Text};
use crate::{Comm, Result};

macro_rules! notes {
    ($($communicator:ident),*) => {$(
        impl $communicator<'_> {
            /// The name, which is empty for a new communicator.
            pub fn name(&self) -> Text {
                self.raw().name()
            }

            /// Names the communicator, on this rank.
            pub fn set_name(&self, name: &str) -> Result<()> {
                self.engine().name_context(self.raw().context(), name);
                self.raw().set_name(name)
            }

            /// The hints, as keys and values, in the order in which the keys were first set.
            pub fn info(&self) -> impl Iterator<Item = (Text, Text)> {
                self.raw().info()
            }

            /// Sets a hint, with a key of 1 to 255 bytes and a value of up to 1024. HT keeps
            /// the standard's `mpi_assert_` hints, and ignores all others.
            pub fn set_info(&self, key: &str, value: &str) -> Result<()> {
                self.raw().set_info(key, value)
            }

            /// A clone of the attribute of type `T`.
            pub fn attribute<T: Attribute>(&self) -> Option<T> {
                self.raw().attribute()
            }

            /// Sets or replaces the attribute of type `T`.
            pub fn set_attribute<T: Attribute>(&self, value: T) -> Result<()> {
                self.raw().set_attribute(value)
            }

            /// Drops the attribute of type `T`, and says whether there was one.
            pub fn remove_attribute<T: Attribute>(&self) -> bool {
                self.raw().remove_attribute::<T>()
            }
        }
    )*};
}

notes!(Comm, InterComm);
