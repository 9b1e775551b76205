//! Wall-clock time in Unix seconds.

pub(crate) const SECONDS_PER_MINUTE: i64 = 60;
pub(crate) const SECONDS_PER_HOUR: i64 = 3600;
pub(crate) const SECONDS_PER_DAY: i64 = 86_400;

pub(crate) fn get_unix_time() -> i64 {
    jiff::Timestamp::now().as_second()
}
