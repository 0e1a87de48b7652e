//! Counts things on the proxy's thread for as long as they last.

use std::{cell::Cell, rc::Rc};

#[derive(Default)]
pub struct Tally(Rc<Cell<usize>>);

/// Counts as one in its tally until it is dropped.
#[must_use]
pub struct Counted(Rc<Cell<usize>>);

impl Tally {
    pub fn add_one(&self) -> Counted {
        self.0.update(|count| count + 1);
        Counted(self.0.clone())
    }

    pub fn count(&self) -> usize {
        self.0.get()
    }

    pub fn is_zero(&self) -> bool {
        self.count() == 0
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}
