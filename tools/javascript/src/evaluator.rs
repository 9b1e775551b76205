//! Determines the value of each expression that is a constant or an object, without executing the code.
//!
//! Every node is visited once, in source order: loops do not repeat, and both branches of a condition are visited, so
//! the time is linear. A function body is visited when it is called as part of a module's initialisation, and
//! otherwise after all modules. Helpers of compilers and bundlers are recognised by their arguments, since minifiers
//! rename them.

use std::collections::VecDeque;
use std::mem;

use foldhash::HashMap;
use oxc_allocator::Allocator;

use crate::limits::ReadBudget;
use crate::lower::Module;
use crate::modules::{BundledModule, ModuleIndex, is_require_function};
use crate::tree::{
    AssignmentOperator, BinaryOperator, CallSite, Function, Kind, LogicalOperator, Node, Object, Origin, Program,
    Property, SPREAD_NAME, Value, Variable,
};

/// Calls and imports deeper than this many nodes are deferred, so that the stack does not grow with their chains.
const MAX_CALL_DEPTH: usize = 8192;

/// Evaluates the scripts with these paths. A script that could not be parsed is `None`.
pub fn evaluate_modules<'a>(
    paths: &'a [&'a str],
    modules: &[Option<Module<'a>>],
    read_budget: &'a ReadBudget,
    arena: &'a Allocator,
) -> Program<'a> {
    let index = ModuleIndex::new(paths, modules);
    let mut evaluator = Evaluator {
        arena,
        modules,
        index: &index,
        program: Program::default(),
        global: arena.alloc(Object::new(Origin::Implicit, 0, 0, read_budget, arena)),
        script_modules: vec![None; modules.len()],
        function_modules: HashMap::default(),
        require_flags: HashMap::default(),
        deferred_functions: VecDeque::new(),
        frame: Frame::default(),
        depth: 0,
        read_budget,
    };
    for (script_index, module) in modules.iter().enumerate() {
        let exports = evaluator.load_script(script_index);
        evaluator.program.scripts.push((module.as_ref().map_or("", |module| module.text), exports));
    }
    for &module in &index.bundled_modules {
        evaluator.load_bundled_module(module);
    }
    while let Some((function, frame)) = evaluator.deferred_functions.pop_front() {
        evaluator.enter_function(function, frame, &[]);
    }
    Program { missing_paths: index.missing_paths.take(), ..evaluator.program }
}

/// The context of the function or module being visited.
#[derive(Clone, Copy, Default)]
struct Frame<'a> {
    script_index: usize,
    this: Value<'a>,
    /// See [`CallSite::owner`].
    owner: Option<&'a Object<'a>>,
    exports: Option<&'a Object<'a>>,
    result: Value<'a>,
}

struct Evaluator<'a, 'm> {
    arena: &'a Allocator,
    modules: &'m [Option<Module<'a>>],
    index: &'m ModuleIndex<'a>,
    program: Program<'a>,
    global: &'a Object<'a>,
    /// The `module` object of each script and each module function that has been entered.
    script_modules: Vec<Option<&'a Object<'a>>>,
    function_modules: HashMap<&'a Function<'a>, &'a Object<'a>>,
    /// The cached results of [`is_require_function`].
    require_flags: HashMap<&'a Function<'a>, bool>,
    deferred_functions: VecDeque<(&'a Function<'a>, Frame<'a>)>,
    frame: Frame<'a>,
    depth: usize,
    read_budget: &'a ReadBudget,
}

impl<'a> Evaluator<'a, '_> {
    fn create_object(&mut self, origin: Origin<'a>, capacity: usize) -> &'a Object<'a> {
        let object =
            self.arena.alloc(Object::new(origin, self.frame.script_index, capacity, self.read_budget, self.arena));
        self.program.objects.push(object);
        object
    }

    fn evaluate_node(&mut self, node: &'a Node<'a>) -> Value<'a> {
        self.depth += 1;
        let value = match node.kind {
            Kind::Literal => node.value(),
            Kind::Identifier(variable) => self.read_variable(variable),
            Kind::This => self.frame.this,
            Kind::Member(object, name) => {
                let object = self.evaluate_node(object);
                self.read_property(object, name)
            }
            Kind::Index(object, key) => {
                let (object, key) = (self.evaluate_node(object), self.evaluate_node(key));
                key.as_str().map_or_default(|name| self.read_property(object, name))
            }
            Kind::Call(callee, arguments) => {
                self.record_call(node, callee, arguments);
                self.evaluate_call(node, callee, arguments)
            }
            Kind::New(callee, arguments) => {
                self.record_call(node, callee, arguments);
                Value::Object(self.create_object(Origin::Node(node), 0))
            }
            Kind::Array(_) => {
                self.evaluate_children(node);
                Value::Object(self.create_object(Origin::Node(node), 0))
            }
            Kind::Object(members) | Kind::Enum(members) => self.evaluate_object_literal(node, members),
            Kind::Function(function) => self.defer_function(node, function, None),
            Kind::Class(members) => self.evaluate_class(node, members),
            Kind::Assign(target, value) => self.evaluate_assignment(target, value),
            Kind::Update(AssignmentOperator::LogicalOr | AssignmentOperator::LogicalNullish, target, value) => {
                let (current_value, new_value) = (self.evaluate_node(target), self.evaluate_node(value));
                let value = if current_value.as_object().is_some() { current_value } else { new_value };
                self.store_value(target, value);
                value
            }
            Kind::Logical(operator, left, right) => match (operator, self.evaluate_node(left)) {
                (LogicalOperator::And, _) => merge_values(Value::Unknown, self.evaluate_node(right)),
                // In `a.default || (a.default = {})`, a module does not stand in for its default export.
                (_, value) if matches!((left.kind, right.kind), (Kind::Member(object, "default"), Kind::Assign(..)) if object.value() == value) => {
                    self.evaluate_node(right)
                }
                // `a || (a = {})` must not replace `a`.
                (_, left @ Value::Object(_)) if matches!(right.kind, Kind::Assign(..)) => left,
                (_, left) => merge_values(self.evaluate_node(right), left),
            },
            Kind::Binary(operator, left, right) => {
                match (operator, self.evaluate_node(left), self.evaluate_node(right)) {
                    // Minifiers write infinity as `1 / 0`.
                    (BinaryOperator::Division, Value::Number(left), Value::Number(right)) => {
                        Value::Number(left / right)
                    }
                    _ => Value::Unknown,
                }
            }
            Kind::If(test, consequent, alternate) => {
                self.evaluate_node(test);
                let values = (self.evaluate_node(consequent), alternate.map_or_default(|it| self.evaluate_node(it)));
                if values.0.as_object().is_some() && values.1.as_object().is_some() && values.0 != values.1 {
                    Value::Unknown
                } else {
                    merge_values(values.0, values.1)
                }
            }
            Kind::Block(nodes) => nodes.iter().fold(Value::Unknown, |_, node| self.evaluate_node(node)),
            Kind::Return(argument) => {
                let value = argument.map_or_default(|argument| self.evaluate_node(argument));
                self.frame.result = merge_values(self.frame.result, value);
                Value::Unknown
            }
            Kind::Import(specifier) => self.import_module(specifier),
            _ => {
                self.evaluate_children(node);
                Value::Unknown
            }
        };
        self.depth -= 1;
        node.set_value(value);
        value
    }

    fn evaluate_children(&mut self, node: &'a Node<'a>) {
        node.for_each_child(|child| {
            self.evaluate_node(child);
        });
    }

    fn record_call(&mut self, node: &'a Node<'a>, callee: &'a Node<'a>, arguments: &'a [Node<'a>]) {
        self.evaluate_children(node);
        let Frame { script_index, owner, .. } = self.frame;
        self.program.calls.push(CallSite { node, callee, arguments, script_index, owner });
    }

    fn read_variable(&mut self, variable: &'a Variable<'a>) -> Value<'a> {
        match (variable.is_global, variable.name) {
            (false, _) => variable.value.get(),
            (true, "globalThis" | "global" | "window" | "self") => Value::Object(self.global),
            (true, name) => self.read_property(Value::Object(self.global), name),
        }
    }

    fn read_property(&mut self, value: Value<'a>, name: &'a str) -> Value<'a> {
        let Some(object) = value.as_object() else { return Value::Unknown };
        match (object.get(name), object.origin) {
            // The default import of a CommonJS module is the module.
            (Value::Unknown, _) if name == "default" && object.is_exports.get() => value,
            (Value::Unknown, Origin::Implicit | Origin::External(_)) => {
                let child = Value::Object(self.create_object(Origin::Implicit, 0));
                self.write_property(object, name, child);
                child
            }
            (property_value, _) => property_value,
        }
    }

    fn write_property(&self, object: &'a Object<'a>, name: &'a str, value: Value<'a>) {
        match value {
            // Code that may never run must not erase what initialisation has defined.
            Value::Unknown | Value::Nullish if object.find_property(name).is_some() => return,
            // These properties refer to an object without naming it.
            Value::Object(_) if matches!(name, "constructor" | "value" | "exports") => {}
            Value::Object(child) if child.parent.get().is_none() && !matches!(child.origin, Origin::External(_)) => {
                child.parent.set(Some((object, name)));
            }
            _ => {}
        }
        object.set_property(name, Property::Value(value), self.arena);
    }

    fn write_variable(&self, variable: &'a Variable<'a>, value: Value<'a>) {
        if let Value::Object(object) = value {
            object.variable_name.update(|name| name.or(Some(variable.name)));
        }
        if variable.is_global {
            self.write_property(self.global, variable.name, value);
        } else if value.as_object().is_some() || variable.write_count.get() <= 1 {
            // A variable with several writes is not a constant.
            variable.value.set(value);
        }
    }

    /// Stores `value` in `target`, whose children have been evaluated.
    fn store_value(&mut self, target: &'a Node<'a>, value: Value<'a>) {
        let (object, name) = match target.kind {
            Kind::Identifier(variable) => return self.write_variable(variable, value),
            Kind::Member(object, name) => (object, name),
            Kind::Index(object, key) if let Some(name) = key.value().as_str() => (object, name),
            _ => return,
        };
        // Most writes to an unknown object are of unknown values, and need no object.
        if object.value().as_object().is_some() || value != Value::Unknown {
            let object = self.require_object(object);
            self.write_property(object, name, value);
        }
    }

    /// Returns the object that the evaluated `node` refers to, and creates it if it is unknown.
    fn require_object(&mut self, node: &'a Node<'a>) -> &'a Object<'a> {
        node.value().as_object().unwrap_or_else(|| {
            let object = self.create_object(Origin::Implicit, 0);
            node.set_value(Value::Object(object));
            self.store_value(node, Value::Object(object));
            object
        })
    }

    fn evaluate_assignment(&mut self, target: &'a Node<'a>, value: &'a Node<'a>) -> Value<'a> {
        self.evaluate_children(target);
        let value = self.evaluate_node(value);
        self.store_value(target, value);
        target.set_value(value);
        value
    }

    fn evaluate_object_literal(&mut self, node: &'a Node<'a>, members: &'a [(&'a str, Node<'a>)]) -> Value<'a> {
        let object = self.create_object(Origin::Node(node), members.len());
        for (name, member) in members {
            match (*name, self.evaluate_node(member)) {
                (SPREAD_NAME, source) => self.copy_properties(source, object),
                (_, value) => self.write_property(object, name, value),
            }
        }
        Value::Object(object)
    }

    fn copy_properties(&mut self, source: Value<'a>, target: &'a Object<'a>) {
        for (name, property) in source.as_object().map_or_default(Object::list_raw_properties) {
            target.set_property(name, property, self.arena);
        }
    }

    fn evaluate_class(&mut self, node: &'a Node<'a>, members: &'a [Node<'a>]) -> Value<'a> {
        let class = self.create_object(Origin::Node(node), members.len());
        let outer_this = mem::replace(&mut self.frame.this, Value::Object(class));
        for member in members {
            if let Kind::Assign(target, value) = member.kind
                && let (Kind::Member(_, "constructor"), Kind::Function(function)) = (target.kind, value.kind)
            {
                value.set_value(self.defer_function(value, function, Some(class)));
            } else {
                self.evaluate_node(member);
            }
        }
        self.frame.this = outer_this;
        Value::Object(class)
    }

    fn defer_function(
        &mut self,
        node: &'a Node<'a>,
        function: &'a Function<'a>,
        class: Option<&'a Object<'a>>,
    ) -> Value<'a> {
        let object = self.create_object(Origin::Node(node), 0);
        let this = if function.is_arrow { self.frame.this } else { Value::Unknown };
        self.deferred_functions.push_back((function, Frame { this, owner: class.or(Some(object)), ..self.frame }));
        Value::Object(object)
    }

    /// Visits the body of `function` unless it has been visited, and returns its result.
    fn enter_function(&mut self, function: &'a Function<'a>, frame: Frame<'a>, arguments: &[Value<'a>]) -> Value<'a> {
        if function.result.get().is_none() && self.depth < MAX_CALL_DEPTH {
            function.result.set(Some(Value::Unknown));
            for (parameter, &argument) in function.parameters.iter().zip(arguments) {
                parameter.iter().for_each(|parameter| self.write_variable(parameter, argument));
            }
            function.result.set(Some(self.evaluate_body(function.body, frame)));
        }
        function.result.get().unwrap_or_default()
    }

    fn evaluate_body(&mut self, body: &'a [Node<'a>], frame: Frame<'a>) -> Value<'a> {
        let outer_frame = mem::replace(&mut self.frame, Frame { result: Value::Unknown, ..frame });
        for node in body {
            self.evaluate_node(node);
        }
        mem::replace(&mut self.frame, outer_frame).result
    }

    /// Returns a new `module` object, and the frame of its code.
    fn create_module(&mut self, script_index: usize) -> (&'a Object<'a>, Frame<'a>) {
        let outer_script_index = mem::replace(&mut self.frame.script_index, script_index);
        let (module, exports) = (self.create_object(Origin::Implicit, 1), self.create_object(Origin::Exports, 0));
        self.frame.script_index = outer_script_index;
        module.set_property("exports", Property::Value(Value::Object(exports)), self.arena);
        (module, Frame { script_index, this: Value::Object(exports), exports: Some(exports), ..Frame::default() })
    }

    fn load_script(&mut self, script_index: usize) -> Value<'a> {
        if let Some(script) = &self.modules[script_index]
            && self.script_modules[script_index].is_none()
            && self.depth < MAX_CALL_DEPTH
        {
            let (module, frame) = self.create_module(script_index);
            self.script_modules[script_index] = Some(module);
            script.parameters[0].value.set(Value::Object(module));
            script.parameters[1].value.set(frame.this);
            self.depth += 1;
            self.evaluate_body(script.body, frame);
            self.depth -= 1;
        }
        self.script_modules[script_index].map_or_default(read_exports)
    }

    /// Enters a module function once, with the arguments that `order_arguments` makes of `module` and `exports`.
    fn load_function_module(
        &mut self,
        function: &'a Function<'a>,
        script_index: usize,
        order_arguments: impl FnOnce(Value<'a>, Value<'a>) -> [Value<'a>; 3],
    ) -> Value<'a> {
        if function.result.get().is_none() && self.depth < MAX_CALL_DEPTH {
            let (module, frame) = self.create_module(script_index);
            self.function_modules.insert(function, module);
            self.enter_function(function, frame, &order_arguments(Value::Object(module), frame.this));
        }
        self.function_modules.get(function).map_or_default(|module| read_exports(module))
    }

    fn load_bundled_module(
        &mut self,
        BundledModule { function, script_index, specifiers, .. }: BundledModule<'a>,
    ) -> Value<'a> {
        let require = Value::Object(self.create_object(Origin::Require(specifiers), 0));
        self.load_function_module(function, script_index, |module, exports| {
            if specifiers.is_some() { [require, module, exports] } else { [module, exports, require] }
        })
    }

    fn import_module(&mut self, specifier: &'a str) -> Value<'a> {
        match self.index.find_script(specifier, self.frame.script_index) {
            Some(script_index) => self.load_script(script_index),
            None => Value::Object(self.create_object(Origin::External(specifier), 0)),
        }
    }

    /// Evaluates a call whose only argument is the literal `id`, if the callee may be a `require`.
    fn evaluate_require(&mut self, callee: &'a Node<'a>, mut id: Value<'a>) -> Option<Value<'a>> {
        let specifier = id.as_str();
        let is_bundled = match callee.value().as_object().map(|object| object.origin) {
            Some(Origin::Require(specifiers)) => {
                if let Some(Kind::Object(members)) = specifiers.map(|node| node.kind) {
                    id = members
                        .iter()
                        .find(|(key, _)| Some(*key) == specifier)
                        .map_or_default(|(_, node)| node.value());
                }
                true
            }
            _ => callee.value().as_function().is_some_and(|function| {
                *self.require_flags.entry(function).or_insert_with(|| is_require_function(function))
            }),
        };
        if is_bundled {
            let id = id.as_str().map(str::to_owned).or(id.as_i32().map(|number| number.to_string()));
            if let Some(module) = id.and_then(|id| self.index.find_bundled_module(&id, self.frame.script_index)) {
                return Some(self.load_bundled_module(module));
            }
        }
        // Minifiers rename the `require` of an ES module, so a path is recognised too.
        let is_require = matches!(callee.kind, Kind::Identifier(it) if it.name.ends_with("require"));
        let is_import =
            |specifier: &&str| is_require || matches!(callee.kind, Kind::Identifier(_)) && specifier.contains('/');
        specifier.filter(is_import).map(|specifier| self.import_module(specifier))
    }

    /// Returns the value of a call whose callee and arguments have been evaluated.
    fn evaluate_call(&mut self, node: &'a Node<'a>, callee: &'a Node<'a>, arguments: &'a [Node<'a>]) -> Value<'a> {
        if let [argument] = arguments
            && matches!(argument.kind, Kind::Literal)
            && let Some(exports) = self.evaluate_require(callee, argument.value())
        {
            return exports;
        }
        if let Some(result) = self.evaluate_initialiser(callee, arguments) {
            return result;
        }
        let method_name = if let Kind::Member(_, name) = callee.kind { name } else { "" };
        let first_value = arguments.first().map_or_default(Node::value);
        match (method_name, arguments) {
            ("assign" | "extend", [target, sources @ ..])
                if sources.iter().any(|it| it.value().as_object().is_some()) =>
            {
                let target = self.require_object(target);
                sources.iter().for_each(|source| self.copy_properties(source.value(), target));
                return Value::Object(target);
            }
            ("freeze" | "seal", [_]) => return first_value,
            ("create", _) => return Value::Object(self.create_object(Origin::Node(node), 0)),
            _ if first_value.as_str().is_some() => return Value::Object(self.create_object(Origin::Node(node), 0)),
            (_, [_, definitions @ ..]) if let Some(target) = first_value.as_object() => {
                self.define_properties(target, definitions)
            }
            _ => {}
        }
        let Some(first_object) = first_value.as_object() else { return Value::Unknown };
        match arguments {
            // `__exportStar(module, exports)`.
            [_, target]
                if first_object.is_exports.get()
                    && let Some(exports) = self.frame.exports
                    && target.value() == Value::Object(exports) =>
            {
                self.copy_properties(first_value, exports);
                first_value
            }
            // `__toESM(module)`, `__importStar(module)` and the like.
            _ if first_object.is_exports.get() => first_value,
            // `__name(class, "name")`.
            [_, name] if name.value().as_str().is_some() && is_callable(first_value) => first_value,
            // `__commonJS(function)`, or `__commonJS({"path": function})`.
            [argument] => {
                let wrapped_value =
                    if let Kind::Object([(_, member)]) = argument.kind { member.value() } else { first_value };
                match wrapped_value.as_function() {
                    Some(function) if method_name.is_empty() => {
                        Value::Object(self.create_object(Origin::Wrapper(function), 0))
                    }
                    Some(_) => Value::Object(self.create_object(Origin::Node(node), 0)),
                    // `__toCommonJS(exports)`.
                    None if first_object.starts_with_getter() => first_value,
                    None => Value::Unknown,
                }
            }
            _ => Value::Unknown,
        }
    }

    /// Enters the callee if the call may initialise a module: an immediately invoked function, a UMD factory, or a
    /// function without arguments. Other functions may have many callers, so their parameters stay unknown.
    fn evaluate_initialiser(&mut self, callee: &'a Node<'a>, arguments: &'a [Node<'a>]) -> Option<Value<'a>> {
        let (callee, this, arguments) = match (callee.kind, arguments) {
            (Kind::Member(function, "call"), [this, arguments @ ..]) => (function, this.value(), arguments),
            _ => (callee, Value::Unknown, arguments),
        };
        let object = callee.value().as_object()?;
        match object.origin {
            Origin::Wrapper(function) if arguments.is_empty() => {
                return Some(self.load_function_module(function, object.script_index, |module, exports| {
                    [exports, module, Value::Unknown]
                }));
            }
            // The getter that webpack's `require.n(module)` returns.
            Origin::Exports | Origin::External(_) if arguments.is_empty() => return Some(callee.value()),
            _ => {}
        }
        let function = callee.value().as_function()?;
        let is_initialiser = match callee.kind {
            Kind::Function(_) | Kind::Assign(..) => true,
            Kind::Identifier(variable) => variable.is_parameter.get() || arguments.is_empty(),
            _ => false,
        };
        is_initialiser.then(|| {
            let this = if function.is_arrow { self.frame.this } else { this };
            let frame = Frame { script_index: object.script_index, this, owner: Some(object), ..self.frame };
            self.enter_function(function, frame, &arguments.iter().map(Node::value).collect::<Vec<_>>())
        })
    }

    /// Applies a helper that defines properties of `target`, given the arguments after `target`.
    fn define_properties(&mut self, target: &'a Object<'a>, arguments: &'a [Node<'a>]) {
        let arena = self.arena;
        let define_getter = |name: &'a str, getter: Value<'a>| {
            find_getter_expression(getter)
                .map(|node| target.set_property(name, Property::Getter(node), arena))
                .is_some()
        };
        match arguments {
            // `require.d(exports, {name: () => variable})` and `__export(exports, {..})`.
            [definitions] if let Kind::Object(members) = definitions.kind => {
                for (name, getter) in members {
                    define_getter(name, getter.value());
                }
            }
            // `require.d(exports, ["name", () => variable, "constant", 0, value])`.
            [definitions]
                if let Kind::Array(mut elements) = definitions.kind
                    && matches!(target.origin, Origin::Exports) =>
            {
                while let [name, getter, rest @ ..] = elements
                    && let Some(name) = name.value().as_str()
                {
                    elements = rest;
                    if getter.value().as_i32() != Some(0) {
                        define_getter(name, getter.value());
                    } else if let Some(value) = elements.split_off_first() {
                        self.write_property(target, name, value.value());
                    }
                }
            }
            // `Object.defineProperty(target, name, descriptor)`, `require.d(exports, name, getter)` and
            // `__publicField(class, name, value)`.
            [name, definition] if let Some(name) = name.value().as_str() => {
                let value = definition.value();
                if define_getter(name, value.get("get"))
                    || matches!(target.origin, Origin::Exports) && define_getter(name, value)
                {
                    return;
                }
                if let Some(Property::Value(described_value)) =
                    value.as_object().and_then(|it| it.find_property("value"))
                    && matches!(definition.kind, Kind::Object(_))
                {
                    self.write_property(target, name, described_value);
                } else if is_callable(Value::Object(target)) {
                    self.write_property(target, name, value);
                }
            }
            _ => {}
        }
    }
}

/// Returns the value of an expression that is either `first` or `second`. An object is assumed to win over the rest.
fn merge_values<'a>(first: Value<'a>, second: Value<'a>) -> Value<'a> {
    match (first, second) {
        (_, Value::Object(_)) => second,
        (Value::Object(_), _) => first,
        _ if first == second => first,
        _ => Value::Unknown,
    }
}

fn is_callable(value: Value) -> bool {
    matches!(value.as_origin_kind(), Some(Kind::Function(_) | Kind::Class(_)))
}

fn read_exports<'a>(module: &Object<'a>) -> Value<'a> {
    let exports = module.get("exports");
    exports.as_object().inspect(|object| object.is_exports.set(true));
    exports
}

/// Returns the identifier or member expression that the function `getter` returns.
fn find_getter_expression(getter: Value<'_>) -> Option<&Node<'_>> {
    match getter.as_function()? {
        Function { parameters: [], body: [statement], .. } if let Kind::Return(Some(result)) = statement.kind => {
            matches!(result.kind, Kind::Identifier(_) | Kind::Member(..)).then_some(result)
        }
        _ => None,
    }
}
