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

    /// Puts a value of any size, in pieces. All but the last start with `1`.
    fn publish(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        let bytes = postcard::to_extend(&(RELEASE, value), Vec::new()).unwrap_or_default();
        bytes
            .chunks(PIECE)
            .enumerate()
            .try_for_each(|(index, piece)| {
                let has_more = u8::from((index + 1) * PIECE < bytes.len());
                self.put(
                    &format!("{key}{index}of"),
                    &format!("{has_more}{}", hex::encode(piece)),
                )
            })
    }

    fn look_up<T: DeserializeOwned>(&mut self, rank: usize, key: &str) -> Result<T> {
        let mut bytes = Vec::new();
        for index in 0.. {
            let piece = self.get(rank, &format!("{key}{index}of"))?;
            bytes.extend(hex::decode(piece.get(1..).unwrap_or_default()).unwrap_or_default());
            if !piece.starts_with('1') {
                break;
            }
        }
        match postcard::from_bytes::<(&str, T)>(&bytes) {
            Ok((RELEASE, value)) => Ok(value),
            _ => Err(Error::JobFailed(format!(
                "rank {rank} is not of this release of HT ({RELEASE})"
            ))),
        }
    }
}

/// As hexadecimal it must fit the 1,024 characters of a value in PMI.
const PIECE: usize = 480;
const RELEASE: &str = env!("CARGO_PKG_VERSION");
