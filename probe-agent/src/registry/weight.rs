//! An entry's weight during a ramp, in the forms that registries and their callers read.

use lull_plan::Entry;
use std::collections::BTreeMap;

/// Spring Cloud's weighted balancer reads a whole number from this key of the metadata.
pub const METADATA_KEY: &str = "weight";
const DEFAULT_FULL: u16 = 100;

/// A share of the entry's full weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight {
    pub percent: u8,
}

impl Weight {
    /// The weight is never 0, which Consul refuses.
    pub fn whole(self, entry: &Entry) -> u32 {
        let full = entry.metadata.get(METADATA_KEY).and_then(|full| full.parse().ok()).unwrap_or(DEFAULT_FULL);
        (u32::from(full) * u32::from(self.percent) / 100).max(1)
    }

    pub fn fraction(self) -> f64 {
        f64::from(self.percent) / 100.0
    }
}

/// The entry's metadata, with its weight if it has a ramp.
pub fn metadata(entry: &Entry, weight: Option<Weight>) -> BTreeMap<String, String> {
    let mut metadata = entry.metadata.clone();
    if let Some(weight) = weight {
        metadata.insert(METADATA_KEY.into(), weight.whole(entry).to_string());
    }
    metadata
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ramp_ends_at_the_weight_in_the_metadata_and_without_one_that_is_left_as_it_is() {
        let entry = Entry { metadata: [("weight".into(), "40".into())].into(), ..Entry::default() };
        assert_eq!([1, 50, 100].map(|percent| Weight { percent }.whole(&entry)), [1, 20, 40]);
        assert_eq!(Weight { percent: 100 }.whole(&Entry::default()), 100);
        assert_eq!(metadata(&entry, None), entry.metadata);
    }
}
