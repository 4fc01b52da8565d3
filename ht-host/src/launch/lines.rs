//! Joins the ranks' output so that no line holds text of two of them.

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 4 << 20;

/// One output stream of one rank.
pub(super) struct Source {
    id: usize,
    tag: String,
    unfinished: Vec<u8>,
}

/// Where several sources meet.
#[derive(Default)]
pub(super) struct Merger {
    /// The source whose line has been begun but not ended.
    open: Option<usize>,
    /// Text that is ready to be written.
    pub ready: Vec<u8>,
}

impl Source {
    pub fn new(id: usize, tag: String) -> Self {
        Self {
            id,
            tag,
            unfinished: Vec::new(),
        }
    }

    pub fn holds_text(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Passes on the lines that `bytes` completes and keeps the rest.
    pub fn push(&mut self, bytes: &[u8], merger: &mut Merger) {
        let (lines, rest) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1));
        if !lines.is_empty() {
            self.flush(merger);
            merger.append(self, lines);
        }
        self.unfinished.extend_from_slice(rest);
        if self.unfinished.len() > LONGEST_LINE {
            self.flush(merger);
        }
    }

    /// Passes on an unfinished line.
    pub fn flush(&mut self, merger: &mut Merger) {
        let unfinished = std::mem::take(&mut self.unfinished);
        merger.append(self, &unfinished);
    }
}

impl Merger {
    fn append(&mut self, source: &Source, text: &[u8]) {
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if self.open != Some(source.id) {
                if self.open.is_some() {
                    self.ready.push(b'\n');
                }
                self.ready.extend_from_slice(source.tag.as_bytes());
            }
            self.ready.extend_from_slice(line);
            self.open = (!line.ends_with(b"\n")).then_some(source.id);
        }
    }

    pub fn line_is_open(&self) -> bool {
        self.open.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_lines_do_not_mix() {
        let mut merger = Merger::default();
        let (mut a, mut b) = (Source::new(0, "a:".into()), Source::new(1, "b:".into()));
        a.push(b"one ", &mut merger);
        b.push(b"x\n\ny", &mut merger);
        a.push(b"two\nthree", &mut merger);
        a.flush(&mut merger);
        b.flush(&mut merger);
        assert_eq!(merger.ready, b"b:x\nb:\na:one two\na:three\nb:y");
    }

    #[test]
    fn an_endless_line_is_passed_on_unchanged_in_bounded_memory() {
        let mut merger = Merger::default();
        let mut source = Source::new(0, String::new());
        let block = [0; 1 << 16];
        for _ in 0..100 {
            source.push(&block, &mut merger);
            assert!(source.unfinished.len() <= LONGEST_LINE);
        }
        source.flush(&mut merger);
        assert!(merger.ready == block.repeat(100));
    }
}
