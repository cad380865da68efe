//! Storing a file of JSON Lines, all or nothing, in bounded memory.
//!
//! The input is checked and copied to a temporary file before the transaction begins. An open
//! transaction holds SQLite's write lock, or a stream's, and must not wait for a slow producer.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Seek, Write},
    path::Path,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quaystore::{ErrorCode, Store, Transaction};

use crate::{
    failure::{Exit, Failure, Result},
    lines::{JsonLines, Problem},
    output,
    payload::Payload,
};

const BATCH_LINES: usize = 1_000;
const BATCH_BYTES: usize = 1 << 20;

/// A file or standard input, not yet read.
pub struct Input {
    name: String,
    reader: Box<dyn Read>,
    progress: ProgressBar,
}

impl Input {
    /// Opens `file`, or standard input if that is `None` or `-`.
    pub fn open(file: Option<&Path>) -> Result<Self> {
        let Some(path) = file.filter(|path| *path != Path::new("-")) else {
            let mut progress = progress("reading {bytes}", None);
            if io::stdin().is_terminal() {
                output::note("Type one JSON value on each line, and Ctrl-D to end.");
                progress = ProgressBar::hidden();
            }
            return Ok(Self { name: "standard input".to_owned(), reader: Box::new(io::stdin()), progress });
        };
        let name = format!("{path:?}");
        let file = File::open(path).map_err(|cause| explain(&name, Problem::Io(cause)))?;
        let progress = match file.metadata() {
            Ok(found) if found.is_file() => progress("reading {wide_bar} {bytes}/{total_bytes}", Some(found.len())),
            _ => progress("reading {bytes}", None),
        };
        Ok(Self { name, reader: Box::new(file), progress })
    }

    /// Passes every payload to `write`, in batches inside one transaction, and commits.
    pub async fn store(
        self,
        store: &Store,
        max_payload_bytes: usize,
        write: impl AsyncFn(&Transaction, &[Payload]) -> quaystore::Result<Vec<i64>>,
    ) -> Result<Stored> {
        let name = self.name.clone();
        let (mut spool, count) = self.spool(max_payload_bytes)?;
        let progress = progress("storing {wide_bar} {human_pos}/{human_len}", Some(count));
        let mut ids = temporary_file()?;
        let tx = store.begin().await?;
        while let Some(batch) = Batch::read(&mut spool)? {
            let written = match write(&tx, &batch.payloads).await {
                Ok(written) => written,
                // A refused payload leaves the transaction usable, so the line can be found by trying each.
                Err(error) if error.code() == ErrorCode::Codec => {
                    for (number, payload) in batch.numbers.into_iter().zip(batch.payloads) {
                        write(&tx, &[payload])
                            .await
                            .map_err(|why| explain(&name, Problem::Line(number, why.to_string())))?;
                    }
                    return Err(error.into());
                }
                Err(error) => return Err(error.into()),
            };
            written.iter().try_for_each(|id| writeln!(ids, "{id}")).map_err(temporary_failed)?;
            progress.inc(written.len() as u64);
        }
        let ids = reread(ids)?;
        tx.commit().await?;
        Ok(Stored { count, ids })
    }

    /// Copies each payload to a temporary file, after the number of its line. Gives how many.
    fn spool(self, max_payload_bytes: usize) -> Result<(BufReader<File>, u64)> {
        let explain = |problem| explain(&self.name, problem);
        let reader = BufReader::with_capacity(64 << 10, self.progress.wrap_read(self.reader));
        let mut lines = JsonLines::new(reader, max_payload_bytes).map_err(explain)?;
        let mut spool = temporary_file()?;
        let mut count = 0;
        while let Some((number, payload)) = lines.read().map_err(explain)? {
            writeln!(spool, "{number} {payload}").map_err(temporary_failed)?;
            count += 1;
        }
        Ok((reread(spool)?, count))
    }
}

/// What a committed input became.
pub struct Stored {
    count: u64,
    ids: BufReader<File>,
}

impl Stored {
    /// Prints how many were stored, or the id or offset of each. They have committed, so a failure to
    /// print is only noted: a script that tried again would store them twice.
    pub fn report(self, prints_ids: bool, verb: &str, noun: &str) -> Result {
        let summary = format!("{verb} {}", output::count(self.count, noun));
        let printed = match prints_ids {
            true => self.ids.lines().try_for_each(|id| output::print(&id.map_err(temporary_failed)?)),
            false => output::print(&summary),
        };
        printed.unwrap_or_else(|failure| output::warn(failure, &summary));
        Ok(())
    }
}

#[derive(Default)]
struct Batch {
    numbers: Vec<u64>,
    payloads: Vec<Payload>,
}

impl Batch {
    fn read(spool: &mut BufReader<File>) -> Result<Option<Self>> {
        let mut batch = Self::default();
        let mut bytes = 0;
        while batch.payloads.len() < BATCH_LINES
            && bytes < BATCH_BYTES
            && let Some(line) = spool.lines().next().transpose().map_err(temporary_failed)?
        {
            let entry = line
                .split_once(' ')
                .and_then(|(number, text)| number.parse().ok().zip(serde_json::from_str(text).ok()));
            let (number, payload): (u64, Payload) =
                entry.ok_or_else(|| temporary_failed(io::ErrorKind::InvalidData.into()))?;
            batch.numbers.push(number);
            batch.payloads.push(payload);
            bytes += line.len();
        }
        Ok((bytes > 0).then_some(batch))
    }
}

/// A bar on standard error. It shows only on a terminal, and clears itself when dropped.
fn progress(template: &str, length: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    length.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style).with_finish(ProgressFinish::AndClear)
}

fn explain(name: &str, problem: Problem) -> Failure {
    match problem {
        Problem::Io(cause) => Failure::new(Exit::Failed, format!("cannot read {name}: {cause}")),
        Problem::Line(number, why) => {
            Failure::new(Exit::BadInput, format!("{name}, line {number}: {why}. Nothing was stored"))
        }
    }
}

/// A file with no name, so that it is gone however the process ends.
fn temporary_file() -> Result<BufWriter<File>> {
    tempfile::tempfile().map(BufWriter::new).map_err(temporary_failed)
}

fn reread(written: BufWriter<File>) -> Result<BufReader<File>> {
    let mut file = written.into_inner().map_err(|failed| temporary_failed(failed.into_error()))?;
    file.rewind().map_err(temporary_failed)?;
    Ok(BufReader::new(file))
}

fn temporary_failed(cause: io::Error) -> Failure {
    Failure::new(Exit::Failed, format!("cannot use a temporary file: {cause}; set TMPDIR to a folder with room"))
}
