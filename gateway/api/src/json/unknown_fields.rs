//! Collects a struct's unknown fields without the buffering of `#[serde(flatten)]`.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};
use serde_json::value::RawValue;

/// Exceeds the number of dropped parameters that are reported.
const MAX_UNKNOWN_FIELD_COUNT: usize = 64;

/// The names and JSON text of unknown fields, excluding those that are `null`.
pub(crate) type UnknownFields<'a> = Vec<(Cow<'a, str>, &'a str)>;

/// Formats `fields` as one `name: value` line each, for a model to read.
pub(crate) fn format_fields(fields: &[(Cow<str>, &str)]) -> String {
    fields.iter().map(|(name, json)| format!("{name}: {json}")).collect::<Vec<_>>().join("\n")
}

/// A deserialized struct and the unknown fields of its JSON object.
#[derive(Default)]
pub(crate) struct WithUnknownFields<'a, T>(pub T, pub UnknownFields<'a>);

impl<T> From<T> for WithUnknownFields<'_, T> {
    fn from(value: T) -> Self {
        Self(value, UnknownFields::new())
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for WithUnknownFields<'a, T> {
    fn deserialize<D: Deserializer<'de>>(inner: D) -> Result<Self, D::Error> {
        let mut unknown_fields = UnknownFields::new();
        let value =
            T::deserialize(UnknownFieldCollector { inner, known_fields: &[], unknown_fields: &mut unknown_fields })?;
        Ok(Self(value, unknown_fields))
    }
}

/// Wraps, successively, the deserializer, the struct's visitor, and the `MapAccess` passed between them.
struct UnknownFieldCollector<'s, 'de, T> {
    inner: T,
    known_fields: &'static [&'static str],
    unknown_fields: &'s mut UnknownFields<'de>,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for UnknownFieldCollector<'_, 'de, D> {
    type Error = D::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        known_fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_map(UnknownFieldCollector {
            inner: visitor,
            known_fields,
            unknown_fields: self.unknown_fields,
        })
    }

    fn deserialize_any<V: Visitor<'de>>(self, _visitor: V) -> Result<V::Value, D::Error> {
        Err(D::Error::custom("only a struct has extra fields"))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for UnknownFieldCollector<'_, 'de, V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(UnknownFieldCollector {
            inner: map,
            known_fields: self.known_fields,
            unknown_fields: self.unknown_fields,
        })
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for UnknownFieldCollector<'_, 'de, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct BorrowedKey<'a>(#[serde(borrow)] Cow<'a, str>);

        while let Some(BorrowedKey(key)) = self.inner.next_key()? {
            if self.known_fields.contains(&&*key) {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            let value = self.inner.next_value::<&RawValue>()?.get();
            if value != "null" && self.unknown_fields.len() < MAX_UNKNOWN_FIELD_COUNT {
                self.unknown_fields.push((key, value));
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.inner.next_value_seed(seed)
    }
}
