//! How a command's result is printed, as text or as JSON.

use serde::Serialize;
use std::{fmt::Display, io::Write, process::ExitCode};

/// What a command found.
pub trait Finding: Serialize + Display {
    /// If not, the command exits with 1.
    fn is_good(&self) -> bool {
        true
    }
}

pub fn print(finding: &impl Finding, as_json: bool) -> anyhow::Result<ExitCode> {
    let text = if as_json { serde_json::to_string_pretty(finding)? + "\n" } else { finding.to_string() };
    // A reader such as `head` may close the pipe early, which is no failure.
    if let Err(error) = std::io::stdout().write_all(text.as_bytes())
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        return Err(error.into());
    }
    Ok(if finding.is_good() { ExitCode::SUCCESS } else { ExitCode::from(1) })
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
