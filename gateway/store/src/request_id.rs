//! The request identifier.

use std::{
    fmt,
    str::FromStr,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
};

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Error;

const SERIAL_BITS: u32 = 20;

/// The `X-Request-Id`, such as `20270102-173539-123-0a1b2`: the start time in UTC to the millisecond, then a serial.
///
/// The serials of each millisecond start at a random number, which avoids collisions when the clock is set back or two
/// gateways share a state directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(crate) i64);

impl RequestId {
    pub fn generate() -> Self {
        static LAST_ID: AtomicI64 = AtomicI64::new(0);
        let candidate_id =
            Self::from_unix_ms(Timestamp::now().as_millisecond()).0 + fastrand::i64(0..1 << (SERIAL_BITS - 1));
        // A clock reading up to one second behind `last_id` continues its serials, so concurrent threads stay ordered.
        let compute_next_id = |last_id| {
            if (0..1000).contains(&(Self(last_id).unix_ms() - Self(candidate_id).unix_ms())) {
                last_id + 1
            } else {
                candidate_id
            }
        };
        Self(compute_next_id(LAST_ID.update(Relaxed, Relaxed, compute_next_id)))
    }

    /// Returns the lowest id of the millisecond `unix_ms`.
    pub fn from_unix_ms(unix_ms: i64) -> Self {
        Self(unix_ms.clamp(0, i64::MAX >> SERIAL_BITS) << SERIAL_BITS)
    }

    /// The start time of the request in Unix milliseconds.
    pub fn unix_ms(self) -> i64 {
        self.0 >> SERIAL_BITS
    }

    fn parse_id(text: &str) -> Option<Self> {
        let (time, serial) = text.rsplit_once('-')?;
        let (time, millisecond) = time.rsplit_once('-')?;
        let second = Offset::UTC.to_timestamp(DateTime::strptime("%Y%m%d-%H%M%S", time).ok()?).ok()?;
        let base_id = Self::from_unix_ms(second.as_millisecond() + i64::from(millisecond.parse::<u16>().ok()?));
        let id = Self(base_id.0 | i64::from(u32::from_str_radix(serial, 16).ok()?));
        id.to_string().eq_ignore_ascii_case(text).then_some(id)
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let datetime = Offset::UTC.to_datetime(Timestamp::from_millisecond(self.unix_ms()).unwrap_or_default());
        let date = i32::from(datetime.year()) * 10_000 + i32::from(datetime.month()) * 100 + i32::from(datetime.day());
        let time =
            i32::from(datetime.hour()) * 10_000 + i32::from(datetime.minute()) * 100 + i32::from(datetime.second());
        write!(formatter, "{date:08}-{time:06}-{:03}-{:05x}", datetime.millisecond(), self.0 & ((1 << SERIAL_BITS) - 1))
    }
}

impl FromStr for RequestId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse_id(text).ok_or_else(|| {
            Error::InvalidInput("invalid request id: expected the form 20270102-173539-123-0a1b2".into())
        })
    }
}

impl Serialize for RequestId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for RequestId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_ids_increase_numerically_and_lexically() {
        let ids: Vec<_> = (0..10_000).map(|_| RequestId::generate()).collect();
        assert!(ids.is_sorted_by(
            |previous_id, next_id| previous_id < next_id && previous_id.to_string() < next_id.to_string()
        ));
    }

    #[test]
    fn id_text_encodes_start_time() {
        let id: RequestId = "20270102-173539-123-0a1b2".parse().unwrap();
        assert_eq!(id.unix_ms(), 1_798_911_339_123);
        assert_eq!(id.to_string(), "20270102-173539-123-0a1b2");
    }

    #[test]
    fn parser_rejects_malformed_ids() {
        for text in ["", "../x", "20270102-173539", "20271302-173539-123-0a1b2", "20270102-173539-123-10a1b2"] {
            assert!(text.parse::<RequestId>().is_err(), "{text}");
        }
    }
}
