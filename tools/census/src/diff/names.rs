//! Compares the names of members, which generated code may spell differently from the schema.

use std::collections::{BTreeSet, HashMap};

use schema::Loss;
use schema::model::get_short_name;

use super::change::SymbolKind;
use super::outline::{Declaration, Member, MemberKey};

/// Returns `name` in lower case and without separators, which is the part that every generator preserves.
pub fn fold_name(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|character| character.to_ascii_lowercase()).collect()
}

pub fn fold_member_names(declaration: &Declaration) -> BTreeSet<String> {
    let prefix = fold_value_prefix(declaration);
    declaration.members.values().map(|member| fold_member_name(&member.name, &prefix)).collect()
}

/// Returns the prefix that a generator may strip from the values of an enum. It is empty for other declarations.
fn fold_value_prefix(declaration: &Declaration) -> String {
    if declaration.kind == SymbolKind::Enum { fold_name(get_short_name(&declaration.name)) } else { String::new() }
}

fn fold_member_name(name: &str, prefix: &str) -> String {
    fold_name(name).trim_start_matches(prefix).into()
}

/// Matches the member names of a pair of declarations, as exactly as both of their forms allow.
pub struct NameMatcher<'a> {
    old: &'a Declaration,
    new: &'a Declaration,
    /// The number of each new member by folded name; `None` if both sides have exact names.
    folded_numbers: Option<HashMap<String, i32>>,
}

impl<'a> NameMatcher<'a> {
    pub fn new(old: &'a Declaration, new: &'a Declaration) -> Self {
        let loss = if old.kind == SymbolKind::Enum { Loss::EnumValueNames } else { Loss::FieldNames };
        let folded_numbers = (old.losses | new.losses).contains(loss).then(|| {
            let prefix = fold_value_prefix(new);
            new.numbers.iter().map(|(name, &number)| (fold_member_name(name, &prefix), number)).collect()
        });
        Self { old, new, folded_numbers }
    }

    pub fn is_exact(&self) -> bool {
        self.folded_numbers.is_none()
    }

    pub fn is_same_name(&self, old: &Member, new: &Member) -> bool {
        if self.is_exact() || old.name == new.name {
            return old.name == new.name;
        }
        let (old, new) = (fold_name(&old.name), fold_name(&new.name));
        // Generators differ in the prefix that they strip from enum values.
        old == new || (self.old.kind == SymbolKind::Enum && (old.ends_with(&new) || new.ends_with(&old)))
    }

    /// Returns the number that the new declaration has for the name of `old`, if it differs from `key`.
    pub fn find_new_number(&self, key: &MemberKey, old: &Member) -> Option<i32> {
        let number = match &self.folded_numbers {
            None => self.new.numbers.get(&old.name).copied(),
            Some(_) if self.new.members.get(key).is_some_and(|new| self.is_same_name(old, new)) => None,
            Some(numbers) => {
                // Two old names may fold to one, and the number may belong to the other.
                let is_from_other_member = |&number: &i32| {
                    let members = [self.old, self.new].map(|side| side.members.get(&MemberKey::Number(number)));
                    matches!(members, [Some(old), Some(new)] if self.is_same_name(old, new))
                };
                let folded_name = fold_member_name(&old.name, &fold_value_prefix(self.old));
                numbers.get(&folded_name).copied().filter(|number| !is_from_other_member(number))
            }
        };
        number.filter(|&number| MemberKey::Number(number) != *key)
    }
}
