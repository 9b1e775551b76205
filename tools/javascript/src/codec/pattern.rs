//! Matches the small expressions that encoders and decoders consist of.

use crate::tree::{BinaryOperator, Function, Kind, LogicalOperator, Node, Value, Variable};

/// A call of the form `receiver.name(arguments)`.
pub struct MethodCall<'a> {
    pub receiver: &'a Node<'a>,
    pub name: &'a str,
    pub arguments: &'a [Node<'a>],
}

/// A comparison with `==`, `!=` or their strict forms.
pub struct Comparison<'a> {
    /// The operand that is compared with `constant`. Minifiers put it on either side.
    pub operand: &'a Node<'a>,
    pub constant: Value<'a>,
    pub is_equality: bool,
}

pub fn match_method_call<'a>(node: &Node<'a>) -> Option<MethodCall<'a>> {
    let Kind::Call(callee, arguments) = node.kind else { return None };
    let Kind::Member(receiver, name) = callee.kind else { return None };
    Some(MethodCall { receiver, name, arguments })
}

pub fn match_comparison<'a>(node: &Node<'a>) -> Option<Comparison<'a>> {
    let Kind::Binary(operator, left, right) = node.kind else { return None };
    let (operand, constant) = if matches!(left.kind, Kind::Literal) { (right, left) } else { (left, right) };
    let is_equality = matches!(operator, BinaryOperator::Equality | BinaryOperator::StrictEquality);
    operator.is_equality().then(|| Comparison { operand, constant: constant.value(), is_equality })
}

pub fn match_variable<'a>(node: &Node<'a>) -> Option<&'a Variable<'a>> {
    if let Kind::Identifier(variable) = node.kind { Some(variable) } else { None }
}

/// Returns `name` if `node` is `variable.name`.
pub fn match_property<'a>(node: &Node<'a>, variable: &Variable<'a>) -> Option<&'a str> {
    let Kind::Member(object, name) = node.kind else { return None };
    (match_variable(object)? == variable).then_some(name)
}

/// Returns whether `node` is `object.name` for any object.
pub fn is_member(node: &Node<'_>, name: &str) -> bool {
    matches!(node.kind, Kind::Member(_, member_name) if member_name == name)
}

/// Returns `node` without the expressions that precede it in a comma expression.
pub fn unwrap_sequence<'a>(mut node: &'a Node<'a>) -> &'a Node<'a> {
    while let Kind::Block([.., last]) = node.kind {
        node = last;
    }
    node
}

pub fn find_parameter<'a>(function: &Function<'a>, index: usize) -> Option<&'a Variable<'a>> {
    *function.parameters.get(index)?
}

/// Returns the variable that the last `return` statement of `function` returns.
pub fn find_returned_variable<'a>(function: &Function<'a>) -> Option<&'a Variable<'a>> {
    let returns = function.iter_descendants().filter_map(|node| match node.kind {
        Kind::Return(argument) => argument,
        _ => None,
    });
    let result = unwrap_sequence(returns.last()?);
    match result.kind {
        Kind::Logical(LogicalOperator::Or, left, _) => match_variable(left),
        _ => match_variable(result),
    }
}

/// Returns each result of `match_node` in `function`, with the property of the first parameter that was read last.
/// A converter such as `toObject` tests a property before it converts it, so that property is the converted field.
pub fn list_matches_by_property<'a, T>(
    function: Value<'a>,
    match_node: impl Fn(&'a Node<'a>) -> Option<T>,
) -> Vec<(&'a str, T)> {
    let Some(function) = function.read_function() else { return Vec::new() };
    let Some(parameter) = find_parameter(function, 0) else { return Vec::new() };
    let mut property = None;
    let matches = function.iter_descendants().filter_map(|node| {
        property = match_property(node, parameter).or(property);
        Some((property?, match_node(node)?))
    });
    matches.collect()
}
