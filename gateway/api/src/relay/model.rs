//! Reads the `model` field of a request body.

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::json::strip_bom;

/// Returns the top-level `model` of `body`. Parsing stops at that key, which most clients send first.
pub fn find_model(body: &[u8]) -> Option<String> {
    struct ModelVisitor<'a>(&'a mut Option<String>);

    impl<'de> Visitor<'de> for ModelVisitor<'_> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(key) = map.next_key::<String>()? {
                if key == "model" {
                    *self.0 = map.next_value()?;
                    break;
                }
                map.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut model = None;
    // Stopping early causes an error, which is ignored. The handler of a malformed body reports its own error.
    let _ = serde_json::Deserializer::from_slice(strip_bom(body)).deserialize_map(ModelVisitor(&mut model));
    model
}

/// Whether `body` has exactly one `model` key, ignoring case. Most providers use the last duplicate, and some match
/// keys case-insensitively.
pub fn has_single_model_key(body: &[u8]) -> bool {
    struct ModelKeyCounter;

    impl<'de> Visitor<'de> for ModelKeyCounter {
        type Value = usize;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<usize, A::Error> {
            let mut key_count = 0;
            while let Some((key, IgnoredAny)) = map.next_entry::<String, _>()? {
                key_count += usize::from(key.eq_ignore_ascii_case("model"));
            }
            Ok(key_count)
        }
    }

    matches!(serde_json::Deserializer::from_slice(strip_bom(body)).deserialize_map(ModelKeyCounter), Ok(1))
}
