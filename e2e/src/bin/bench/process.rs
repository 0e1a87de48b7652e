//! What a process has used, from the text of its files in /proc.

use anyhow::Context;

/// From `task/*/schedstat`.
pub fn cpu_seconds(threads: &str) -> f64 {
    threads.lines().filter_map(|thread| thread.split_whitespace().next()?.parse::<f64>().ok()).sum::<f64>() / 1e9
}

/// From `status`, where `field` is `VmRSS` or its peak, `VmHWM`.
pub fn mebibytes(status: &str, field: &str) -> anyhow::Result<f64> {
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.trim().strip_suffix(" kB"));
    Ok(value.with_context(|| format!("no {field}"))?.parse::<f64>()? / 1024.0)
}
