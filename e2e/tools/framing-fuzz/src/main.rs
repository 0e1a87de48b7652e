//! Built for fuzzing, this is libFuzzer's target. Otherwise it writes the first corpus into a folder.
#![cfg_attr(fuzzing, no_main)]

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| lull_framing_fuzz::check(bytes));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let folder = std::env::args().nth(1).ok_or_else(|| std::io::Error::other("usage: lull-framing-fuzz FOLDER"))?;
    std::fs::create_dir_all(&folder)?;
    let mut samples = lull_framing_fuzz::SAMPLES.iter().enumerate();
    samples.try_for_each(|(index, sample)| std::fs::write(format!("{folder}/sample-{index}"), sample))
}
