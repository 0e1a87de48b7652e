//! The program's commands and flags, and what each command starts.

mod command;
mod logging;
mod ping;
mod release_gates;
mod replica;
mod settings;

pub use command::CommandLine;
