//! Reads fields from a decoder, which has one branch for each field number.

use schema::model::Type;

use super::pattern::{
    find_returned_variable, is_member, match_comparison, match_method_call, match_property, unwrap_sequence,
};
use crate::declaration::{Cardinality, Field, FieldType, Reference, parse_scalar_type};
use crate::tree::{AssignmentOperator, BinaryOperator, Function, Kind, LogicalOperator, Node, Variable};

/// The statements that decode one field.
pub struct Branch<'a> {
    pub number: i32,
    statements: &'a [Node<'a>],
}

impl<'a> Branch<'a> {
    pub fn iter_descendants(&self) -> impl Iterator<Item = &'a Node<'a>> + use<'a> {
        self.statements.iter().flat_map(Node::iter_descendants)
    }
}

/// Returns the outermost branches in `statements` that are selected by an expression that satisfies `is_field_number`.
pub fn list_branches<'a>(statements: &'a [Node<'a>], is_field_number: fn(&Node<'a>) -> bool) -> Vec<Branch<'a>> {
    let mut branches = Vec::new();
    statements.iter().for_each(|statement| collect_branches(statement, is_field_number, &mut branches));
    branches
}

fn collect_branches<'a>(node: &'a Node<'a>, is_field_number: fn(&Node<'a>) -> bool, branches: &mut Vec<Branch<'a>>) {
    let (test, consequent, alternate) = match node.kind {
        Kind::Switch(discriminant, cases) if is_field_number(unwrap_sequence(discriminant)) => {
            return branches.extend(cases.iter().filter_map(|case| {
                Some(Branch { number: case.test.as_ref()?.value().as_i32()?, statements: case.body })
            }));
        }
        // A minifier turns a switch with few cases into conditionals.
        Kind::If(test, consequent, alternate) => (Some(test), Some(consequent), alternate),
        Kind::Logical(LogicalOperator::And, test, consequent) => (Some(test), Some(consequent), None),
        Kind::Logical(LogicalOperator::Or, test, alternate) => (Some(test), None, Some(alternate)),
        _ => (None, None, None),
    };
    if let Some((number, is_equality)) = test.and_then(|test| match_number_test(test, is_field_number))
        && let (Some(branch), remainder) = if is_equality { (consequent, alternate) } else { (alternate, consequent) }
    {
        branches.push(Branch { number, statements: std::slice::from_ref(branch) });
        remainder.into_iter().for_each(|remainder| collect_branches(remainder, is_field_number, branches));
    } else {
        node.for_each_child(|child| collect_branches(child, is_field_number, branches));
    }
}

/// Returns the field number that `test` begins by comparing with, and whether the comparison is an equality.
fn match_number_test<'a>(test: &'a Node<'a>, is_field_number: fn(&Node<'a>) -> bool) -> Option<(i32, bool)> {
    let mut test = unwrap_sequence(test);
    while let Kind::Logical(_, left, _) = test.kind {
        test = unwrap_sequence(left);
    }
    let comparison = match_comparison(test).filter(|comparison| is_field_number(comparison.operand))?;
    Some((comparison.constant.as_i32()?, comparison.is_equality))
}

/// Returns whether `node` is `tag >>> 3` or `tag >>>= 3`.
fn is_shifted_tag(node: &Node<'_>) -> bool {
    match node.kind {
        Kind::Binary(BinaryOperator::ShiftRightZeroFill, _, shift)
        | Kind::Update(AssignmentOperator::ShiftRightZeroFill, _, shift) => shift.value().as_i32() == Some(3),
        _ => false,
    }
}

/// Returns whether `function` calls a protobuf.js-style reader to skip unknown fields, as even an empty decoder does.
pub fn is_decoder(function: &Function<'_>) -> bool {
    let has_member = |name| function.iter_descendants().any(|node| is_member(node, name));
    has_member("pos") && (has_member("skip") || has_member("skipType"))
}

/// Returns the fields that `decoder` reads with a protobuf.js-style reader, under their JavaScript names.
pub fn read_decoder_fields<'a>(decoder: &Function<'a>) -> Option<Vec<Field<'a>>> {
    let branches = list_branches(decoder.body, is_shifted_tag);
    branches.iter().map(|branch| read_field(branch, find_returned_variable(decoder)?)).collect()
}

fn read_field<'a>(branch: &Branch<'a>, message: &Variable<'a>) -> Option<Field<'a>> {
    let mut properties = branch.iter_descendants().filter_map(|node| match_property(node, message));
    let property = properties.find(|name| *name != "$unknowns")?;
    let mut value_types = Vec::new();
    branch.statements.iter().for_each(|statement| collect_value_types(statement, &mut value_types));
    let mut field = Field::new(property, branch.number, value_types.pop().unwrap_or(FieldType::Unknown));

    for node in branch.iter_descendants() {
        match node.kind {
            Kind::Member(target, "push" | "set") | Kind::Index(target, _) if is_member(target, property) => {
                field.cardinality = Cardinality::Repeated;
                // A map's entry is either decoded inline, key first, or by a message type of its own.
                if let (Kind::Index(..), Some(FieldType::Scalar(key_type))) = (node.kind, value_types.first()) {
                    field.r#type = FieldType::Map(*key_type, Box::new(field.r#type));
                    break;
                }
            }
            Kind::Object([("$case", member), ..]) => {
                field.oneof = Some(std::mem::replace(&mut field.name, member.value().as_str()?.to_owned()));
            }
            _ => {}
        }
    }
    Some(field)
}

/// Appends the types of the values that `node` reads, excluding tags and lengths.
fn collect_value_types<'a>(node: &'a Node<'a>, value_types: &mut Vec<FieldType<'a>>) {
    if let Kind::Binary(BinaryOperator::Addition, ..) = node.kind {
        return;
    }
    if let Kind::Loop(parts) = node.kind
        && let [key, value] = &list_branches(parts, is_shifted_tag)[..]
    {
        return [key, value].iter().flat_map(|it| it.statements).for_each(|it| collect_value_types(it, value_types));
    }
    if let Some(call) = match_method_call(node) {
        let reference = Reference::Value(call.receiver.value());
        let value_type = match (call.name, call.arguments) {
            ("decode", [_, length, ..]) if match_method_call(length).is_some() => Some(FieldType::Message(reference)),
            // A group has no length.
            ("decode", [_, ..]) => Some(FieldType::Group(reference)),
            ("stringVerify", []) => Some(FieldType::Scalar(Type::String)),
            (name, []) => parse_scalar_type(name).map(FieldType::Scalar),
            _ => None,
        };
        if let Some(value_type) = value_type {
            return value_types.push(value_type);
        }
    }
    node.for_each_child(|child| collect_value_types(child, value_types));
}
