//! What a communicator carries beside its members: topology, name, hints and attributes.

use core::any::{Any, TypeId};
use core::{fmt, ops::Deref};

use ht_core::internal::{Boxed, List, Shared, Store, unsize};
use spin::{Once, mutex::SpinMutex};

use super::{Communicator, Topology};
use crate::group::Context;
use crate::{Error, ErrorClass, Result};

/// A value that a program or library caches on a communicator, which holds one of each type.
///
/// It is dropped when it is replaced or removed, or with the communicator.
pub trait Attribute: Clone + Send + Sync + 'static {
    /// What a duplicate of the communicator gets: by default, nothing.
    fn duplicate(&self) -> Option<Self> {
        None
    }
}

/// A communicator's name, or a key or value of its info. It dereferences to `str`.
#[derive(Clone)]
pub struct Text(Option<Shared<List<u8>>>, &'static str);

impl Text {
    fn new(store: Store, text: &str) -> Result<Self> {
        let bytes = List::collect(store, text.bytes())?;
        Ok(Self(Some(Shared::new(store, bytes)?), ""))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        match &self.0 {
            Some(bytes) => str::from_utf8(bytes).unwrap_or_default(),
            None => self.1,
        }
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

/// An attribute of any type. The program's own code runs only while no lock is held.
trait Cached: Any + Send + Sync {
    fn copy_to(&self, duplicate: &Communicator) -> Result<()>;
}

impl<T: Attribute> Cached for T {
    fn copy_to(&self, duplicate: &Communicator) -> Result<()> {
        (self.duplicate()).map_or(Ok(()), |copy| duplicate.set_attribute(copy))
    }
}

type Entry = (TypeId, Shared<Boxed<dyn Cached>>);

pub(crate) struct Extras {
    topology: Once<Shared<Topology>>,
    name: SpinMutex<Option<Text>>,
    info: SpinMutex<List<(Text, Text)>>,
    attributes: SpinMutex<List<Entry>>,
}

impl Extras {
    pub(crate) fn new(store: Store) -> Self {
        Self {
            topology: Once::new(),
            name: SpinMutex::new(None),
            info: SpinMutex::new(List::new(store)),
            attributes: SpinMutex::new(List::new(store)),
        }
    }
}

/// The longest key and value of the standard ABI, in bytes.
const MAX_KEY: usize = 255;
const MAX_VALUE: usize = 1024;

impl Communicator {
    /// The topology, if there is one.
    pub fn topology(&self) -> Option<&Topology> {
        Some(self.extras()?.topology.get()?)
    }

    /// Gives a new communicator its topology.
    pub(crate) fn with_topology(self, topology: Topology) -> Result<Self> {
        let topology = Shared::new(self.store(), topology)?;
        self.make_extras()?.topology.call_once(|| topology);
        Ok(self)
    }

    /// Gives a new duplicate the topology, and the attributes that ask for it.
    pub(crate) fn copy_extras_to(&self, duplicate: &Self) -> Result<()> {
        let Some(extras) = self.extras() else {
            return Ok(());
        };
        if let Some(topology) = extras.topology.get() {
            (duplicate.make_extras()?.topology).call_once(|| topology.clone());
        }
        let attributes = List::collect(self.store(), extras.attributes.lock().iter().cloned())?;
        (attributes.iter()).try_for_each(|(_, value)| value.copy_to(duplicate))
    }

    /// The name, which is empty for a new communicator.
    pub fn name(&self) -> Text {
        let predefined = match self.context() {
            Context::WORLD => "MPI_COMM_WORLD",
            Context::SELF => "MPI_COMM_SELF",
            _ => "",
        };
        let given = self.extras().and_then(|extras| extras.name.lock().clone());
        given.unwrap_or(Text(None, predefined))
    }

    /// Names it, on this rank.
    pub fn set_name(&self, name: &str) -> Result<()> {
        let name = Text::new(self.store(), name)?;
        *self.make_extras()?.name.lock() = Some(name);
        Ok(())
    }

    /// The keys and values, in the order in which the keys were first set.
    pub fn info(&self) -> impl Iterator<Item = (Text, Text)> {
        (0..).map_while(|index| self.extras()?.info.lock().get(index).cloned())
    }

    /// Sets or replaces a hint, or ignores one that HT does not know.
    pub fn set_info(&self, key: &str, value: &str) -> Result<()> {
        if !(1..=MAX_KEY).contains(&key.len()) {
            let cause = "the key's length";
            return Err(Error::argument(ErrorClass::InfoKey, cause, key.len()));
        }
        if value.len() > MAX_VALUE {
            let cause = "the value's length";
            return Err(Error::argument(ErrorClass::InfoValue, cause, value.len()));
        }
        let Some(value) = super::hints::accepted(key, value) else {
            return Ok(());
        };
        let store = self.store();
        let entry = (Text::new(store, key)?, Text::new(store, value)?);
        let mut info = self.make_extras()?.info.lock();
        match info.iter_mut().find(|(old, _)| **old == *key) {
            Some(old) => *old = entry,
            None => info.push(entry)?,
        }
        Ok(())
    }

    /// A copy of the attribute of that type.
    pub fn attribute<T: Attribute>(&self) -> Option<T> {
        let attributes = self.extras()?.attributes.lock();
        let (_, value) = attributes.iter().find(|entry| is::<T>(entry))?.clone();
        drop(attributes);
        let value: &dyn Any = &**value;
        value.downcast_ref().cloned()
    }

    /// Sets or replaces the attribute of that type.
    pub fn set_attribute<T: Attribute>(&self, value: T) -> Result<()> {
        let store = self.store();
        let value = unsize!(Boxed::new(store, value)?, dyn Cached);
        let mut entry = (TypeId::of::<T>(), Shared::new(store, value)?);
        // Declared last, so that it is unlocked before the old value is dropped.
        let mut attributes = self.make_extras()?.attributes.lock();
        match attributes.iter_mut().find(|old| is::<T>(old)) {
            Some(old) => core::mem::swap(old, &mut entry),
            None => attributes.push(entry.clone())?,
        }
        Ok(())
    }

    /// Returns whether there was one.
    pub fn remove_attribute<T: Attribute>(&self) -> bool {
        let removed = self.extras().and_then(|extras| {
            let mut attributes = extras.attributes.lock();
            let place = attributes.iter().position(is::<T>)?;
            Some(attributes.remove(place))
        });
        removed.is_some()
    }
}

fn is<T: 'static>((kind, _): &Entry) -> bool {
    *kind == TypeId::of::<T>()
}
