//! Errors whose text is made at run time.

use std::collections::BTreeSet;
use std::string::{String, ToString};

use super::{Error, ErrorClass};
use crate::os::Mutex;

impl Error {
    /// An error owns no memory, so each different text is kept for good.
    #[doc(hidden)]
    pub fn with_text(class: ErrorClass, text: String) -> Self {
        static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let mut texts = TEXTS.lock();
        let text = texts.get(&*text).copied().unwrap_or_else(|| text.leak());
        texts.insert(text);
        Self::new(class, text)
    }

    /// Its cause with its value, as a message gives them.
    pub(crate) fn reason(&self) -> String {
        match self.value() {
            Some(value) => std::format!("{} = {value}", self.cause()),
            None => self.cause().to_string(),
        }
    }

    /// The same reason under another class.
    pub(crate) fn of_class(self, class: ErrorClass) -> Self {
        Self::with_text(class, self.reason())
    }
}

impl From<ht_host::Error> for Error {
    fn from(error: ht_host::Error) -> Self {
        let class = match error {
            ht_host::Error::Spawn(_) => ErrorClass::Spawn,
            ht_host::Error::Port(_) | ht_host::Error::GivenUp => ErrorClass::Port,
            ht_host::Error::Service(_) => ErrorClass::Service,
            _ => ErrorClass::Other,
        };
        Self::with_text(class, error.to_string())
    }
}
