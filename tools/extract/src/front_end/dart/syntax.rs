//! Selects a syntax for each file: proto3, unless one of its declarations is valid only in proto2.

use std::collections::HashMap;

use schema::model::{Declaration, Field, FileProto, Label, Syntax, Type};

pub fn assign_syntax(protos: &mut [FileProto]) {
    let mut users_by_enum: HashMap<&str, Vec<usize>> = HashMap::new();
    let (mut is_proto2, mut pending_indexes) = (vec![false; protos.len()], Vec::new());
    for (index, proto) in protos.iter().enumerate() {
        let declarations = proto.list_declarations();
        let fields = declarations.iter().flat_map(|&declaration| match declaration {
            Declaration::Message(message) => &message.field[..],
            _ => &[],
        });
        if fields.clone().any(|field| field.proto3_optional == Some(true)) {
            continue;
        }
        for type_name in
            fields.filter(|field| field.r#type == Some(Type::Enum)).filter_map(|field| field.type_name.as_deref())
        {
            users_by_enum.entry(type_name.trim_start_matches('.')).or_default().push(index);
        }
        if declarations.into_iter().any(requires_proto2) {
            pending_indexes.push(index);
        }
    }
    // proto3 cannot use the enums of a proto2 file.
    while let Some(index) = pending_indexes.pop() {
        if !std::mem::replace(&mut is_proto2[index], true) {
            let symbols = protos[index].list_symbols();
            pending_indexes.extend(symbols.iter().filter_map(|(name, _)| users_by_enum.remove(&**name)).flatten());
        }
    }
    for (proto, is_proto2) in protos.iter_mut().zip(is_proto2) {
        proto.syntax = (!is_proto2).then(|| Syntax::Proto3.name().to_owned());
    }
}

fn requires_proto2(declaration: Declaration) -> bool {
    let is_proto2_field = |field: &Field| {
        field.label == Label::Required || field.default_value.is_some() || field.r#type == Some(Type::Group)
    };
    match declaration {
        Declaration::Message(message) => {
            !message.extension_range.is_empty() || message.field.iter().any(is_proto2_field)
        }
        Declaration::Enum(enumeration) => enumeration.value.first().is_some_and(|value| value.number != 0),
        Declaration::Extension(_) => true,
        Declaration::Service(_) => false,
    }
}
