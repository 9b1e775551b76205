//! Reads fields from an encoder that calls a protobuf.js-style writer: `writer.uint32(tag).string(message.name)`.
//!
//! Minifiers rewrite an encoder's control flow but cannot reorder its writes, so the analysis follows the writes in
//! evaluation order.

use schema::model::Type;

use super::pattern::{
    MethodCall, find_parameter, is_member, match_comparison, match_method_call, match_property, match_variable,
    unwrap_sequence,
};
use crate::declaration::{Cardinality, Field, FieldType, Reference, parse_scalar_type};
use crate::tree::{Function, Kind, Node, Value, Variable};

const LENGTH_DELIMITED: u32 = 2;
const START_GROUP: u32 = 3;
const END_GROUP: u32 = 4;

/// The position of a write in the encoder's control flow.
#[derive(Clone, Copy, Default)]
struct Context {
    is_in_loop: bool,
    /// Whether the innermost condition only tests that a value is set.
    has_presence: bool,
}

struct EncoderReader<'a> {
    message: &'a Variable<'a>,
    writer: &'a Variable<'a>,
    fields: Vec<Field<'a>>,
    /// The property of `message` that was read last.
    property: &'a str,
    /// The member of a oneof that the `$case` of `property` was compared with.
    oneof_member: Option<&'a str>,
    /// The tag of the current field, until its value is written.
    tag: Option<u32>,
    /// Whether a tag was written inside the current field, which makes the field a map.
    is_in_map_entry: bool,
    key_type: Option<Type>,
}

/// Returns the fields that `encoder` writes, under their JavaScript names.
pub fn read_encoder_fields<'a>(encoder: &Function<'a>) -> Option<Vec<Field<'a>>> {
    let mut reader = EncoderReader {
        message: find_parameter(encoder, 0)?,
        writer: find_parameter(encoder, 1)?,
        fields: Vec::new(),
        property: "",
        oneof_member: None,
        tag: None,
        is_in_map_entry: false,
        key_type: None,
    };
    encoder.body.iter().for_each(|statement| reader.visit_node(statement, Context::default()));
    Some(reader.fields)
}

impl<'a> EncoderReader<'a> {
    fn visit_node(&mut self, node: &'a Node<'a>, context: Context) {
        match node.kind {
            Kind::If(test, consequent, alternate) => {
                self.visit_branches(test, [consequent].into_iter().chain(alternate), context);
            }
            Kind::Logical(_, test, branch) => self.visit_branches(test, [branch], context),
            Kind::Switch(discriminant, cases) => {
                self.visit_node(discriminant, context);
                for case in cases {
                    self.oneof_member = case.test.as_ref().and_then(|test| test.value().as_str());
                    case.body.iter().for_each(|statement| self.visit_node(statement, context));
                }
            }
            // A minifier moves preceding statements into a loop's header, so only the body repeats.
            Kind::Loop([header @ .., body]) => {
                header.iter().for_each(|part| self.visit_node(part, context));
                self.visit_node(body, Context { is_in_loop: true, ..context });
            }
            // The callback of `forEach`.
            Kind::Function(_) => {
                node.for_each_child(|child| self.visit_node(child, Context { is_in_loop: true, ..context }));
            }
            _ => node.for_each_child(|child| self.visit_node(child, context)),
        }
        if let Some(name) = match_property(node, self.message) {
            self.property = name;
        } else if let Some(comparison) = match_comparison(node).filter(|found| tests_oneof_case(found.operand)) {
            self.oneof_member = comparison.constant.as_str().or(self.oneof_member);
        } else if let Some(call) = match_method_call(node) {
            self.visit_call(&call, context);
        }
    }

    fn visit_branches(
        &mut self,
        test: &'a Node<'a>,
        branches: impl IntoIterator<Item = &'a Node<'a>>,
        context: Context,
    ) {
        self.visit_node(test, context);
        let has_presence = match_comparison(unwrap_sequence(test)).is_some_and(|it| it.constant == Value::Nullish);
        branches.into_iter().for_each(|branch| self.visit_node(branch, Context { has_presence, ..context }));
    }

    fn visit_call(&mut self, call: &MethodCall<'a>, context: Context) {
        match (call.name, call.arguments) {
            ("encode", [_, writer, ..]) if self.is_writer(writer) => {
                let reference = Reference::Value(call.receiver.value());
                let field_type = if self.tag.is_some_and(|tag| tag & 7 == START_GROUP) {
                    FieldType::Group(reference)
                } else {
                    FieldType::Message(reference)
                };
                self.add_field(field_type, context);
            }
            _ if !self.is_writer(call.receiver) => {}
            ("uint32", [tag]) if let (Kind::Literal, Value::Number(tag)) = (tag.kind, tag.value()) => {
                // Some versions compute tags with signed shifts.
                self.record_tag(tag as i64 as u32);
            }
            (name, [_]) if let Some(scalar_type) = parse_scalar_type(name) => {
                if self.is_in_map_entry && self.key_type.is_none() {
                    self.key_type = Some(scalar_type);
                } else {
                    self.add_field(FieldType::Scalar(scalar_type), context);
                }
            }
            // `int32s(values)` and the like write a packed field.
            (name, [_]) if let Some(scalar_type) = name.strip_suffix('s').and_then(parse_scalar_type) => {
                self.add_field(FieldType::Scalar(scalar_type), Context { is_in_loop: true, ..context });
            }
            ("fork", []) => {}
            // The value was written by a method that is not known.
            _ => self.add_field(FieldType::Unknown, context),
        }
    }

    /// Returns whether `node` is the writer, or a chain of calls that returns it.
    fn is_writer(&self, mut node: &'a Node<'a>) -> bool {
        while let Some(call) = match_method_call(node) {
            node = match (call.name, call.arguments) {
                ("encode", [_, writer, ..]) => writer,
                _ => call.receiver,
            };
        }
        // A minifier may merge the assignment of a default writer into the first write.
        while let Kind::Assign(target, _) | Kind::Logical(_, target, _) | Kind::Update(_, target, _) = node.kind {
            node = target;
        }
        match_variable(node) == Some(self.writer)
    }

    fn record_tag(&mut self, tag: u32) {
        if self.tag.is_some() {
            self.is_in_map_entry = true;
        } else if tag & 7 != END_GROUP {
            self.tag = Some(tag);
        }
    }

    fn add_field(&mut self, value_type: FieldType<'a>, context: Context) {
        let Some(tag) = self.tag.take() else { return };
        let mut field = Field::new(self.property, (tag >> 3) as i32, value_type);
        self.is_in_map_entry = false;
        if let Some(key_type) = self.key_type.take() {
            field.r#type = FieldType::Map(key_type, Box::new(field.r#type));
        }
        if let Some(member) = self.oneof_member.take() {
            field.oneof = Some(std::mem::replace(&mut field.name, member.to_owned()));
        } else if context.is_in_loop {
            mark_repeated(&mut field, tag & 7 == LENGTH_DELIMITED);
        } else if context.has_presence && matches!(field.r#type, FieldType::Scalar(_)) {
            field.cardinality = Cardinality::Optional;
        }
        self.fields.push(field);
    }
}

/// Returns whether `operand` reads `$case`, also where `?.` was transpiled to a conditional.
fn tests_oneof_case<'a>(operand: &'a Node<'a>) -> bool {
    match operand.kind {
        Kind::If(_, _, Some(alternate)) => is_member(alternate, "$case"),
        _ => is_member(operand, "$case"),
    }
}

/// Makes `field` repeated, and records `is_packed` if its type can be packed.
pub fn mark_repeated(field: &mut Field<'_>, is_packed: bool) {
    field.cardinality = Cardinality::Repeated;
    if matches!(field.r#type, FieldType::Scalar(scalar) if scalar.is_packable()) {
        field.is_packed = Some(is_packed);
    }
}
