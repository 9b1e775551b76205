//! JSON objects with `json!`-like syntax that serialize directly from borrowed values.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;

pub(crate) const NULL: () = ();
pub(crate) const EMPTY_ARRAY: [(); 0] = [];

macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::Object(())$(.with($key, $value))*
    };
}
pub(crate) use object;

#[derive(Clone, Copy)]
pub(crate) struct Object<F>(pub F);

impl<F: Fields> Object<F> {
    pub fn with<T: Serialize>(self, key: &'static str, value: T) -> Object<impl Fields + use<F, T>> {
        self.with_optional(key, Some(value))
    }

    /// Adds `key` unless `value` is `None`, for which `with` would write `null`.
    pub fn with_optional<T: Serialize>(self, key: &'static str, value: Option<T>) -> Object<impl Fields + use<F, T>> {
        Object((self.0, Field(key, value)))
    }

    pub fn with_fields<G: Fields>(self, additional_fields: Object<G>) -> Object<(F, G)> {
        Object((self.0, additional_fields.0))
    }
}

impl<F: Fields> Serialize for Object<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.0.serialize_fields(&mut map)?;
        map.end()
    }
}

pub(crate) trait Fields {
    fn serialize_fields<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;
}

struct Field<T>(&'static str, Option<T>);

impl<T: Serialize> Fields for Field<T> {
    fn serialize_fields<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        self.1.as_ref().map_or(Ok(()), |value| map.serialize_entry(self.0, value))
    }
}

impl Fields for () {
    fn serialize_fields<M: SerializeMap>(&self, _map: &mut M) -> Result<(), M::Error> {
        Ok(())
    }
}

impl<A: Fields, B: Fields> Fields for (A, B) {
    fn serialize_fields<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        self.0.serialize_fields(map)?;
        self.1.serialize_fields(map)
    }
}

/// Serializes an iterator's items as an array.
pub(crate) struct IteratorArray<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for IteratorArray<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

pub(crate) fn append_value(buffer: &mut Vec<u8>, value: impl Serialize) {
    serde_json::to_writer(buffer, &value).expect("all keys are strings and writing to a Vec cannot fail");
}

pub(crate) fn to_vec(value: impl Serialize) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(512);
    append_value(&mut buffer, value);
    buffer
}

/// Returns `json` as a single-line raw value, or `None` unless it is a complete object.
pub(crate) fn parse_raw_object(json: &str) -> Option<Box<RawValue>> {
    let raw_value =
        serde_json::from_str::<&RawValue>(json).ok().filter(|raw_value| raw_value.get().starts_with('{'))?;
    match memchr::memchr2(b'\n', b'\r', json.as_bytes()) {
        Some(_) => RawValue::from_string(raw_value.get().replace(['\n', '\r'], " ")).ok(),
        None => Some(raw_value.to_owned()),
    }
}
