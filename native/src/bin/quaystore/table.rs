//! Aligned columns, for people.

use unicode_width::UnicodeWidthStr;

use crate::output::escape;

/// Lays rows out under a header. Cells are always escaped, so that each row is one line.
pub fn render<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| escape(&cell).into_owned()));
    let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The start of a text that may be too long for a cell.
pub fn excerpt(text: &str) -> String {
    const MOST_CHARS: usize = 60;
    match text.char_indices().nth(MOST_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A cell that may have nothing in it.
pub fn or_dash(cell: Option<impl Into<String>>) -> String {
    cell.map_or_else(|| "-".to_owned(), Into::into)
}

/// A cell that names a queue, an outbox or a workflow.
pub fn queue_cell(name: &str, is_outbox: bool, is_workflow: bool) -> String {
    match (is_outbox, is_workflow) {
        (true, _) => format!("{name} (outbox)"),
        (_, true) => format!("{name} (workflow)"),
        _ => name.to_owned(),
    }
}
