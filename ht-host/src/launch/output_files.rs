//! Files that keep the ranks' output.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use crate::error::{Context, Result};

/// Where one of the ranks' two streams is kept.
#[derive(Clone, Debug)]
pub struct OutputFile {
    /// A path for each rank. Ranks may share one.
    pub paths: Vec<PathBuf>,
    /// Whether the launcher's stream gets the output too.
    pub is_copy: bool,
}

/// One rank's file for one stream.
#[derive(Clone)]
pub(super) struct Sink {
    pub file: Arc<File>,
    pub is_copy: bool,
}

/// Makes all the files, so that a mistake is reported before any rank starts.
pub(super) fn create(streams: &[Option<OutputFile>; 2]) -> Result<[Vec<Sink>; 2]> {
    let mut opened = HashMap::<&PathBuf, Arc<File>>::new();
    let mut sinks = [Vec::new(), Vec::new()];
    for (stream, sinks) in streams.iter().zip(&mut sinks) {
        let Some(OutputFile { paths, is_copy }) = stream else {
            continue;
        };
        for path in paths {
            if !opened.contains_key(path) {
                let directory = path.parent().map_or(Ok(()), fs::create_dir_all);
                let file = directory.and_then(|()| File::create(path));
                opened.insert(
                    path,
                    file.context(format!("create {}", path.display()))?.into(),
                );
            }
            let (file, is_copy) = (opened[path].clone(), *is_copy);
            sinks.push(Sink { file, is_copy });
        }
    }
    Ok(sinks)
}
