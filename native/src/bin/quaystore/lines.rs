//! Reading JSON Lines as editors, shells and exporters save them.
//!
//! Lines are split before they are decoded, so that bad text is reported with its line and no more
//! than one line is ever in memory.

use std::io::{self, BufRead, Chain, Cursor, Read};

use serde_json::value::RawValue;

/// Room on a line for spacing around a payload of the largest size.
const SPACING_BYTES: usize = 4 << 10;

/// What is wrong with the input.
#[derive(Debug)]
pub enum Problem {
    /// It cannot be read.
    Io(io::Error),
    /// The line with this number is bad, for this reason.
    Line(u64, String),
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// JSON starts with ASCII, so the zero bytes tell the encoding where there is no byte-order mark.
    fn detect(start: &[u8]) -> Result<Self, Problem> {
        match start {
            [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] | [1..=127, 0, 0, 0] | [0, 0, 0, 1..=127] => {
                Err(Problem::Line(1, "the text is UTF-32; save it as UTF-8".to_owned()))
            }
            [0xff, 0xfe, ..] | [1..=127, 0, ..] => Ok(Self::Utf16Le),
            [0xfe, 0xff, ..] | [0, 1..=127, ..] => Ok(Self::Utf16Be),
            _ => Ok(Self::Utf8),
        }
    }

    fn decode(self, bytes: Vec<u8>) -> Result<String, &'static str> {
        let unit = match self {
            Self::Utf8 => return String::from_utf8(bytes).map_err(|_| "not valid UTF-8; save the file as UTF-8"),
            Self::Utf16Le => u16::from_le_bytes,
            Self::Utf16Be => u16::from_be_bytes,
        };
        let (pairs, odd) = bytes.as_chunks();
        let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>();
        text.ok().filter(|_| odd.is_empty()).ok_or("not valid UTF-16; the file is damaged or cut short")
    }
}

/// A reader of one JSON value per line, in UTF-8 or UTF-16, with LF, CRLF or CR line ends.
pub struct JsonLines<R> {
    input: Chain<Cursor<Vec<u8>>, R>,
    encoding: Encoding,
    max_payload_bytes: usize,
    number: u64,
    after_cr: bool,
}

impl<R: BufRead> JsonLines<R> {
    /// Reads enough of `input` to tell its encoding.
    pub fn new(mut input: R, max_payload_bytes: usize) -> Result<Self, Problem> {
        let mut start = Vec::new();
        input.by_ref().take(4).read_to_end(&mut start).map_err(Problem::Io)?;
        let encoding = Encoding::detect(&start)?;
        Ok(Self { input: Cursor::new(start).chain(input), encoding, max_payload_bytes, number: 0, after_cr: false })
    }

    /// The next value as it was written, with the number of its line. Blank lines are passed over.
    pub fn read(&mut self) -> Result<Option<(u64, Box<RawValue>)>, Problem> {
        loop {
            self.number += 1;
            let Some(bytes) = self.read_line()? else { return Ok(None) };
            let line = self.encoding.decode(bytes).map_err(|why| self.bad(why))?;
            // Joining files leaves their byte-order marks, and DOS's end-of-file mark, on later lines.
            let line = line.trim_start_matches(['\u{feff}', '\u{1a}']).trim_end_matches('\u{1a}');
            if line.trim().is_empty() {
                continue;
            }
            let value: Box<RawValue> = serde_json::from_str(line).map_err(|cause| self.not_json(line, &cause))?;
            if value.get().len() > self.max_payload_bytes {
                return Err(self.too_long());
            }
            return Ok(Some((self.number, value)));
        }
    }

    fn read_line(&mut self) -> Result<Option<Vec<u8>>, Problem> {
        let (unit_bytes, lf, cr): (_, &[u8], &[u8]) = match self.encoding {
            Encoding::Utf8 => (1, b"\n", b"\r"),
            Encoding::Utf16Le => (2, b"\n\0", b"\r\0"),
            Encoding::Utf16Be => (2, b"\0\n", b"\0\r"),
        };
        let most_bytes = self.max_payload_bytes.saturating_add(SPACING_BYTES).saturating_mul(unit_bytes);
        let mut line = Vec::new();
        loop {
            let buffer = self.input.fill_buf().map_err(Problem::Io)?;
            if buffer.is_empty() {
                return Ok((!line.is_empty()).then_some(line));
            }
            // Only a byte of a line end can complete one, so the rest are taken in bulk.
            let taken =
                buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r' | 0)).map_or(buffer.len(), |at| at + 1);
            line.extend_from_slice(&buffer[..taken]);
            self.input.consume(taken);
            if line.len() > most_bytes {
                return Err(self.too_long());
            }
            if line.len().is_multiple_of(unit_bytes) && (line.ends_with(lf) || line.ends_with(cr)) {
                let completes_crlf = self.after_cr && line == lf;
                self.after_cr = line.ends_with(cr);
                line.truncate(line.len() - unit_bytes);
                if !completes_crlf {
                    return Ok(Some(line));
                }
            }
        }
    }

    fn bad(&self, why: impl Into<String>) -> Problem {
        Problem::Line(self.number, why.into())
    }

    fn too_long(&self) -> Problem {
        self.bad(format!("the payload is over the limit of {} bytes; see --max-payload-bytes", self.max_payload_bytes))
    }

    fn not_json(&self, line: &str, cause: &serde_json::Error) -> Problem {
        // The parser saw one line, so its own "at line 1" would mislead; and it counts bytes.
        let what = cause.to_string();
        let what = what.rsplit_once(" at line ").map_or(&*what, |(what, _)| what);
        let (before, rest) = line.split_at(line.floor_char_boundary(cause.column().saturating_sub(1)));
        self.bad(format!("not JSON at column {} ({what}); {}", before.chars().count() + 1, cure(before, rest)))
    }
}

/// Advice for a line that stops being JSON between `before` and `rest`.
fn cure(before: &str, rest: &str) -> &'static str {
    let starts_with = |marks: &[&str]| marks.iter().any(|mark| rest.starts_with(mark));
    if starts_with(&["NaN", "Infinity"]) {
        "JSON has no NaN or Infinity, so write null or a string"
    } else if starts_with(&["#", "//", "/*", "```"]) {
        "remove comments and code fences"
    } else if rest.trim_end() == "," || (before.trim_end().ends_with(',') && starts_with(&["}", "]"])) {
        "remove the trailing comma"
    } else if before.trim().is_empty() && rest.trim_end() == "[" {
        "to store each item of an array, pass the file through `jq -c '.[]'`"
    } else {
        "put one whole JSON value on each line, as `jq -c` does"
    }
}
