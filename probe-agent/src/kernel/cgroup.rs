//! What this process's own cgroup says of its CPU limit.

use std::{fs::File, os::unix::fs::FileExt};

/// Where a container sees its own cgroup, under v1 and under v2.
const CPU_STATS: [&str; 2] = ["/sys/fs/cgroup/cpu/cpu.stat", "/sys/fs/cgroup/cpu.stat"];

/// The file stays open, since it is read at every tick.
pub struct CpuStat(File);

impl CpuStat {
    pub fn open() -> Option<Self> {
        CPU_STATS.into_iter().find_map(|path| File::open(path).ok()).map(Self)
    }

    /// In how many of the limit's periods the cgroup had used up its quota.
    pub fn throttled_periods(&self) -> Option<u64> {
        let mut text = [0; 512];
        let length = self.0.read_at(&mut text, 0).ok()?;
        throttled_periods(str::from_utf8(&text[..length]).ok()?)
    }
}

fn throttled_periods(stat: &str) -> Option<u64> {
    stat.lines().find_map(|line| line.strip_prefix("nr_throttled "))?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_of_cgroups_count_throttled_periods() {
        assert_eq!(throttled_periods("nr_periods 90\nnr_throttled 12\nthrottled_time 1093000000\n"), Some(12));
        let unlimited = "usage_usec 81002\nuser_usec 40000\nsystem_usec 41002\n";
        assert_eq!(throttled_periods(unlimited), None);
        assert_eq!(
            throttled_periods(&format!("{unlimited}nr_periods 90\nnr_throttled 7\nthrottled_usec 9\n")),
            Some(7)
        );
    }
}
