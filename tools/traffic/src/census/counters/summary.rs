//! Converts the counters to the lists of the report, each sorted by name.

use wire::MAX_DEPTH;

use super::{EnumCounters, FieldCounters, MessageCounters, TypeCounters};
use crate::census::drift::{DriftKey, DriftOccurrences, Symbol};
use crate::census::inference;
use crate::census::overlay::OverlayWriter;
use crate::census::report::{Drift, DriftKind, EnumCount, MemberCount, MessageCount};

impl TypeCounters {
    pub fn summarize_messages(&self) -> Vec<MessageCount> {
        let mut messages = Vec::new();
        for message in self.messages.iter().filter(|message| message.count > 0) {
            let (present_fields, absent_fields): (Vec<_>, Vec<_>) =
                message.fields.iter().partition(|field| field.count > 0);
            let build_member_count = |field: &FieldCounters| MemberCount {
                name: field.name.clone(),
                number: field.number as i32,
                count: field.count,
            };
            messages.push(MessageCount {
                name: message.descriptor.full_name().to_owned(),
                count: message.count,
                fields: present_fields.into_iter().map(build_member_count).collect(),
                absent_fields: absent_fields.into_iter().map(|field| field.name.clone()).collect(),
            });
        }
        messages.sort_by(|left, right| left.name.cmp(&right.name));
        messages
    }

    pub fn summarize_enums(&self) -> Vec<EnumCount> {
        let mut enums = Vec::new();
        for EnumCounters { descriptor, counts } in &self.enums {
            let build_member_count = |(&number, &count): (&i32, &u64)| {
                let value = descriptor.get_value(number).filter(|_| count > 0)?;
                Some(MemberCount { name: value.name().to_owned(), number, count })
            };
            let values = counts.iter().filter_map(build_member_count).collect();
            enums.push(EnumCount { name: descriptor.full_name().to_owned(), values });
        }
        enums.retain(|enum_count| !enum_count.values.is_empty());
        enums.sort_by(|left, right| left.name.cmp(&right.name));
        enums
    }

    pub fn write_overlay(&self, writer: &mut OverlayWriter) {
        let Some(declarations) = &self.unknown_declarations else { return };
        for (&type_index, shape) in &declarations.messages {
            writer.add_fields(&self.messages[type_index].descriptor, shape);
        }
        for key in self.drift_table.entries.keys() {
            if let (&Symbol::Enum(type_index), Some(number)) = (&key.symbol, key.number) {
                writer.add_enum_value(&self.enums[type_index].descriptor, number);
            }
        }
        declarations.methods.iter().for_each(|(path, shape)| writer.add_method(path, shape));
    }

    pub fn summarize_drift(&self) -> Vec<Drift> {
        let mut drift: Vec<_> = self
            .drift_table
            .entries
            .iter()
            .map(|(key, occurrences)| self.build_drift_entry(key, occurrences))
            .collect();
        drift.sort_by(|left, right| (left.kind, &left.symbol).cmp(&(right.kind, &right.symbol)));
        drift
    }

    fn build_drift_entry(&self, key: &DriftKey, occurrences: &DriftOccurrences) -> Drift {
        let DriftKey { kind, number, wire_type, .. } = *key;
        let (symbol, description, overlay) = match key.symbol {
            Symbol::Method(ref path) => (path.as_str(), "unknown method".to_owned(), None),
            Symbol::Enum(type_index) if let Some(name) = &key.name => {
                (self.enums[type_index].descriptor.full_name(), format!("unknown value {name} in JSON"), None)
            }
            Symbol::Message(type_index) if let Some(name) = &key.name => {
                (self.messages[type_index].descriptor.full_name(), format!("unknown field {name} in JSON"), None)
            }
            Symbol::Enum(type_index) => {
                let (descriptor, number) = (&self.enums[type_index].descriptor, number.unwrap_or_default());
                (
                    descriptor.full_name(),
                    format!("unknown value {number}"),
                    Some(inference::suggest_enum_value(descriptor, number)),
                )
            }
            Symbol::Message(type_index) => {
                let message = &self.messages[type_index];
                let unknown_field = number.zip(wire_type).filter(|_| kind == DriftKind::UnknownField);
                let overlay = unknown_field.map(|(number, wire_type)| {
                    occurrences.type_inference.suggest_field(&message.descriptor, number, wire_type)
                });
                (message.descriptor.full_name(), message.describe_drift(key), overlay)
            }
        };
        let recordings = occurrences.recordings.iter().map(|name| name.to_string()).collect();
        let DriftOccurrences { count, recording_count, .. } = *occurrences;
        Drift {
            kind,
            symbol: symbol.to_owned(),
            number,
            wire_type,
            description,
            count,
            recording_count,
            recordings,
            overlay,
        }
    }
}

impl MessageCounters {
    fn describe_drift(&self, &DriftKey { kind, number, wire_type, .. }: &DriftKey) -> String {
        let Some(number) = number else { return "not a valid message".to_owned() };
        let wire_type = wire_type.map(|wire_type| wire_type.to_string()).unwrap_or_default();
        let Some(index) = self.find_field_index(number as u32) else {
            return format!("unknown field {number} ({wire_type})");
        };
        let FieldCounters { name, expected_encoding: expected, .. } = &self.fields[index];
        let description = match kind {
            DriftKind::WrongWireType if wire_type.is_empty() => "arrived as another JSON type".to_owned(),
            DriftKind::WrongWireType => format!("arrived as {wire_type}, not {}", expected.wire_type),
            DriftKind::InvalidUtf8 => "is not UTF-8".to_owned(),
            DriftKind::DepthExceeded => format!("is nested more than {MAX_DEPTH} deep"),
            _ => "ends inside a packed number".to_owned(),
        };
        format!("field {number} ({name}) {description}")
    }
}
