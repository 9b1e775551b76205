//! Rewrites proto3 and editions files as proto2 with the same wire format, for tools that support only proto2.

mod groups;

use foldhash::HashSet;

pub(crate) use self::groups::inline_groups;
use crate::features::Features;
use crate::model::{Enum, Field, FileProto, Label, Message, OptionTarget, Syntax, Type, get_short_name, tag};

/// Counts of the semantics that proto2 cannot express. Neither changes how a value is encoded.
#[derive(Clone, Copy, Default)]
pub(crate) struct LoweringLosses {
    /// Fields that did not track whether they were set.
    pub implicit_presence_count: usize,
    /// Enums that accepted unknown numbers.
    pub open_enum_count: usize,
}

/// Converts `file` to proto2, with explicit `required`, `packed` and `group` where its syntax or features implied them.
///
/// A delimited field becomes a group of its message type, which descriptors allow but source does not.
pub fn lower_to_proto2(file: &FileProto) -> FileProto {
    let mut lowered_file = file.clone();
    lower_in_place(&mut lowered_file);
    lowered_file
}

pub(crate) fn lower_in_place(file: &mut FileProto) -> LoweringLosses {
    let mut losses = LoweringLosses::default();
    let syntax = file.syntax();
    if syntax == Syntax::Proto2 {
        return losses;
    }
    let features = Features::from_file(file);
    file.message_type.iter_mut().for_each(|message| losses.lower_message(message, features));
    file.enum_type.iter_mut().for_each(|enumeration| losses.lower_enum(enumeration, features));
    file.extension.iter_mut().for_each(|field| losses.lower_field(field, features, false));
    if syntax.is_editions() {
        file.for_each_options_mut(|_, target, options| {
            options.retain_numbers(|number| number != target.get_features_number())
        });
    }
    file.dependency.append(&mut file.option_dependency);
    (file.syntax, file.edition) = (None, None);
    losses
}

impl LoweringLosses {
    fn lower_message(&mut self, message: &mut Message, inherited_features: Features) {
        let features = inherited_features.apply_overrides(OptionTarget::Message, &message.options);
        let is_map_entry = message.is_map_entry();
        let map_entry_names: HashSet<_> = message
            .nested_type
            .iter()
            .filter(|nested_type| nested_type.is_map_entry())
            .map(|nested_type| &*nested_type.name)
            .collect();
        let get_oneof_features =
            |oneof: &crate::model::Oneof| features.apply_overrides(OptionTarget::Oneof, &oneof.options);
        let oneof_features: Vec<_> = message.oneof_decl.iter().map(get_oneof_features).collect();
        for field in &mut message.field {
            let features =
                field.oneof_index.and_then(|position| oneof_features.get(position as usize)).unwrap_or(&features);
            let is_map = field.is_repeated() && map_entry_names.contains(get_short_name(field.type_name()));
            self.lower_field(field, *features, is_map_entry || is_map);
        }
        // Synthetic oneofs come last, so no index moves.
        let real_oneof_count = message
            .field
            .iter()
            .filter_map(|field| field.oneof_index)
            .max()
            .map_or(0, |last_index| last_index as usize + 1);
        message.oneof_decl.truncate(real_oneof_count);
        message.visibility = None;
        message.extension.iter_mut().for_each(|field| self.lower_field(field, features, false));
        message.nested_type.iter_mut().for_each(|nested_type| self.lower_message(nested_type, features));
        message.enum_type.iter_mut().for_each(|enumeration| self.lower_enum(enumeration, features));
    }

    /// Maps and their entries are never delimited and have no field presence.
    fn lower_field(&mut self, field: &mut Field, inherited_features: Features, is_in_map: bool) {
        let features = inherited_features.apply_overrides(OptionTarget::Field, &field.options);
        let is_plain = !is_in_map && !field.is_repeated() && field.oneof_index.is_none() && field.extendee.is_none();
        if is_plain && features.is_required() {
            field.label = Label::Required;
        }
        self.implicit_presence_count +=
            usize::from(is_plain && !features.has_explicit_presence() && !field.field_type().is_message());
        if field.proto3_optional.take() == Some(true) {
            field.oneof_index = None;
        }
        let is_packable = field.is_repeated() && field.field_type().is_packable();
        if is_packable && features.is_packed() && field.options.get_flag(tag::PACKED).is_none() {
            field.options.set_flag(tag::PACKED);
        }
        if field.field_type() == Type::Message && features.is_delimited() && !is_in_map {
            field.r#type = Some(Type::Group);
        }
    }

    fn lower_enum(&mut self, enumeration: &mut Enum, inherited_features: Features) {
        self.open_enum_count +=
            usize::from(!inherited_features.apply_overrides(OptionTarget::Enum, &enumeration.options).is_enum_closed());
        enumeration.visibility = None;
    }
}
