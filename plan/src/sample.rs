//! A list that is cut short for a report.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A count with its first few members. The kubelet shares 12 KiB of termination messages among
/// a pod's containers, so a report stays under 2 KiB.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample<T = String> {
    pub count: usize,
    pub first: Vec<T>,
}

impl<T> Sample<T> {
    const MEMBERS_KEPT: usize = 3;

    pub fn add(&mut self, member: impl Into<T>) {
        self.count += 1;
        if self.first.len() < Self::MEMBERS_KEPT {
            self.first.push(member.into());
        }
    }

    /// Adds all of `other`, including the members that it has only counted.
    pub fn append<Member: Clone + Into<T>>(&mut self, other: &Sample<Member>) {
        other.first.iter().for_each(|member| self.add(member.clone()));
        self.count += other.count.saturating_sub(other.first.len());
    }

    /// The same sample, with its members as a wider type.
    pub fn widen<Wider: From<T>>(&self) -> Sample<Wider>
    where
        T: Clone,
    {
        Sample { count: self.count, first: self.first.iter().cloned().map(Wider::from).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

impl<T: fmt::Display> Sample<T> {
    /// The members that were kept, in words for people.
    pub fn words(&self) -> Vec<String> {
        self.first.iter().map(T::to_string).collect()
    }
}

impl<T> Default for Sample<T> {
    fn default() -> Self {
        Self { count: 0, first: Vec::new() }
    }
}

impl<T, Member: Into<T>> FromIterator<Member> for Sample<T> {
    fn from_iter<I: IntoIterator<Item = Member>>(members: I) -> Self {
        let mut sample = Self::default();
        members.into_iter().for_each(|member| sample.add(member));
        sample
    }
}

impl<T: fmt::Display> fmt::Display for Sample<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.words().join(", "))?;
        match self.count.saturating_sub(self.first.len()) {
            0 => Ok(()),
            all if self.first.is_empty() => write!(f, "{all}"),
            more => write!(f, " and {more} more"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appending_keeps_the_first_three_and_counts_all() {
        let mut sample: Sample = ["a", "b"].into_iter().collect();
        sample.append(&Sample::<String>::from_iter(["c", "d", "e", "f"]));
        assert_eq!(sample.to_string(), "a, b, c and 3 more");
    }
}
