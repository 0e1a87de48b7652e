//! Questions and progress, which go to standard error.

use std::io::IsTerminal;

pub fn is_confirmed() -> std::io::Result<bool> {
    eprint!("Go on? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if !std::io::stdin().is_terminal() {
        eprintln!();
    }
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// On a terminal, each line replaces the one before it.
pub fn show_progress(line: &str, is_last: bool) {
    if std::io::stderr().is_terminal() {
        let end = if is_last { "\n" } else { "" };
        eprint!("\r\x1b[K{line}{end}");
    } else {
        eprintln!("{line}");
    }
}

/// Text that comes from a pod must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
