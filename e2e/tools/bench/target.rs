//! What the benchmarks measure, and whether it is good enough.

/// A measured figure and its bound.
pub struct Target {
    what: String,
    measured: f64,
    bound: std::ops::RangeInclusive<f64>,
}

impl Target {
    pub fn at_most(what: impl Into<String>, measured: f64, most: f64) -> Self {
        Self { what: what.into(), measured, bound: f64::MIN..=most }
    }

    pub fn at_least(what: impl Into<String>, measured: f64, least: f64) -> Self {
        Self { what: what.into(), measured, bound: least..=f64::MAX }
    }

    pub fn is_met(&self) -> bool {
        self.bound.contains(&self.measured)
    }

    /// A row of the Markdown table of targets.
    pub fn row(&self) -> String {
        let Self { what, measured, bound } = self;
        let bound = if *bound.start() == f64::MIN {
            format!("at most {}", bound.end())
        } else {
            format!("at least {}", bound.start())
        };
        let verdict = if self.is_met() { "met" } else { "MISSED" };
        format!("| {what} | {measured:.2} | {bound} | {verdict} |")
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
