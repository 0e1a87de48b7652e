//! Mutates good samples at random. `LULL_FUZZ=COUNT,SEED` sets how many inputs, and which.

use fastrand::Rng;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

const DEFAULT_COUNT_AND_SEED: (u64, u64) = (1000, 1);
const MAX_INPUT_BYTES: usize = 4096;
const EDGES: [&str; 14] =
    ["\0", "\r\n", "\n", " ", "\"", "\\", "é", "-1", "0", "65536", "18446744073709551616", "1e999", "null", "{"];

/// Calls `check` with each input, and names the one on which it panics.
pub fn fuzz(samples: &[&[u8]], mut check: impl FnMut(&[u8], &mut Rng)) {
    let asked = std::env::var("LULL_FUZZ")
        .ok()
        .and_then(|text| text.split_once(',').and_then(|(count, seed)| count.parse().ok().zip(seed.parse().ok())));
    let (count, seed) = asked.unwrap_or(DEFAULT_COUNT_AND_SEED);
    let mut rng = Rng::with_seed(seed);
    for _ in 0..count {
        let mut input = samples[rng.usize(..samples.len())].to_vec();
        for _ in 0..1 << rng.u8(..4) {
            mutate(&mut input, samples[rng.usize(..samples.len())], &mut rng);
        }
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| check(&input, &mut rng))) {
            eprintln!("the input was: {}", input.escape_ascii());
            resume_unwind(panic);
        }
    }
}

pub fn fuzz_text(samples: &[&str], mut check: impl FnMut(&str)) {
    let samples: Vec<&[u8]> = samples.iter().map(|sample| sample.as_bytes()).collect();
    fuzz(&samples, |input, _| check(&String::from_utf8_lossy(input)));
}

fn mutate(input: &mut Vec<u8>, other: &[u8], rng: &mut Rng) {
    let mut span = |of: &[u8], longest: usize| {
        let start = rng.usize(..=of.len());
        start..rng.usize(start..=of.len().min(start + longest))
    };
    let replaced = span(input, 6);
    let borrowed = span(other, 40);
    let new = match rng.u8(..8) {
        0 => return input.truncate(replaced.start),
        1 => Vec::new(),
        2 | 3 => vec![rng.u8(..)],
        4 | 5 => EDGES[rng.usize(..EDGES.len())].into(),
        _ => other[borrowed].into(),
    };
    input.splice(replaced, new);
    input.truncate(MAX_INPUT_BYTES);
}
