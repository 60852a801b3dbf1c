//! Peak memory. The benchmarks of `advice` and `learning` include this file too.

/// The most memory that process `id` has had, as Linux tells it.
pub fn peak_memory(id: u32) -> String {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap_or("unknown")
        .trim()
        .to_owned()
}
