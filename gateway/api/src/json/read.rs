//! Deserializes a request body into typed fields in one pass.
//!
//! The wire types are flat structs that are matched on `type` afterwards. Serde's tagged and untagged enums would
//! buffer every value, and cannot contain raw JSON.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::surrogates;
use crate::request_error::RequestError;

/// The limit across all arrays of a request. A deserialized empty object occupies 100 times its JSON size.
const MAX_ENTRY_COUNT: usize = 250_000;

thread_local! {
    /// The array entries read by the current [`parse_body`] call. Derived `Deserialize` code cannot carry a counter.
    static ENTRY_COUNT: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn strip_bom(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

/// Converts `body` to text for [`parse_body`], removing a byte order mark and replacing lone surrogates.
pub(crate) fn decode_utf8(body: &[u8]) -> Result<Cow<'_, str>, RequestError> {
    match str::from_utf8(strip_bom(body)) {
        Ok(text) => Ok(surrogates::replace_lone_surrogates(text)),
        Err(error) => Err(RequestError::new("", format!("the request body is not UTF-8: {error}"))),
    }
}

pub(crate) fn parse_body<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, RequestError> {
    ENTRY_COUNT.set(0);
    serde_json::from_str(text).map_err(|error| {
        ENTRY_COUNT.set(0);
        // Path tracking allocates for every key, so it runs only after a failure.
        let tracked_result = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let path = tracked_result
            .err()
            .filter(|path_error| path_error.path().iter().len() > 0)
            .map(|path_error| path_error.path().to_string());
        let path = path.unwrap_or_default();
        if error.is_data() {
            RequestError::new(path, error.to_string())
        } else if error.to_string().starts_with("recursion limit") {
            RequestError::new(path, "the request is nested more than 128 levels deep")
        } else {
            RequestError::new(path.trim_end_matches(['.', '?']), format!("the request body is not valid JSON: {error}"))
        }
    })
}

/// An array whose entries count toward [`MAX_ENTRY_COUNT`]. `null` deserializes as an empty array.
pub(crate) struct BoundedList<T>(pub Vec<T>);

impl<T> From<BoundedList<T>> for Vec<T> {
    fn from(list: BoundedList<T>) -> Self {
        list.0
    }
}

impl<T> Default for BoundedList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for BoundedList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct BoundedListVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for BoundedListVisitor<T> {
            type Value = BoundedList<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an array")
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(BoundedList::default())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, sequence: A) -> Result<Self::Value, A::Error> {
                collect_entries(sequence).map(BoundedList)
            }
        }

        deserializer.deserialize_any(BoundedListVisitor(PhantomData))
    }
}

/// A field that may be a string, an array or an object. A single object deserializes as a one-element array.
#[derive(Default)]
pub(crate) enum StringOrList<T> {
    #[default]
    Absent,
    Text(String),
    Entries(Vec<T>),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for StringOrList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct StringOrListVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for StringOrListVisitor<T> {
            type Value = StringOrList<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string, an array or an object")
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(StringOrList::Absent)
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(StringOrList::Text(text.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, sequence: A) -> Result<Self::Value, A::Error> {
                collect_entries(sequence).map(StringOrList::Entries)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                count_entry()?;
                Ok(StringOrList::Entries(vec![T::deserialize(MapAccessDeserializer::new(map))?]))
            }
        }

        deserializer.deserialize_any(StringOrListVisitor(PhantomData))
    }
}

impl<T> StringOrList<T> {
    /// Returns the entries. A string becomes the single entry that `from_text` builds.
    pub fn into_vec(self, from_text: impl FnOnce(String) -> T) -> Vec<T> {
        match self {
            Self::Absent => Vec::new(),
            Self::Text(text) => vec![from_text(text)],
            Self::Entries(entries) => entries,
        }
    }

    pub fn into_objects(self) -> Vec<T> {
        if let Self::Entries(entries) = self { entries } else { Vec::new() }
    }

    pub fn into_first(self, from_text: impl FnOnce(String) -> T) -> Option<T> {
        self.into_vec(from_text).into_iter().next()
    }
}

fn collect_entries<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(mut sequence: A) -> Result<Vec<T>, A::Error> {
    // Most arrays contain one large struct, and a default `Vec` would allocate capacity for four.
    let mut entries = Vec::with_capacity(1);
    while let Some(entry) = sequence.next_element()? {
        count_entry()?;
        entries.push(entry);
    }
    Ok(entries)
}

fn count_entry<E: Error>() -> Result<(), E> {
    match ENTRY_COUNT.replace(ENTRY_COUNT.get() + 1) {
        ..MAX_ENTRY_COUNT => Ok(()),
        _ => Err(E::custom(format_args!("a request may have at most {MAX_ENTRY_COUNT} entries in all its arrays"))),
    }
}
