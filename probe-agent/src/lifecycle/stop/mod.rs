//! One stop, from Leaving to Released.

mod stage;
mod standing;
mod transitions;

pub use standing::Standing;
pub use transitions::Stop;
