//! Classifies changes to a field or an RPC by compatibility, following the language guide and buf's WIRE_JSON rules.

use schema::Loss;
use schema::model::{Label, Type, get_short_name};

use super::change::{ChangeReasons, SymbolKind};
use super::losses::Losses;
use super::outline::{Declaration, FieldDetail, Member, Outline, RpcDetail};
use super::pairs::DeclarationMapping;

/// Whether a new type can decode the data of an old one, in ascending order of severity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Compatibility {
    Identical,
    Renamed,
    Compatible,
    /// Compatible on the binary wire, but not in JSON.
    BinaryOnly,
    Incompatible,
}

impl Compatibility {
    fn add_reason(self, subject: &str, reasons: &mut ChangeReasons) {
        match self {
            Self::Identical => {}
            Self::Renamed => reasons.add_name_only_reason(format!("its {subject} has a new name")),
            Self::Compatible => reasons.add_name_only_reason(format!("another {subject}, encoded the same way")),
            Self::BinaryOnly => {
                reasons.add_json_reason(format!("another {subject}, encoded the same way except in JSON"))
            }
            Self::Incompatible => reasons.add_breaking_reason(format!("an incompatible {subject}")),
        }
    }
}

/// The rules for one pair of members.
pub struct MemberRules<'a> {
    pub pairs: &'a DeclarationMapping<'a>,
    pub old_losses: Losses,
    pub new_losses: Losses,
    /// Whether only the wire type of either member is known.
    pub is_unresolved: bool,
}

impl MemberRules<'_> {
    fn is_lost(&self, loss: Loss) -> bool {
        (self.old_losses | self.new_losses).contains(loss)
    }

    pub fn compare_rpcs(&self, old: &RpcDetail, new: &RpcDetail, reasons: &mut ChangeReasons) {
        if !self.is_unresolved {
            self.compare_named_types(&old.input, &new.input).add_reason("request type", reasons);
            self.compare_named_types(&old.output, &new.output).add_reason("response type", reasons);
        }
        if (old.is_client_streaming, old.is_server_streaming) != (new.is_client_streaming, new.is_server_streaming) {
            reasons.add_breaking_reason("its streaming changed");
        }
        if old.idempotency_level != new.idempotency_level && !self.is_lost(Loss::Options) {
            reasons.add_breaking_reason("its idempotency_level changed, which decides whether it is called by GET");
        }
    }

    /// Returns whether the change also affects messages that omit the field.
    pub fn compare_fields(&self, old: &FieldDetail, new: &FieldDetail, reasons: &mut ChangeReasons) -> bool {
        let compatibility = self.compare_map_types(old, new).unwrap_or_else(|| self.compare_field_types(old, new));
        compatibility.add_reason("type", reasons);
        let is_newly_required = self.compare_labels(old, new, reasons);
        match (old.is_utf8_validated, new.is_utf8_validated) {
            _ if self.is_lost(Loss::Presence) => {}
            (Some(false), Some(true)) => reasons.add_parsing_reason("invalid UTF-8 is now rejected"),
            (Some(true), Some(false)) => reasons.add_parsing_reason("invalid UTF-8 is no longer rejected"),
            _ => {}
        }
        let is_known = |outline: &Outline, field: &FieldDetail| {
            outline.find_declaration(&field.type_name).is_none_or(|declaration| !declaration.is_supplied)
        };
        let is_comparable = compatibility != Compatibility::Incompatible
            && !self.is_lost(Loss::Defaults)
            && !self.is_unresolved
            && (old.kind == Type::Enum) == (new.kind == Type::Enum)
            && is_known(self.pairs.old, old)
            && is_known(self.pairs.new, new);
        let has_default_changed =
            is_comparable && normalize_default(self.pairs.old, old) != normalize_default(self.pairs.new, new);
        if has_default_changed {
            reasons.add_breaking_reason("its default changed");
        }
        has_default_changed || is_newly_required
    }

    /// Returns whether the field became required.
    fn compare_labels(&self, old: &FieldDetail, new: &FieldDetail, reasons: &mut ChangeReasons) -> bool {
        let is_singular = old.label != Label::Repeated && new.label != Label::Repeated;
        let format_reason = || format!("was {}, is {}", old.label.keyword(), new.label.keyword());
        match (old.label, new.label) {
            _ if is_singular && self.is_lost(Loss::Presence) => return false,
            // A single value is a list of one. Numbers are excluded, because a singular field rejects a packed list.
            (Label::Optional, Label::Repeated) if !new.kind.is_packable() => reasons.add_json_reason(format_reason()),
            _ if old.label != new.label => reasons.add_breaking_reason(format_reason()),
            _ if old.has_presence != new.has_presence
                && old.kind.is_message() == new.kind.is_message()
                && old.oneof.is_none()
                && new.oneof.is_none()
                && !self.is_lost(Loss::Oneofs) =>
            {
                reasons.add_name_only_reason("its presence tracking changed")
            }
            _ => {}
        }
        old.label != new.label && new.label == Label::Required
    }

    fn compare_field_types(&self, old: &FieldDetail, new: &FieldDetail) -> Compatibility {
        let may_be_enum = |field: &FieldDetail, losses: Losses| {
            field.kind == Type::Enum || (field.kind == Type::Int32 && losses.contains(Loss::EnumLinks))
        };
        let may_be_message = |field: &FieldDetail, losses: Losses| {
            field.kind == Type::Message || (field.kind == Type::Bytes && losses.contains(Loss::MessageLinks))
        };
        if old.kind == new.kind && !self.is_unresolved {
            return self.compare_named_types(&old.type_name, &new.type_name);
        }
        if may_be_enum(old, self.old_losses) && may_be_enum(new, self.new_losses)
            || may_be_message(old, self.old_losses) && may_be_message(new, self.new_losses)
            || (self.is_unresolved || self.is_lost(Loss::ScalarTypes)) && old.kind.wire_type() == new.kind.wire_type()
        {
            return Compatibility::Identical;
        }
        const JSON_GROUPS: [&[Type]; 4] = [
            &[Type::Int32, Type::Uint32],
            &[Type::Int64, Type::Uint64],
            &[Type::Fixed32, Type::Sfixed32],
            &[Type::Fixed64, Type::Sfixed64],
        ];
        const BINARY_GROUPS: [&[Type]; 2] =
            [&[Type::Int32, Type::Uint32, Type::Int64, Type::Uint64, Type::Bool], &[Type::Sint32, Type::Sint64]];
        let contains_both = |group: &&[Type]| group.contains(&old.kind) && group.contains(&new.kind);
        if JSON_GROUPS.iter().any(contains_both) {
            Compatibility::Compatible
        } else if BINARY_GROUPS.iter().any(contains_both) || (old.kind, new.kind) == (Type::String, Type::Bytes) {
            // Bytes to string is incompatible, because the old bytes need not be UTF-8.
            Compatibility::BinaryOnly
        } else {
            Compatibility::Incompatible
        }
    }

    fn compare_named_types(&self, old_name: &str, new_name: &str) -> Compatibility {
        if old_name == new_name {
            return Compatibility::Identical;
        }
        let Some((old, new)) = self.pairs.old.find_declaration(old_name).zip(self.pairs.new.find_declaration(new_name))
        else {
            return Compatibility::Incompatible;
        };
        let has_inexact_name = (old.losses | new.losses).has_inexact_type_names();
        // The name of a missing type is derived from the code that refers to it.
        let is_inexact_placeholder = |declaration: &Declaration, losses: Losses| {
            declaration.is_placeholder && (losses.has_inexact_type_names() || losses.contains(Loss::MessageLinks))
        };
        if self.pairs.contains_pair(old_name, new_name) {
            if has_inexact_name { Compatibility::Identical } else { Compatibility::Renamed }
        } else if is_inexact_placeholder(old, self.old_losses) || is_inexact_placeholder(new, self.new_losses) {
            Compatibility::Identical
        } else if is_copy_of_enum(old, new) {
            Compatibility::Compatible
        } else if is_empty_message(old) && !new.is_placeholder && !new.members.values().any(Member::is_required) {
            // Most well-known types are not objects in JSON.
            if new.is_well_known() && !is_empty_message(new) {
                Compatibility::BinaryOnly
            } else {
                Compatibility::Compatible
            }
        } else {
            Compatibility::Incompatible
        }
    }

    /// A map is a repeated message with fields 1 and 2, regardless of that message's name.
    fn compare_map_types(&self, old: &FieldDetail, new: &FieldDetail) -> Option<Compatibility> {
        let old = self.pairs.old.find_declaration(&old.type_name)?;
        let new = self.pairs.new.find_declaration(&new.type_name)?;
        let compare_entry_field = |number| match old.find_field(number).zip(new.find_field(number)) {
            Some((old, new)) if old.label == new.label => self.compare_field_types(old, new),
            _ => Compatibility::Incompatible,
        };
        let entry_compatibility = match (old.is_map_entry, new.is_map_entry) {
            (false, false) => return None,
            (true, true) => Compatibility::Identical,
            _ if old.members.len() > 2 => Compatibility::Incompatible,
            _ => Compatibility::BinaryOnly,
        };
        Some(entry_compatibility.max(compare_entry_field(1)).max(compare_entry_field(2)))
    }
}

/// Whether `new` is an enum with the same short name as `old`, and with all of its values.
fn is_copy_of_enum(old: &Declaration, new: &Declaration) -> bool {
    let has_all_values = || old.numbers.iter().all(|(name, number)| new.numbers.get(name) == Some(number));
    old.kind == SymbolKind::Enum && get_short_name(&old.name) == get_short_name(&new.name) && has_all_values()
}

/// Whether `declaration` is known to have no fields, and never had any.
fn is_empty_message(declaration: &Declaration) -> bool {
    declaration.kind == SymbolKind::Message
        && declaration.members.is_empty()
        && declaration.reserved_numbers.is_empty()
        && !declaration.is_placeholder
        && !declaration.losses.contains(Loss::UnusedMembers)
}

/// Returns the default of `field` in a normalized form, or `None` for the zero value.
fn normalize_default(outline: &Outline, field: &FieldDetail) -> Option<String> {
    if field.kind == Type::Enum && field.label != Label::Repeated {
        let enumeration = outline.find_declaration(&field.type_name)?;
        let name = field.default_value.as_ref().unwrap_or(&enumeration.first_value);
        return enumeration.numbers.get(name).filter(|&&number| number != 0).map(|number| number.to_string());
    }
    let text = field.default_value.as_deref()?;
    let text = match field.kind {
        Type::String | Type::Bytes => return (!text.is_empty()).then(|| text.into()),
        Type::Bool => u8::from(text == "true").to_string(),
        Type::Float | Type::Double => text.parse::<f64>().map_or_else(|_| text.into(), |number| number.to_string()),
        _ => text.into(),
    };
    Some(text).filter(|text| text != "0")
}
