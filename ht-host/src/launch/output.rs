//! Carries the ranks' output to the launcher's, on a thread of its own: a slow reader holds back
//! the ranks that write, but never the supervision of the job.

use std::io::{self, IsTerminal, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{self, OptionalActions, OutputModes};

use super::lines::{Merger, Source};
use super::output_files::Sink;
use crate::os::thread::OUTPUT;

/// How long an unfinished line waits before a terminal shows it: it may be a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(100);
/// How long a process that outlives the ranks, such as `tee`, has to finish writing.
const STRAGGLER_DELAY: Duration = Duration::from_millis(200);

/// What happens to the ranks' standard output and error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Whole lines go to the launcher's streams.
    #[default]
    Lines,
    /// The same, each after `[rank] `.
    Tagged,
    /// Tagged lines go through `print!` and `eprint!`, where `cargo test` captures them.
    Printed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Out,
    Err,
}

impl Stream {
    fn fd(self) -> BorrowedFd<'static> {
        match self {
            Self::Out => rustix::stdio::stdout(),
            Self::Err => rustix::stdio::stderr(),
        }
    }
}

struct Channel {
    reader: OwnedFd,
    stream: Stream,
    source: Source,
    sink: Option<Sink>,
    last_read: Instant,
}

struct Forwarder {
    mode: Output,
    channels: Vec<Channel>,
    /// Those that it has yet to take up. A byte in `news` follows each, and its end follows the last.
    opened: Receiver<Channel>,
    news: OwnedFd,
    /// One for each stream, of which only the first is used if both lead to the same place.
    mergers: [Merger; 2],
    same_place: bool,
    terminal: [bool; 2],
    error: Option<io::Error>,
}

/// The launcher's end of a forwarder.
pub(super) struct Forwarding {
    mode: Output,
    terminal: [bool; 2],
    unstarted: Option<(Forwarder, Sender<Ending>)>,
    opened: Sender<Channel>,
    sources: usize,
    /// Dropped when the ranks have ended.
    news: Option<OwnedFd>,
    result: Receiver<Ending>,
    /// Standard error was left in the middle of a line.
    pub line_is_open: bool,
}

/// A failure to write, and whether a line was left open.
type Ending = (Option<io::Error>, bool);

impl Forwarder {
    fn run(&mut self) {
        let mut buffer = vec![0; 1 << 16];
        while !self.forward(true, &mut buffer) || self.take_news(&mut buffer) {}
        let deadline = Instant::now() + STRAGGLER_DELAY;
        while !self.channels.is_empty() && Instant::now() < deadline {
            self.forward(false, &mut buffer);
        }
        // A slow reader may have used up that time. What the ranks left in the pipes is still due.
        for mut channel in std::mem::take(&mut self.channels) {
            let mut left = rustix::io::ioctl_fionread(&channel.reader).unwrap_or(0) as usize;
            while left > 0
                && let Some(length) = self.read(&mut channel, &mut buffer)
            {
                left = left.saturating_sub(length);
            }
            self.flush(&mut channel);
        }
    }

    /// Takes up the channels that have been opened. False once the ranks have ended.
    fn take_news(&mut self, buffer: &mut [u8]) -> bool {
        let read = rustix::io::read(&self.news, buffer);
        self.channels.extend(self.opened.try_iter());
        read != Ok(0)
    }

    /// Waits for output and passes it on. Returns whether there is news, while `ranks_run`.
    fn forward(&mut self, ranks_run: bool, buffer: &mut [u8]) -> bool {
        let (terminal, news) = (self.terminal, ranks_run.then_some(&self.news));
        let may_be_prompt =
            |channel: &Channel| terminal[channel.stream as usize] && channel.source.holds_text();
        let timed = !ranks_run || self.channels.iter().any(may_be_prompt);
        let timeout = Timespec::try_from(PROMPT_DELAY).ok().filter(|_| timed);
        let readers = self.channels.iter().map(|channel| &channel.reader);
        let wait_for = |fd| PollFd::new(fd, PollFlags::IN);
        let mut waits: Vec<_> = readers.chain(news).map(wait_for).collect();
        poll(&mut waits, timeout.as_ref()).ok();
        let is_ready = |wait: &PollFd<'_>| !wait.revents().is_empty();
        let mut ready = waits.iter().map(is_ready).collect::<Vec<_>>().into_iter();
        let mut channels = std::mem::take(&mut self.channels);
        channels.retain_mut(|channel| {
            if ready.next() == Some(true) {
                return self.read(channel, buffer).is_some();
            }
            if may_be_prompt(channel) && channel.last_read.elapsed() >= PROMPT_DELAY {
                self.flush(channel);
            }
            true
        });
        self.channels = channels;
        ready.next() == Some(true)
    }

    /// Returns how many bytes came, or `None` if the channel is to be closed. A rank that goes on
    /// writing then gets `SIGPIPE`, as it would without a launcher.
    fn read(&mut self, channel: &mut Channel, buffer: &mut [u8]) -> Option<usize> {
        let read = || rustix::io::read(&channel.reader, &mut *buffer);
        let Ok(length @ 1..) = retry_on_intr(read) else {
            self.flush(channel);
            return None;
        };
        channel.last_read = Instant::now();
        if let Some(Sink { file, is_copy }) = &channel.sink {
            if let Err(error) = (&**file).write_all(&buffer[..length]) {
                self.error = Some(error);
            }
            if !is_copy {
                return Some(length);
            }
        }
        let merger = self.merger(channel.stream);
        channel.source.push(&buffer[..length], merger);
        self.write(channel.stream).then_some(length)
    }

    fn flush(&mut self, channel: &mut Channel) {
        channel.source.flush(self.merger(channel.stream));
        self.write(channel.stream);
    }

    fn merger(&mut self, stream: Stream) -> &mut Merger {
        &mut self.mergers[if self.same_place { 0 } else { stream as usize }]
    }

    fn write(&mut self, stream: Stream) -> bool {
        let text = std::mem::take(&mut self.merger(stream).ready);
        let mut result = Ok(());
        match (self.mode, stream) {
            (Output::Printed, Stream::Out) => print!("{}", String::from_utf8_lossy(&text)),
            (Output::Printed, Stream::Err) => eprint!("{}", String::from_utf8_lossy(&text)),
            _ => result = write_all(stream.fd(), &text),
        }
        if let Err(error) = result
            && error != Errno::PIPE
        {
            self.error = Some(error.into());
        }
        result.is_ok()
    }
}

impl Forwarding {
    pub fn new(mode: Output) -> io::Result<Self> {
        let streams = [Stream::Out, Stream::Err];
        let identity = |fd| rustix::fs::fstat(fd).map(|file| (file.st_dev, file.st_ino));
        let terminal = streams.map(|stream| mode != Output::Printed && stream.fd().is_terminal());
        let (its_news, news) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        let ((opened, its_opened), (report, result)) = (channel(), channel());
        let forwarder = Forwarder {
            mode,
            channels: Vec::new(),
            opened: its_opened,
            news: its_news,
            mergers: Default::default(),
            same_place: identity(Stream::Out.fd()) == identity(Stream::Err.fd()),
            terminal,
            error: None,
        };
        Ok(Self {
            mode,
            terminal,
            unstarted: Some((forwarder, report)),
            opened,
            sources: 0,
            news: Some(news),
            result,
            line_is_open: false,
        })
    }

    /// Opens one stream of a rank and returns the end that the rank writes to.
    pub fn open(&mut self, tag: &str, stream: Stream, sink: Option<Sink>) -> io::Result<OwnedFd> {
        // Programs buffer their output unless it is a terminal. Terminals are few, so a large job
        // gets pipes when they run out.
        let wants_terminal =
            stream == Stream::Out && self.terminal[stream as usize] && sink.is_none();
        let (reader, writer) = match wants_terminal.then(pseudo_terminal) {
            Some(Ok(ends)) => ends,
            _ => pipe_with(PipeFlags::CLOEXEC)?,
        };
        let tag = match self.mode {
            Output::Lines => String::new(),
            _ => format!("[{tag}] "),
        };
        self.sources += 1;
        let channel = Channel {
            reader,
            stream,
            source: Source::new(self.sources, tag),
            sink,
            last_read: Instant::now(),
        };
        (self.opened.send(channel)).or(Err(io::ErrorKind::BrokenPipe))?;
        // If the pipe is full, the forwarder has news enough.
        (self.news.iter()).for_each(|news| _ = rustix::io::write(news, &[0]));
        Ok(writer)
    }

    /// Starts the thread. Starting the first ranks is faster without it.
    pub fn start(&mut self) -> io::Result<()> {
        let Some((mut forwarder, report)) = self.unstarted.take() else {
            return Ok(());
        };
        let body = move || {
            forwarder.run();
            let line_is_open = forwarder.merger(Stream::Err).line_is_open();
            report.send((forwarder.error, line_is_open)).ok();
        };
        let builder = std::thread::Builder::new().name(OUTPUT.into());
        builder.spawn(body).map(drop)
    }

    /// Once the ranks have ended, waits up to `timeout` for the rest of their output to be taken.
    /// Returns `None` if it has not been yet.
    pub fn finish(&mut self, timeout: Duration) -> Option<io::Result<()>> {
        self.news = None;
        match self.result.recv_timeout(timeout) {
            Ok((error, line_is_open)) => {
                self.line_is_open = line_is_open;
                Some(error.map_or(Ok(()), Err))
            }
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(io::ErrorKind::BrokenPipe.into())),
        }
    }
}

/// Also works if another program has made the stream non-blocking.
fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None)
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A terminal of the size of the launcher's that passes bytes unchanged.
fn pseudo_terminal() -> Result<(OwnedFd, OwnedFd), Errno> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let reader = openpt(flags)?;
    unlockpt(&reader)?;
    let writer = ioctl_tiocgptpeer(&reader, flags)?;
    let mut modes = termios::tcgetattr(&writer)?;
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&writer, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&writer, termios::tcgetwinsize(io::stdout())?)?;
    Ok((reader, writer))
}
