//! What HT needs of a launcher's process manager.

use serde::{Serialize, de::DeserializeOwned};

use crate::error::{Error, Result};

/// Where a process is in its job.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub rank: usize,
    pub size: usize,
    /// Which of the job's programs it runs.
    pub program: usize,
}

/// A store of short texts that all ranks share. Keys and values have letters and digits alone.
pub(super) trait ProcessManager {
    fn position(&self) -> Position;
    /// Others can get it after the next fence.
    fn put(&mut self, key: &str, value: &str) -> Result<()>;
    /// Waits for all ranks.
    fn fence(&mut self) -> Result<()>;
    fn get(&mut self, rank: usize, key: &str) -> Result<String>;
    fn finalize(self) -> Result<()>;

    fn publish(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        let bytes = postcard::to_extend(&(RELEASE, value), Vec::new());
        self.put(key, &hex::encode(bytes.unwrap_or_default()))
    }

    fn look_up<T: DeserializeOwned>(&mut self, rank: usize, key: &str) -> Result<T> {
        let bytes = hex::decode(self.get(rank, key)?).unwrap_or_default();
        match postcard::from_bytes::<(&str, T)>(&bytes) {
            Ok((RELEASE, value)) => Ok(value),
            _ => Err(Error::JobFailed(format!(
                "rank {rank} is not of this release of HT ({RELEASE})"
            ))),
        }
    }
}

const RELEASE: &str = env!("CARGO_PKG_VERSION");
