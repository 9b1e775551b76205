//! The wall clock, for times that are stored or that the upstream reports.

/// Returns the current time in Unix seconds.
pub fn get_unix_time() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs().cast_signed())
}
