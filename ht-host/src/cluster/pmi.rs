//! The wire protocol of PMI 1.1, which Hydra and Slurm's `--mpi=pmi2` speak.
//!
//! A request and its answer are each a line of `name=value` words.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::{fs::FileTypeExt, net::UnixStream};
use std::{env, fs};

use rustix::process::{Pid, getpid};

use super::manager::{Position, ProcessManager};
use crate::error::{Error, Result};
use crate::os::{procfs, socket};

pub(super) const SOCKET_VARIABLE: &str = "PMI_FD";
/// Several times what the protocol allows.
const LONGEST_LINE: u64 = 8192;

/// The socket that a launcher has left this process, and that launcher unless it is in an outer
/// namespace. The number may be stale, and nothing must be written to a file that has it now.
pub(super) fn inherited_socket() -> Option<(UnixStream, Option<Pid>)> {
    let number = env::var(SOCKET_VARIABLE).ok()?.parse().ok()?;
    // Closing a duplicate of a file would lift the program's locks on it.
    let file = fs::metadata(format!("/proc/self/fd/{number}")).ok()?;
    file.file_type().is_socket().then_some(())?;
    let socket = UnixStream::from(socket::duplicate(number).ok()?);
    let is_of_a_pair = socket.peer_addr().ok()?.is_unnamed();
    let (_, maker) = socket::peer(&socket).ok()?;
    let is_ancestor = |maker| procfs::ancestors(getpid()).any(|pid| pid == maker);
    (is_of_a_pair && maker.is_none_or(is_ancestor)).then_some((socket, maker))
}

pub(super) struct Pmi {
    socket: BufReader<UnixStream>,
    store: String,
    position: Position,
}

struct Answer(String);

impl Answer {
    fn field(&self, name: &str) -> Option<&str> {
        let mut words = self.0.split_ascii_whitespace();
        words.find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    fn text(&self, name: &str) -> Result<String> {
        let missing = || failure(format!("its answer {:?} has no {name}", self.0));
        self.field(name).map(String::from).ok_or_else(missing)
    }
}

fn failure(reason: String) -> Error {
    Error::JobFailed(format!("cannot join the launcher's job by PMI: {reason}"))
}

fn number(variable: &str) -> Result<usize> {
    let number = env::var(variable).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(|| failure(format!("{variable} has been changed or removed")))
}

impl Pmi {
    pub fn connect(socket: UnixStream) -> Result<Self> {
        Self::greet(socket, number("PMI_RANK")?, number("PMI_SIZE")?)
    }

    fn greet(socket: UnixStream, rank: usize, size: usize) -> Result<Self> {
        let mut pmi = Self {
            socket: BufReader::new(socket),
            store: String::new(),
            position: Position {
                rank,
                size,
                program: 0,
            },
        };
        pmi.ask("init pmi_version=1 pmi_subversion=1", "response_to_init")?;
        pmi.store = pmi.ask("get_my_kvsname", "my_kvsname")?.text("kvsname")?;
        // Slurm gives -1.
        let program = pmi.ask("get_appnum", "appnum")?.text("appnum")?;
        pmi.position.program = program.parse().unwrap_or(0);
        Ok(pmi)
    }

    fn ask(&mut self, request: &str, expected: &str) -> Result<Answer> {
        let mut line = Vec::new();
        let sent = (self.socket.get_mut()).write_all(format!("cmd={request}\n").as_bytes());
        let mut limited = (&mut self.socket).take(LONGEST_LINE);
        if !matches!(
            sent.and_then(|()| limited.read_until(b'\n', &mut line)),
            Ok(1..)
        ) {
            let reason = "it has hung up; a job runs one MPI program for each rank";
            return Err(failure(reason.into()));
        }
        let answer = Answer(String::from_utf8_lossy(&line).trim_end().into());
        let is_expected = line.ends_with(b"\n") && answer.field("cmd") == Some(expected);
        if !is_expected || answer.field("rc").is_some_and(|code| code != "0") {
            let command = request.split(' ').next().unwrap_or_default();
            let text = answer.0.escape_debug();
            return Err(failure(format!("to `{command}` it answers `{text}`")));
        }
        Ok(answer)
    }
}

impl ProcessManager for Pmi {
    fn position(&self) -> Position {
        self.position
    }

    fn put(&mut self, key: &str, value: &str) -> Result<()> {
        let (store, rank) = (&self.store, self.position.rank);
        let request = format!("put kvsname={store} key={key}{rank} value={value}");
        self.ask(&request, "put_result").map(drop)
    }

    fn fence(&mut self) -> Result<()> {
        self.ask("barrier_in", "barrier_out").map(drop)
    }

    fn get(&mut self, rank: usize, key: &str) -> Result<String> {
        let request = format!("get kvsname={} key={key}{rank}", self.store);
        self.ask(&request, "get_result")?.text("value")
    }

    fn finalize(mut self) -> Result<()> {
        self.ask("finalize", "finalize_ack").map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GREETING: &str =
        "cmd=response_to_init rc=0\ncmd=my_kvsname kvsname=k rc=0\ncmd=appnum  appnum=-1\r\n";

    fn get_after(answers: &str) -> Result<String> {
        let (mut launcher, socket) = UnixStream::pair().unwrap();
        launcher.write_all(answers.as_bytes()).unwrap();
        launcher.shutdown(std::net::Shutdown::Write).unwrap();
        Pmi::greet(socket, 1, 2)?.get(0, "key")
    }

    #[test]
    fn a_value_is_found_among_the_words() {
        let answers = format!("{GREETING}cmd=get_result rc=0 msg=success value=00ff\n");
        assert_eq!(get_after(&answers).unwrap(), "00ff");
    }

    #[test]
    fn a_wrong_answer_is_quoted() {
        let endless = format!("cmd=get_result value={}\n", "a".repeat(9000));
        for (answer, phrase) in [
            ("", "has hung up"),
            ("cmd=get_result rc=-1 msg=unknown\n", "msg=unknown"),
            ("cmd=put_result rc=0\n", "to `get` it answers"),
            ("cmd=get_result rc=0\n", "has no value"),
            ("cmd=get_result value=00", "to `get` it answers"),
            (&endless, "to `get` it answers"),
        ] {
            let error = get_after(&format!("{GREETING}{answer}")).unwrap_err();
            assert!(error.to_string().contains(phrase), "{error}");
        }
    }
}
