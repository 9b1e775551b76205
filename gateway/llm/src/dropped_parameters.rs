//! The names of request parameters that have no effect.

const MAX_NAME_COUNT: usize = 32;
const MAX_NAME_CHARS: usize = 64;

/// An ordered set of parameter names, bounded and restricted to characters that are safe in a header or a log.
#[derive(Clone, Debug, Default)]
pub struct DroppedParameters(Vec<String>);

impl DroppedParameters {
    /// Continues a list that [`Self::into_names`] returned.
    pub fn from_names(names: Vec<String>) -> Self {
        Self(names)
    }

    /// Inserts a `name` that may be client input. Names beyond `MAX_NAME_COUNT` are replaced by one `...` entry.
    pub fn insert(&mut self, name: &str) {
        if self.0.len() >= MAX_NAME_COUNT {
            return self.insert_unique("...");
        }
        let is_safe = |character: char| character.is_ascii_alphanumeric() || "_-.[]".contains(character);
        let sanitize_char = |character| if is_safe(character) { character } else { '?' };
        self.insert_unique(&name.chars().take(MAX_NAME_CHARS).map(sanitize_char).collect::<String>());
    }

    /// Inserts a constant `name` if `is_dropped`. Constants are few, so the count limit does not apply to them.
    pub fn insert_if(&mut self, is_dropped: bool, name: &'static str) {
        if is_dropped {
            self.insert_unique(name);
        }
    }

    fn insert_unique(&mut self, name: &str) {
        if !self.0.iter().any(|existing_name| existing_name == name) {
            self.0.push(name.into());
        }
    }

    pub fn as_slice(&self) -> &[String] {
        &self.0
    }

    pub fn into_names(self) -> Vec<String> {
        self.0
    }
}
