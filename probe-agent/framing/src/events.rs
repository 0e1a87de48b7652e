//! Follows server-sent events, only to know where their stream can end.

#[derive(Clone, Copy)]
pub struct Events {
    /// How many line ends have come in a row. Two of them end an event.
    line_ends: u8,
    last_byte: u8,
}

impl Default for Events {
    fn default() -> Self {
        Self { line_ends: 2, last_byte: 0 }
    }
}

impl Events {
    pub fn is_between_events(&self) -> bool {
        self.line_ends >= 2
    }

    pub fn follow(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.step(byte));
    }

    /// How many of `bytes` belong to the event that has begun.
    pub fn left_of_event(mut self, bytes: &[u8]) -> usize {
        let mut left = 0;
        while !self.is_between_events()
            && let Some(&byte) = bytes.get(left)
        {
            self.step(byte);
            left += 1;
        }
        left
    }

    fn step(&mut self, byte: u8) {
        match (self.last_byte, byte) {
            // CR LF is one line end.
            (b'\r', b'\n') => {}
            (_, b'\r' | b'\n') => self.line_ends = self.line_ends.saturating_add(1),
            _ => self.line_ends = 0,
        }
        self.last_byte = byte;
    }
}
