//! How a command's result is printed, as text or as JSON.

use crate::terminal::printable;
use serde::Serialize;
use std::{
    fmt::{self, Display},
    io::Write,
    process::ExitCode,
    time::Duration,
};

/// What a command found.
pub trait Finding: Serialize + Display {
    /// If not, the command exits with 1.
    fn is_good(&self) -> bool {
        true
    }
}

pub fn print(finding: &impl Finding, as_json: bool) -> anyhow::Result<ExitCode> {
    let text = if as_json { serde_json::to_string_pretty(finding)? + "\n" } else { finding.to_string() };
    print_text(finding, &text)
}

pub fn print_text(finding: &impl Finding, text: &str) -> anyhow::Result<ExitCode> {
    unless_reader_has_gone(write(text))?;
    Ok(if finding.is_good() { ExitCode::SUCCESS } else { ExitCode::from(1) })
}

pub fn write(text: &str) -> std::io::Result<()> {
    std::io::stdout().write_all(text.as_bytes())
}

/// A reader such as `head` may close the pipe early, which is no failure.
pub fn unless_reader_has_gone(written: std::io::Result<()>) -> std::io::Result<()> {
    written.or_else(|error| if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// The last lines of a table's text, which say what it doesn't show.
pub fn write_left_out(f: &mut fmt::Formatter, left_out: &[String]) -> fmt::Result {
    if !left_out.is_empty() {
        writeln!(f, "\nLeft out:")?;
    }
    left_out.iter().try_for_each(|line| writeln!(f, "  {}", printable(line)))
}

/// For `#[serde(serialize_with)]`.
pub fn as_seconds<S: serde::Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_millis() as f64 / 1000.0)
}

/// Lays out columns as kubectl does.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt()
}
