//! Validation that every descriptor passes before it is used.
//!
//! Names are printed unquoted, so they must be identifiers. Full names are copied per symbol, so they are bounded.

use super::codec::{MAX_NESTING_DEPTH, ParseError};
use super::enums::Type;
use super::messages::{Field, FileProto};
use super::walk::Declaration;

const MAX_FULL_NAME_BYTES: usize = 1024;

fn reject_descriptor<T>(reason: String) -> Result<T, ParseError> {
    Err(ParseError::Invalid(reason))
}

pub fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn check_identifier(name: &str) -> Result<(), ParseError> {
    if is_identifier(name) { Ok(()) } else { reject_descriptor(format!("{name:.80?} is not a valid name")) }
}

fn check_full_name(name: &str) -> Result<(), ParseError> {
    check_name_length(name.len())?;
    if name.split('.').all(is_identifier) {
        Ok(())
    } else {
        reject_descriptor(format!("{name:?} is not a valid full name"))
    }
}

fn check_name_length(length: usize) -> Result<(), ParseError> {
    if length <= MAX_FULL_NAME_BYTES {
        Ok(())
    } else {
        reject_descriptor(format!("a full name is longer than {MAX_FULL_NAME_BYTES} bytes"))
    }
}

impl FileProto {
    pub(crate) fn check_descriptor(&self) -> Result<(), ParseError> {
        if self.name.is_empty() {
            return reject_descriptor("a file descriptor has no name".into());
        }
        check_name_length(self.name.len())?;
        if let Some(syntax) = self.syntax.as_deref().filter(|name| !name.is_empty() && *name != self.syntax().name()) {
            return reject_descriptor(format!("{:?} has the unknown syntax {syntax:?}", self.name));
        }
        if !self.package().is_empty() {
            check_full_name(self.package())?;
        }
        self.iter_top_level().try_for_each(|item| check_declaration(item, self.package().len(), 1))
    }
}

fn check_declaration(item: Declaration<'_>, scope_length: usize, depth: usize) -> Result<(), ParseError> {
    let length = scope_length + 1 + item.name().len();
    check_name_length(length)?;
    check_identifier(item.name())?;
    item.iter_type_references().try_for_each(|(name, _)| check_full_name(name.strip_prefix('.').unwrap_or(name)))?;
    item.fields().iter().try_for_each(|field| check_field(field, item))?;
    match item {
        Declaration::Message(_) if depth > MAX_NESTING_DEPTH => Err(ParseError::TooDeep),
        Declaration::Message(message) => {
            message.oneof_decl.iter().try_for_each(|oneof| check_identifier(&oneof.name))?;
            message.iter_children().try_for_each(|child| check_declaration(child, length, depth + 1))
        }
        Declaration::Enum(enumeration) => enumeration.value.iter().try_for_each(|value| check_identifier(&value.name)),
        Declaration::Service(service) => service.method.iter().try_for_each(|method| check_identifier(&method.name)),
        Declaration::Extension(_) => Ok(()),
    }
}

fn check_field(field: &Field, owner: Declaration<'_>) -> Result<(), ParseError> {
    check_identifier(&field.name)?;
    let oneof_count = if let Declaration::Message(message) = owner { message.oneof_decl.len() } else { 0 };
    let reason = if field.type_name.is_some() != (field.field_type().is_message() || field.field_type() == Type::Enum) {
        "a `type` that does not match its `type_name`"
    } else if field.extendee.is_some() != matches!(owner, Declaration::Extension(_)) {
        "a missing or misplaced extendee"
    } else if field.oneof_index.is_some_and(|position| position as usize >= oneof_count) {
        "a oneof that is not declared"
    } else if field.number < 1 {
        "no valid number"
    } else {
        return Ok(());
    };
    reject_descriptor(format!("the field {} has {reason}", field.name))
}
