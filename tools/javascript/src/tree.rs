//! The syntax tree that generators read, and the values that the evaluator records in it.
//!
//! The tree is much smaller than oxc's: types and parentheses are erased, identifiers point to their variables, and
//! constructs that minifiers interchange (`if` and `?:`, blocks and commas) have one form. It lives in one arena.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::{iter, ptr};

use oxc_allocator::{Allocator, ArenaHashMap, ArenaVec};
pub use oxc_ast::ast::{AssignmentOperator, BinaryOperator, LogicalOperator};

use crate::limits::ReadBudget;

/// The name of a spread element in [`Kind::Object`].
pub const SPREAD_NAME: &str = "...";

/// An object with more properties than this has a hash index.
const MAX_UNINDEXED_PROPERTIES: usize = 12;

/// The number of bytes of a searched function that count as one list element.
const BYTES_PER_ELEMENT: usize = 8;

/// The maximum length of a chain of getters or parent objects. Either may be cyclic.
const MAX_CHAIN_LENGTH: usize = 64;

pub struct Node<'a> {
    pub kind: Kind<'a>,
    value: Cell<Value<'a>>,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    /// The node's value is the constant. Includes `!0`, `-1`, `void 0` and templates without substitutions.
    Literal,
    Identifier(&'a Variable<'a>),
    This,
    /// `object.name` or `object["name"]`.
    Member(&'a Node<'a>, &'a str),
    /// `object[key]`.
    Index(&'a Node<'a>, &'a Node<'a>),
    Call(&'a Node<'a>, &'a [Node<'a>]),
    New(&'a Node<'a>, &'a [Node<'a>]),
    Array(&'a [Node<'a>]),
    /// The name of a computed property is empty.
    Object(&'a [(&'a str, Node<'a>)]),
    /// The members of a TypeScript `enum` declaration.
    Enum(&'a [(&'a str, Node<'a>)]),
    Function(&'a Function<'a>),
    /// The members, as assignments to `this.name` and `this.prototype.name`.
    Class(&'a [Node<'a>]),
    /// `target = value`, or a declaration with an initializer.
    Assign(&'a Node<'a>, &'a Node<'a>),
    /// `target += value` and the like.
    Update(AssignmentOperator, &'a Node<'a>, &'a Node<'a>),
    Binary(BinaryOperator, &'a Node<'a>, &'a Node<'a>),
    Logical(LogicalOperator, &'a Node<'a>, &'a Node<'a>),
    /// An `if` statement or a conditional expression: the test and the two branches.
    If(&'a Node<'a>, &'a Node<'a>, Option<&'a Node<'a>>),
    /// A block or a comma expression.
    Block(&'a [Node<'a>]),
    Switch(&'a Node<'a>, &'a [Case<'a>]),
    /// The parts of any loop's header in source order, then its body.
    /// `for (variable of iterable)` and `for (variable in iterable)` have the parts `variable` and `iterable`.
    Loop(&'a [Node<'a>]),
    Return(Option<&'a Node<'a>>),
    Break,
    Continue,
    Throw(&'a Node<'a>),
    /// The exports of the module with this specifier.
    Import(&'a str),
    /// Any other construct, with the expressions and statements that it contains.
    Other(&'a [Node<'a>]),
}

pub struct Case<'a> {
    /// `None` for `default`.
    pub test: Option<Node<'a>>,
    pub body: &'a [Node<'a>],
}

pub struct Function<'a> {
    /// The offset and the length of the function in the text of its script.
    pub offset: usize,
    pub size_bytes: usize,
    /// `None` for a destructuring pattern.
    pub parameters: &'a [Option<&'a Variable<'a>>],
    /// An arrow function's expression body is one [`Kind::Return`].
    pub body: &'a [Node<'a>],
    pub is_arrow: bool,
    /// The returned value, or `None` until the evaluator enters the body.
    pub result: Cell<Option<Value<'a>>>,
}

/// One binding after scope analysis. Variables compare by identity.
#[derive(Default)]
pub struct Variable<'a> {
    pub name: &'a str,
    pub is_global: bool,
    pub is_parameter: Cell<bool>,
    pub write_count: Cell<u32>,
    pub value: Cell<Value<'a>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Value<'a> {
    #[default]
    Unknown,
    Nullish,
    Boolean(bool),
    Number(f64),
    String(&'a str),
    Object(&'a Object<'a>),
}

/// An object, array, function or class. Objects compare by identity.
pub struct Object<'a> {
    pub origin: Origin<'a>,
    /// The index of the script that created the object.
    pub script_index: usize,
    /// The name of the first variable that was assigned the object.
    pub variable_name: Cell<Option<&'a str>>,
    /// The first object and property that were assigned the object.
    pub parent: Cell<Option<(&'a Object<'a>, &'a str)>>,
    /// Whether the object is the exports of a module, which may have replaced the initial ones.
    pub is_exports: Cell<bool>,
    read_budget: &'a ReadBudget,
    properties: RefCell<ArenaVec<'a, (&'a str, Property<'a>)>>,
    property_index: Cell<Option<&'a RefCell<ArenaHashMap<'a, &'a str, usize>>>>,
}

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The literal, function, class, call or `new` expression that created the object.
    Node(&'a Node<'a>),
    /// The exports of a module of the input.
    Exports,
    /// The exports of a module that the input lacks, with its specifier.
    External(&'a str),
    /// An object that the code uses without visibly creating it, such as a global or a member of an external module.
    Implicit,
    /// A bundler's `require`, with browserify's map from specifiers to module ids.
    Require(Option<&'a Node<'a>>),
    /// The result of wrapping a function, as esbuild does with a module that is initialised on demand.
    Wrapper(&'a Function<'a>),
}

#[derive(Clone, Copy)]
pub enum Property<'a> {
    Value(Value<'a>),
    /// The identifier or member expression that a getter returns.
    Getter(&'a Node<'a>),
}

macro_rules! impl_identity {
    ($($name:ident),*) => {$(
        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                ptr::eq(self, other)
            }
        }

        impl Eq for $name<'_> {}

        impl Hash for $name<'_> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                ptr::hash(self, state);
            }
        }
    )*};
}

impl_identity!(Variable, Object, Function);

impl<'a> Node<'a> {
    pub fn new(kind: Kind<'a>) -> Self {
        Self { kind, value: Cell::default() }
    }

    pub fn from_constant(value: Value<'a>) -> Self {
        Self { kind: Kind::Literal, value: Cell::new(value) }
    }

    /// The value that the node had when the evaluator visited it. Function bodies are visited after all modules.
    pub fn value(&self) -> Value<'a> {
        self.value.get()
    }

    pub fn set_value(&self, value: Value<'a>) {
        self.value.set(value);
    }

    /// Calls `visit_child` for each direct child in source order, including the statements of a function.
    pub fn for_each_child(&self, mut visit_child: impl FnMut(&'a Node<'a>)) {
        match self.kind {
            Kind::Literal | Kind::Identifier(_) | Kind::This | Kind::Break | Kind::Continue | Kind::Import(_) => {}
            Kind::Member(child, _) | Kind::Throw(child) => visit_child(child),
            Kind::Return(argument) => argument.into_iter().for_each(visit_child),
            Kind::Index(left, right)
            | Kind::Assign(left, right)
            | Kind::Update(_, left, right)
            | Kind::Binary(_, left, right)
            | Kind::Logical(_, left, right) => [left, right].into_iter().for_each(visit_child),
            Kind::Call(callee, arguments) | Kind::New(callee, arguments) => {
                iter::once(callee).chain(arguments).for_each(visit_child);
            }
            Kind::Array(children)
            | Kind::Class(children)
            | Kind::Block(children)
            | Kind::Loop(children)
            | Kind::Other(children) => children.iter().for_each(visit_child),
            Kind::Object(members) | Kind::Enum(members) => members.iter().for_each(|(_, child)| visit_child(child)),
            Kind::Function(function) => function.body.iter().for_each(visit_child),
            Kind::If(test, consequent, alternate) => {
                [test, consequent].into_iter().chain(alternate).for_each(visit_child)
            }
            Kind::Switch(discriminant, cases) => {
                visit_child(discriminant);
                cases.iter().flat_map(|case| case.test.iter().chain(case.body)).for_each(visit_child);
            }
        }
    }

    /// Returns this node and its descendants in pre-order. Does not recurse, so any depth is safe.
    pub fn iter_descendants(&'a self) -> impl Iterator<Item = &'a Node<'a>> {
        let mut stack = vec![self];
        iter::from_fn(move || {
            let node = stack.pop()?;
            let start_index = stack.len();
            node.for_each_child(|child| stack.push(child));
            stack[start_index..].reverse();
            Some(node)
        })
    }

    /// Returns the current value of an identifier or a member expression, in at most `step_count` steps.
    fn read_current_value(&self, step_count: &mut usize) -> Value<'a> {
        let Some(remaining_count) = step_count.checked_sub(1) else { return Value::Unknown };
        *step_count = remaining_count;
        match self.kind {
            Kind::Identifier(variable) if !variable.is_global => variable.value.get(),
            Kind::Member(object, name) => {
                let object = object.read_current_value(step_count).as_object();
                object.and_then(|object| object.find_property(name)).map_or_default(|it| it.read_value(step_count))
            }
            _ => self.value(),
        }
    }
}

impl<'a> Function<'a> {
    pub fn iter_descendants(&self) -> impl Iterator<Item = &'a Node<'a>> + use<'a> {
        self.body.iter().flat_map(Node::iter_descendants)
    }
}

impl<'a> Property<'a> {
    fn read_value(self, step_count: &mut usize) -> Value<'a> {
        match self {
            Self::Value(value) => value,
            Self::Getter(node) => node.read_current_value(step_count),
        }
    }
}

impl<'a> Value<'a> {
    pub fn as_object(self) -> Option<&'a Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    pub fn as_str(self) -> Option<&'a str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(self) -> Option<bool> {
        if let Self::Boolean(flag) = self { Some(flag) } else { None }
    }

    /// Returns the number if it is an exact `i32`.
    pub fn as_i32(self) -> Option<i32> {
        if let Self::Number(number) = self {
            (f64::from(number as i32) == number).then_some(number as i32)
        } else {
            None
        }
    }

    pub fn is_true(self) -> bool {
        self == Self::Boolean(true)
    }

    /// Returns the expression that created this object.
    pub fn as_origin_kind(self) -> Option<Kind<'a>> {
        if let Origin::Node(node) = self.as_object()?.origin { Some(node.kind) } else { None }
    }

    pub fn as_function(self) -> Option<&'a Function<'a>> {
        if let Kind::Function(function) = self.as_origin_kind()? { Some(function) } else { None }
    }

    /// Returns a function whose body the caller will search. Many objects may share it, so each search is charged.
    pub fn read_function(self) -> Option<&'a Function<'a>> {
        let function = self.as_function()?;
        self.as_object()?.read_budget.charge_elements(function.size_bytes / BYTES_PER_ELEMENT).then_some(function)
    }

    /// Returns the elements of an array literal.
    pub fn as_array(self) -> Option<&'a [Node<'a>]> {
        let Kind::Array(elements) = self.as_origin_kind()? else { return None };
        self.as_object()?.read_budget.charge_elements(elements.len()).then_some(elements)
    }

    /// Returns the value of the property `name`, or [`Value::Unknown`].
    pub fn get(self, name: &str) -> Self {
        self.as_object().map_or_default(|object| object.get(name))
    }

    /// Returns the properties in the order of their first assignment.
    pub fn list_properties(self) -> Vec<(&'a str, Self)> {
        let properties = self.as_object().map_or_default(Object::list_raw_properties);
        properties.into_iter().map(|(name, property)| (name, property.read_value(&mut { MAX_CHAIN_LENGTH }))).collect()
    }

    /// Returns the result of a thunk, a function without parameters that defers a reference. Returns others unchanged.
    pub fn unwrap_thunk(self) -> Self {
        let thunk = self.as_function().filter(|function| function.parameters.is_empty());
        thunk.and_then(|function| function.result.get()).unwrap_or(self)
    }
}

impl<'a> Object<'a> {
    pub fn new(
        origin: Origin<'a>,
        script_index: usize,
        capacity: usize,
        read_budget: &'a ReadBudget,
        arena: &'a Allocator,
    ) -> Self {
        Self {
            origin,
            script_index,
            variable_name: Cell::default(),
            parent: Cell::default(),
            read_budget,
            is_exports: Cell::new(matches!(origin, Origin::Exports | Origin::External(_))),
            properties: RefCell::new(ArenaVec::with_capacity_in(capacity, &arena)),
            property_index: Cell::default(),
        }
    }

    /// Returns the value of the property `name`, or [`Value::Unknown`].
    pub fn get(&self, name: &str) -> Value<'a> {
        self.find_property(name).map_or_default(|property| property.read_value(&mut { MAX_CHAIN_LENGTH }))
    }

    pub fn find_property(&self, name: &str) -> Option<Property<'a>> {
        self.find_property_position(name).map(|position| self.properties.borrow()[position].1)
    }

    pub fn list_raw_properties(&self) -> Vec<(&'a str, Property<'a>)> {
        let properties = self.properties.borrow();
        if self.read_budget.charge_elements(properties.len()) { properties.to_vec() } else { Vec::new() }
    }

    pub fn starts_with_getter(&self) -> bool {
        matches!(self.properties.borrow().first(), Some((_, Property::Getter(_))))
    }

    pub fn set_property(&self, name: &'a str, property: Property<'a>, arena: &'a Allocator) {
        if let Some(position) = self.find_property_position(name) {
            self.properties.borrow_mut()[position].1 = property;
            return;
        }
        let mut properties = self.properties.borrow_mut();
        properties.push((name, property));
        if let Some(index) = self.property_index.get() {
            index.borrow_mut().insert(name, properties.len() - 1);
        } else if properties.len() > MAX_UNINDEXED_PROPERTIES {
            let positions = properties.iter().enumerate().map(|(position, (name, _))| (*name, position));
            self.property_index.set(Some(arena.alloc(RefCell::new(ArenaHashMap::from_iter_in(positions, arena)))));
        }
    }

    /// Returns the outermost parent and the property names that lead from it to this object.
    pub fn find_access_path(&'a self) -> (&'a Self, Vec<&'a str>) {
        let (mut root, mut names) = (self, Vec::new());
        while let Some((parent, name)) = root.parent.get().filter(|_| names.len() < MAX_CHAIN_LENGTH) {
            names.push(name);
            root = parent;
        }
        names.reverse();
        (root, names)
    }

    /// For a member of a module that the input lacks, returns the module's specifier and the path of the member.
    pub fn find_external_path(&'a self) -> Option<(&'a str, Vec<&'a str>)> {
        let (root, names) = self.find_access_path();
        match (self.origin, root.origin) {
            (Origin::Implicit, Origin::External(specifier)) => Some((specifier, names)),
            _ => None,
        }
    }

    fn find_property_position(&self, name: &str) -> Option<usize> {
        match self.property_index.get() {
            Some(index) => index.borrow().get(name).copied(),
            None => self.properties.borrow().iter().position(|(other_name, _)| *other_name == name),
        }
    }
}

/// A `Call` or `New` expression.
#[derive(Clone, Copy)]
pub struct CallSite<'a> {
    pub node: &'a Node<'a>,
    pub callee: &'a Node<'a>,
    pub arguments: &'a [Node<'a>],
    pub script_index: usize,
    /// The function that contains the call, or the class if that function is its constructor.
    pub owner: Option<&'a Object<'a>>,
}

/// The result of evaluating all scripts. The order of each list is deterministic.
#[derive(Default)]
pub struct Program<'a> {
    /// The text of each script, and its exports.
    pub scripts: Vec<(&'a str, Value<'a>)>,
    pub objects: Vec<&'a Object<'a>>,
    pub calls: Vec<CallSite<'a>>,
    pub missing_paths: BTreeSet<String>,
}
