//! Bytes on their way from one side to the other. They are copied only if something in them is changed.

pub struct Passage<'a> {
    input: &'a [u8],
    taken: usize,
    /// `None` for as long as the output is the start of the input.
    edited: Option<Vec<u8>>,
}

impl<'a> Passage<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { input, taken: 0, edited: None }
    }

    /// What has been neither passed nor replaced.
    pub fn rest(&self) -> &'a [u8] {
        &self.input[self.taken..]
    }

    pub fn pass(&mut self, count: usize) {
        let passed = &self.rest()[..count];
        if let Some(edited) = &mut self.edited {
            edited.extend_from_slice(passed);
        }
        self.taken += count;
    }

    pub fn pass_the_rest(&mut self) {
        self.pass(self.rest().len());
    }

    /// Sends `with` in place of the next `count` bytes.
    pub fn replace(&mut self, count: usize, with: &[u8]) {
        self.edited.get_or_insert_with(|| self.input[..self.taken].to_vec()).extend_from_slice(with);
        self.taken += count;
    }

    pub fn insert(&mut self, bytes: &[u8]) {
        self.replace(0, bytes);
    }

    /// How much longer the output is than what it was made from.
    pub fn growth(&self) -> usize {
        self.output().len().saturating_sub(self.taken)
    }

    pub fn output(&self) -> &[u8] {
        self.edited.as_deref().unwrap_or(&self.input[..self.taken])
    }
}
