//! Feeds YAML to the derived types of [`super::schema`].
//!
//! It wraps the YAML deserializer to add what a derive cannot express: keys in any letter case, ignored key patterns,
//! environment overrides, and error messages that never quote a value, since any value may be a secret.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::{fmt, iter, slice};

use serde::de::value::MapDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use super::schema::{self, ConfigFile};

/// The largest edit distance at which a known key is suggested for an unknown one.
const MAX_TYPO_DISTANCE: usize = 2;
const MAX_QUOTED_KEY_BYTES: usize = 48;

#[derive(Debug, thiserror::Error)]
#[error("{location}: {message}")]
pub struct ParseError {
    location: String,
    message: String,
}

/// Looks up an environment variable by name.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct ParsedFile {
    pub contents: ConfigFile,
    pub unused_keys: Vec<String>,
    /// The names of the environment variables that override a key.
    pub environment_overrides: Vec<String>,
}

pub fn parse_file(text: &str, environment: Environment) -> Result<ParsedFile, ParseError> {
    let text = cli::strip_byte_order_mark(text);
    // The parser's messages for syntax errors are constants, unlike those for values, so only they are shown.
    if let Err(error) = yaml_serde::from_str::<IgnoredAny>(text) {
        return Err(ParseError { location: format_line(&error), message: format!("invalid YAML: {error}") });
    }
    // Where a list is allowed, the parser converts a scalar such as `4.10` to a number. The first pass finds those
    // values, and the second reads them as typed.
    let converted_values = RefCell::default();
    deserialize_file(text, environment, &converted_values)?;
    deserialize_file(text, environment, &converted_values)
}

fn deserialize_file(
    text: &str,
    environment: Environment,
    converted_values: &RefCell<HashSet<usize>>,
) -> Result<ParsedFile, ParseError> {
    let context = Context {
        environment,
        untyped_value_index: Cell::default(),
        converted_values,
        unused_keys: RefCell::default(),
        overrides: RefCell::default(),
        violation: OnceCell::new(),
    };
    match serde_path_to_error::deserialize(context.wrap_inner(yaml_serde::Deserializer::from_str(text))) {
        Ok(contents) => Ok(ParsedFile {
            contents,
            unused_keys: context.unused_keys.take(),
            environment_overrides: context.overrides.take().into_iter().map(|(_, variable)| variable).collect(),
        }),
        Err(error) => Err(context.describe_error(&error)),
    }
}

fn format_line(error: &yaml_serde::Error) -> String {
    format!("line {}", error.location().map_or(1, |location| location.line()))
}

/// What the innermost failing value or key violates.
enum Violation {
    Value { expected: String },
    Key { key: String, reason: String },
}

struct Context<'a> {
    environment: Environment<'a>,
    /// The number of `deserialize_any` calls so far, which identifies the current value in both passes.
    untyped_value_index: Cell<usize>,
    /// The indexes of the values that the parser converts to a number or a boolean.
    converted_values: &'a RefCell<HashSet<usize>>,
    unused_keys: RefCell<Vec<String>>,
    /// The path of each overridden key, with its variable's name.
    overrides: RefCell<Vec<(String, String)>>,
    violation: OnceCell<Violation>,
}

impl Context<'_> {
    fn wrap_inner<T>(&self, inner: T) -> Wrapper<'_, T> {
        Wrapper { inner, context: self, section: None }
    }

    /// Runs `deserialize` with the wrapped `visitor`, and on failure records what `visitor` expected.
    fn visit_value<'de, V: Visitor<'de>, E>(
        &self,
        visitor: V,
        section: Option<Section>,
        deserialize: impl FnOnce(Wrapper<'_, V>) -> Result<V::Value, E>,
    ) -> Result<V::Value, E> {
        let expected = (&visitor as &dyn de::Expected).to_string();
        deserialize(Wrapper { section, ..self.wrap_inner(visitor) }).inspect_err(|_| {
            self.violation.get_or_init(|| Violation::Value { expected });
        })
    }

    fn find_override(&self, section: Section, field: &str) -> Option<(String, String)> {
        let variable = schema::find_override_variable(section.name, field)?;
        let value = (self.environment)(&variable).filter(|value| !value.is_empty())?;
        Some((variable, value))
    }

    fn describe_error(&self, error: &serde_path_to_error::Error<yaml_serde::Error>) -> ParseError {
        let path = error.path().to_string();
        let location = match self.overrides.borrow().iter().find(|(key_path, _)| *key_path == path) {
            Some((_, variable)) => format!("environment variable {variable}"),
            None => format_line(error.inner()),
        };
        let message = match self.violation.get() {
            // The path of an error in a key ends in a placeholder.
            Some(Violation::Key { key, reason }) if is_quotable(key) => {
                format!("`{}{key}` {reason}", path.trim_end_matches('?'))
            }
            Some(Violation::Key { reason, .. }) => format!("a key on this line {reason}"),
            Some(Violation::Value { expected }) if path != "." => format!("`{path}` must be {expected}"),
            _ => "the file must be a mapping of `key: value` lines".to_owned(),
        };
        ParseError { location, message }
    }
}

/// Whether `key` looks like a configuration key. A token on a line of its own also parses as a key.
fn is_quotable(key: &str) -> bool {
    key.len() <= MAX_QUOTED_KEY_BYTES && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

/// A mapping with fixed keys: the name and fields of a derived struct.
#[derive(Clone, Copy)]
struct Section {
    name: &'static str,
    fields: &'static [&'static str],
}

/// Wraps a deserializer, visitor, seed or sequence, and passes `context` down to every nested value.
struct Wrapper<'a, T> {
    inner: T,
    context: &'a Context<'a>,
    /// Set on the visitor of a struct.
    section: Option<Section>,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Wrapper<'_, D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.context.untyped_value_index.update(|index| index + 1);
        if self.context.converted_values.borrow().contains(&self.context.untyped_value_index.get()) {
            return self.deserialize_str(visitor);
        }
        self.context.visit_value(visitor, None, |visitor| self.inner.deserialize_any(visitor))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.context.visit_value(visitor, None, |visitor| self.inner.deserialize_option(visitor))
    }

    /// Yields a scalar as it was typed, so that a password such as `1e5` does not become `100000.0`.
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.context.visit_value(visitor, None, |visitor| self.inner.deserialize_str(visitor))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        let section = Some(Section { name, fields });
        self.context.visit_value(visitor, section, |visitor| self.inner.deserialize_any(visitor))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char string bytes byte_buf unit unit_struct newtype_struct seq tuple
        tuple_struct map enum identifier ignored_any
    }
}

macro_rules! visit_converted_values {
    ($($method:ident: $value_type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $value_type) -> Result<V::Value, E> {
            self.context.converted_values.borrow_mut().insert(self.context.untyped_value_index.get());
            self.inner.visit_str(&value.to_string())
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Wrapper<'_, V> {
    type Value = V::Value;

    visit_converted_values!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.inner.expecting(formatter)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<V::Value, E> {
        self.inner.visit_str(text)
    }

    fn visit_none<E: de::Error>(self) -> Result<V::Value, E> {
        match self.section {
            Some(_) => self.visit_map(MapDeserializer::new(iter::empty::<((), ())>())),
            None => self.inner.visit_none(),
        }
    }

    fn visit_unit<E: de::Error>(self) -> Result<V::Value, E> {
        self.visit_none()
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<V::Value, D::Error> {
        self.inner.visit_some(self.context.wrap_inner(deserializer))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, sequence: A) -> Result<V::Value, A::Error> {
        match self.section {
            // A derived struct would accept its fields by position.
            Some(_) => Err(de::Error::invalid_type(de::Unexpected::Seq, &self)),
            None => self.inner.visit_seq(self.context.wrap_inner(sequence)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        let keys = KeyValidator { context: self.context, section: self.section, seen_keys: HashSet::new() };
        self.inner.visit_map(Entries { map, keys, remaining_fields: None, next_value: ValueSource::File })
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Wrapper<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(self.context.wrap_inner(deserializer))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Wrapper<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.inner.next_element_seed(self.context.wrap_inner(seed))
    }
}

/// Yields the file's entries of a mapping, then each field of its section that is absent or overridden.
struct Entries<'a, A> {
    map: A,
    keys: KeyValidator<'a>,
    /// Set once `map` is exhausted.
    remaining_fields: Option<slice::Iter<'static, &'static str>>,
    next_value: ValueSource,
}

enum ValueSource {
    File,
    Environment(String),
    Absent,
}

impl<'de, A: MapAccess<'de>> Entries<'_, A> {
    fn read_next_key(&mut self) -> Result<Option<String>, A::Error> {
        while self.remaining_fields.is_none() {
            match self.map.next_key_seed(&mut self.keys)? {
                Some(KeyAction::Read(key)) => return Ok(Some(key)),
                Some(KeyAction::Skip) => _ = self.map.next_value::<IgnoredAny>()?,
                None => {
                    self.remaining_fields = Some(self.keys.section.map_or(&[][..], |section| section.fields).iter())
                }
            }
        }
        let KeyValidator { context, section: Some(section), seen_keys } = &self.keys else { return Ok(None) };
        for field in self.remaining_fields.iter_mut().flatten() {
            self.next_value = match context.find_override(*section, field) {
                Some((variable, value)) => {
                    context.overrides.borrow_mut().push((format!("{}.{field}", section.name), variable));
                    ValueSource::Environment(value)
                }
                None if seen_keys.contains(*field) => continue,
                None => ValueSource::Absent,
            };
            return Ok(Some((*field).to_owned()));
        }
        Ok(None)
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entries<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let seed = self.keys.context.wrap_inner(seed);
        self.read_next_key()?.map(|key| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        let seed = self.keys.context.wrap_inner(seed);
        match &self.next_value {
            ValueSource::File => self.map.next_value_seed(seed),
            ValueSource::Environment(value) => seed.deserialize(value.as_str().into_deserializer()),
            ValueSource::Absent => seed.deserialize(().into_deserializer()),
        }
    }
}

/// Validates the keys of one mapping. It is a visitor because only an error raised there gets the key's line.
struct KeyValidator<'a> {
    context: &'a Context<'a>,
    section: Option<Section>,
    seen_keys: HashSet<String>,
}

enum KeyAction {
    Read(String),
    Skip,
}

impl KeyValidator<'_> {
    /// Returns the reason if `key` is invalid.
    fn validate_key(&mut self, key: &str) -> Result<KeyAction, String> {
        if !self.seen_keys.insert(key.to_owned()) {
            return Err("is given twice".to_owned());
        }
        let Some(section) = self.section else { return Ok(KeyAction::Read(key.to_owned())) };
        if section.fields.contains(&key) {
            let is_overridden = self.context.find_override(section, key).is_some();
            return Ok(if is_overridden { KeyAction::Skip } else { KeyAction::Read(key.to_owned()) });
        }
        let distances = section.fields.iter().map(|field| (strsim::damerau_levenshtein(key, field), field));
        // A typo takes precedence over the unused patterns, which also match a misspelled `gate_max_hold_seconds`.
        if let Some((..=MAX_TYPO_DISTANCE, field)) = distances.min() {
            return Err(format!("is not a known key; did you mean `{field}`?"));
        }
        let key_path = format!("{}.{key}", section.name);
        if !schema::is_unused_key(&key_path) {
            return Err(format!("is not a known key; expected {}", section.fields.join(", ")));
        }
        self.context.unused_keys.borrow_mut().push(key_path);
        Ok(KeyAction::Skip)
    }
}

impl<'de> DeserializeSeed<'de> for &mut KeyValidator<'_> {
    type Value = KeyAction;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<KeyAction, D::Error> {
        let context = self.context;
        deserializer.deserialize_str(self).inspect_err(|_| {
            context.violation.get_or_init(|| Violation::Key { key: "?".into(), reason: "must be a string".into() });
        })
    }
}

impl Visitor<'_> for &mut KeyValidator<'_> {
    type Value = KeyAction;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<KeyAction, E> {
        let key = if self.section.is_some() { text.to_ascii_lowercase().replace('-', "_") } else { text.to_owned() };
        self.validate_key(&key).map_err(|reason| {
            self.context.violation.get_or_init(|| Violation::Key { key, reason });
            E::custom("invalid key")
        })
    }
}
