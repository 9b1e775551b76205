//! Converts oxc's syntax tree and scopes to the [tree](crate::tree).
//!
//! `import` and `export` become assignments from [`Kind::Import`] and to `exports`, so the evaluator sees only CommonJS.

use std::cell::Cell;
use std::mem;

use foldhash::HashMap;
use oxc_allocator::{Allocator, ArenaVec};
use oxc_ast::ast::{self, BindingPattern, Expression, Statement};
use oxc_ast_visit::{VisitJs, walk_js};
use oxc_semantic::{Scoping, SymbolId};

use crate::tree::{Case, Function, Kind, LogicalOperator, Node, SPREAD_NAME, Value, Variable};

/// A lowered script.
pub struct Module<'a> {
    pub text: &'a str,
    pub body: &'a [Node<'a>],
    /// The variables `module` and `exports`.
    pub parameters: [&'a Variable<'a>; 2],
    /// The object and array literals that may be a bundler's table of modules.
    pub function_tables: Vec<Kind<'a>>,
}

pub fn lower_program<'a>(program: &ast::Program, scoping: &Scoping, text: &'a str, arena: &'a Allocator) -> Module<'a> {
    let mut lowerer = Lowerer::new(scoping, arena);
    let body = lowerer.lower_statements(&program.body, lowerer.parameters[1]);
    Module { text, body, parameters: lowerer.parameters, function_tables: lowerer.function_tables }
}

pub fn lower_json_module<'a>(json: &serde_json::Value, text: &'a str, arena: &'a Allocator) -> Module<'a> {
    let body = std::slice::from_ref(arena.alloc(lower_json(json, arena)));
    Module { text, body, parameters: create_module_parameters(arena), function_tables: Vec::new() }
}

fn lower_json<'a>(json: &serde_json::Value, arena: &'a Allocator) -> Node<'a> {
    use serde_json::Value as Json;
    match json {
        Json::Null => Node::from_constant(Value::Nullish),
        Json::Bool(flag) => Node::from_constant(Value::Boolean(*flag)),
        Json::Number(number) => Node::from_constant(number.as_f64().map_or_default(Value::Number)),
        Json::String(text) => Node::from_constant(Value::String(arena.alloc_str(text))),
        Json::Array(items) => {
            Node::new(Kind::Array(collect_slice(items.iter().map(|it| lower_json(it, arena)), arena)))
        }
        Json::Object(members) => {
            let members = members.iter().map(|(name, value)| (arena.alloc_str(name), lower_json(value, arena)));
            Node::new(Kind::Object(collect_slice(members, arena)))
        }
    }
}

fn collect_slice<T>(items: impl IntoIterator<Item = T>, arena: &Allocator) -> &[T] {
    ArenaVec::from_iter_in(items, &arena).into_arena_slice()
}

fn create_module_parameters(arena: &Allocator) -> [&Variable<'_>; 2] {
    ["module", "exports"].map(|name| &*arena.alloc(Variable { name, ..Variable::default() }))
}

struct Lowerer<'a, 's> {
    arena: &'a Allocator,
    scoping: &'s Scoping,
    /// Indexed by symbol id.
    variables: Vec<Option<&'a Variable<'a>>>,
    globals: HashMap<&'a str, &'a Variable<'a>>,
    parameters: [&'a Variable<'a>; 2],
    function_tables: Vec<Kind<'a>>,
    /// The nodes of the lists under construction, innermost last.
    stack: Vec<Node<'a>>,
}

/// Collects the children of a construct that has no [`Kind`] of its own.
impl<'x> VisitJs<'x> for Lowerer<'_, '_> {
    fn visit_expression(&mut self, expression: &Expression<'x>) {
        let node = self.lower_expression(expression);
        self.stack.push(node);
    }

    fn visit_statement(&mut self, statement: &Statement<'x>) {
        self.push_statement(statement, self.parameters[1]);
    }

    fn visit_variable_declaration(&mut self, declaration: &ast::VariableDeclaration<'x>) {
        for declarator in &declaration.declarations {
            if let Some(initializer) = &declarator.init {
                let value = self.lower_expression(initializer);
                self.push_binding(&declarator.id, value);
            }
        }
    }

    fn visit_for_statement_left(&mut self, left: &ast::ForStatementLeft<'x>) {
        let target = match left {
            ast::ForStatementLeft::VariableDeclaration(declaration) => {
                let binding = declaration.declarations.first().and_then(|it| it.id.get_binding_identifier());
                binding.map_or(Node::new(Kind::Other(&[])), |binding| self.lower_binding(binding))
            }
            _ => self.lower_target(left.as_simple_assignment_target()),
        };
        record_write(&target);
        self.stack.push(target);
    }
}

impl<'a, 's> Lowerer<'a, 's> {
    fn new(scoping: &'s Scoping, arena: &'a Allocator) -> Self {
        let parameters = create_module_parameters(arena);
        Self {
            arena,
            scoping,
            variables: vec![None; scoping.symbols_len()],
            globals: parameters.iter().map(|&variable| (variable.name, variable)).collect(),
            parameters,
            function_tables: Vec::new(),
            stack: Vec::new(),
        }
    }

    fn allocate_node(&self, kind: Kind<'a>) -> &'a Node<'a> {
        self.arena.alloc(Node::new(kind))
    }

    /// Returns the nodes that `push_nodes` pushes.
    fn collect_nodes(&mut self, push_nodes: impl FnOnce(&mut Self)) -> &'a [Node<'a>] {
        let start_index = self.stack.len();
        push_nodes(self);
        collect_slice(self.stack.drain(start_index..), self.arena)
    }

    fn build_assignment(&self, target: Node<'a>, value: Node<'a>) -> Node<'a> {
        record_write(&target);
        Node::new(Kind::Assign(self.arena.alloc(target), self.arena.alloc(value)))
    }

    fn push_assignment(&mut self, target: Node<'a>, value: Node<'a>) {
        self.stack.push(self.build_assignment(target, value));
    }

    fn build_member(&self, object: Kind<'a>, name: &str) -> Node<'a> {
        Node::new(Kind::Member(self.allocate_node(object), self.arena.alloc_str(name)))
    }

    fn get_variable(&mut self, symbol_id: SymbolId) -> &'a Variable<'a> {
        self.variables[symbol_id.index()].get_or_insert_with(|| {
            let name = self.arena.alloc_str(self.scoping.symbol_name(symbol_id));
            self.arena.alloc(Variable { name, ..Variable::default() })
        })
    }

    fn lower_binding(&mut self, binding: &ast::BindingIdentifier) -> Node<'a> {
        let variable = binding.symbol_id.get().map(|symbol_id| self.get_variable(symbol_id));
        Node::new(variable.map_or(Kind::Other(&[]), Kind::Identifier))
    }

    fn lower_reference(&mut self, reference: &ast::IdentifierReference) -> Node<'a> {
        if let Some(symbol_id) = reference.reference_id.get().and_then(|id| self.scoping.get_reference(id).symbol_id())
        {
            return Node::new(Kind::Identifier(self.get_variable(symbol_id)));
        }
        match reference.name.as_str() {
            "undefined" => Node::from_constant(Value::Nullish),
            "Infinity" => Node::from_constant(Value::Number(f64::INFINITY)),
            "NaN" => Node::from_constant(Value::Number(f64::NAN)),
            name => Node::new(Kind::Identifier(self.globals.get(name).copied().unwrap_or_else(|| {
                let name = self.arena.alloc_str(name);
                let variable = &*self.arena.alloc(Variable { name, is_global: true, ..Variable::default() });
                self.globals.insert(name, variable);
                variable
            }))),
        }
    }

    fn lower_key(&self, key: &ast::PropertyKey) -> &'a str {
        key.static_name().and_then(|name| name.as_str().map(|name| self.arena.alloc_str(name))).unwrap_or_default()
    }

    fn lower_string(&self, text: Option<&str>) -> Node<'a> {
        Node::from_constant(text.map_or_default(|text| Value::String(self.arena.alloc_str(text))))
    }

    fn lower_child(&mut self, expression: &Expression) -> &'a Node<'a> {
        self.arena.alloc(self.lower_expression(expression))
    }

    fn lower_arguments(&mut self, arguments: &[ast::Argument]) -> &'a [Node<'a>] {
        self.collect_nodes(|this| {
            for argument in arguments {
                match argument.as_expression() {
                    Some(expression) => this.visit_expression(expression),
                    None => this.push_other(|this| this.visit_argument(argument)),
                }
            }
        })
    }

    fn push_other(&mut self, push_children: impl FnOnce(&mut Self)) {
        let children = self.collect_nodes(push_children);
        self.stack.push(Node::new(Kind::Other(children)));
    }

    fn lower_expression(&mut self, expression: &Expression) -> Node<'a> {
        let expression = expression.get_inner_expression();
        Node::new(match expression {
            Expression::Identifier(reference) => return self.lower_reference(reference),
            Expression::BooleanLiteral(literal) => return Node::from_constant(Value::Boolean(literal.value)),
            Expression::NullLiteral(_) => return Node::from_constant(Value::Nullish),
            Expression::NumericLiteral(literal) => return Node::from_constant(Value::Number(literal.value)),
            Expression::StringLiteral(literal) => return self.lower_string(literal.value.as_str()),
            Expression::TemplateLiteral(template) if template.is_no_substitution_template() => {
                return self.lower_string(template.single_quasi().and_then(|text| text.as_str()));
            }
            Expression::UnaryExpression(unary) => {
                let argument = self.lower_expression(&unary.argument);
                return Node::from_constant(match (unary.operator, argument.value()) {
                    (ast::UnaryOperator::UnaryNegation, Value::Number(number)) => Value::Number(-number),
                    (ast::UnaryOperator::LogicalNot, Value::Number(number)) => Value::Boolean(number == 0.0),
                    (ast::UnaryOperator::Void, Value::Number(_)) => Value::Nullish,
                    _ => return Node::new(Kind::Other(std::slice::from_ref(self.arena.alloc(argument)))),
                });
            }
            Expression::ThisExpression(_) => Kind::This,
            Expression::CallExpression(call) => return self.lower_call(call),
            Expression::ChainExpression(chain) if let ast::ChainElement::CallExpression(call) = &chain.expression => {
                return self.lower_call(call);
            }
            Expression::NewExpression(new) => {
                Kind::New(self.lower_child(&new.callee), self.lower_arguments(&new.arguments))
            }
            Expression::ArrayExpression(array) => self.lower_array(array),
            Expression::ObjectExpression(object) => self.lower_object(object),
            Expression::FunctionExpression(function) => return self.lower_function(function),
            Expression::ArrowFunctionExpression(arrow) => self.lower_arrow_function(arrow),
            Expression::ClassExpression(class) => return self.lower_class(class),
            Expression::AssignmentExpression(assignment) => {
                let target = self.lower_target(assignment.left.as_simple_assignment_target());
                let value = self.lower_expression(&assignment.right);
                if assignment.operator.is_assign() {
                    return self.build_assignment(target, value);
                }
                record_write(&target);
                Kind::Update(assignment.operator, self.arena.alloc(target), self.arena.alloc(value))
            }
            Expression::UpdateExpression(update) => {
                let target = self.lower_target(Some(&update.argument));
                record_write(&target);
                Kind::Other(collect_slice([target], self.arena))
            }
            Expression::BinaryExpression(binary) => {
                Kind::Binary(binary.operator, self.lower_child(&binary.left), self.lower_child(&binary.right))
            }
            Expression::LogicalExpression(logical) => {
                Kind::Logical(logical.operator, self.lower_child(&logical.left), self.lower_child(&logical.right))
            }
            Expression::ConditionalExpression(it) => Kind::If(
                self.lower_child(&it.test),
                self.lower_child(&it.consequent),
                Some(self.lower_child(&it.alternate)),
            ),
            Expression::SequenceExpression(it) => {
                Kind::Block(self.collect_nodes(|this| this.visit_expressions(&it.expressions)))
            }
            _ => match expression.get_member_expr() {
                Some(member) => self.lower_member(member),
                None => Kind::Other(self.collect_nodes(|this| walk_js::walk_expression(this, expression))),
            },
        })
    }

    fn lower_call(&mut self, call: &ast::CallExpression) -> Node<'a> {
        // Bundlers turn a large JSON module into this call.
        if let [argument] = &call.arguments[..]
            && call.callee.is_specific_member_access("JSON", "parse")
            && let Some(text) = argument.as_expression().and_then(get_constant_text)
            && let Ok(json) = serde_json::from_str(text)
        {
            return lower_json(&json, self.arena);
        }
        // `(0, object.method)(..)` only unbinds `this`.
        let callee = match &call.callee {
            Expression::SequenceExpression(it) if let [Expression::NumericLiteral(_), last] = &it.expressions[..] => {
                last
            }
            callee => callee,
        };
        Node::new(Kind::Call(self.lower_child(callee), self.lower_arguments(&call.arguments)))
    }

    fn lower_member(&mut self, member: &ast::MemberExpression) -> Kind<'a> {
        let object = self.lower_child(member.object());
        match (member.static_property_name().and_then(|name| name.as_str()), member) {
            (Some(name), _) => Kind::Member(object, self.arena.alloc_str(name)),
            (_, ast::MemberExpression::ComputedMemberExpression(it)) => {
                Kind::Index(object, self.lower_child(&it.expression))
            }
            _ => Kind::Member(object, ""),
        }
    }

    /// Lowers the target of an assignment, which is `None` for a destructuring pattern.
    fn lower_target(&mut self, target: Option<&ast::SimpleAssignmentTarget>) -> Node<'a> {
        match target {
            Some(ast::SimpleAssignmentTarget::AssignmentTargetIdentifier(reference)) => self.lower_reference(reference),
            Some(target) if let Some(member) = target.as_member_expression() => Node::new(self.lower_member(member)),
            Some(target) if let Some(expression) = target.get_expression() => self.lower_expression(expression),
            _ => Node::new(Kind::Other(&[])),
        }
    }

    fn lower_array(&mut self, array: &ast::ArrayExpression) -> Kind<'a> {
        let elements = self.collect_nodes(|this| {
            for element in &array.elements {
                match element.as_expression() {
                    Some(expression) => this.visit_expression(expression),
                    None => this.push_other(|this| this.visit_array_expression_element(element)),
                }
            }
        });
        let is_function_or_hole = |element: &Node| matches!(element.kind, Kind::Function(_) | Kind::Other([]));
        if !elements.is_empty() && elements.iter().all(is_function_or_hole) {
            self.function_tables.push(Kind::Array(elements));
        }
        Kind::Array(elements)
    }

    fn lower_object(&mut self, object: &ast::ObjectExpression) -> Kind<'a> {
        let arena = self.arena;
        let members = object.properties.iter().map(|property| match property {
            ast::ObjectPropertyKind::ObjectProperty(it) => (self.lower_key(&it.key), self.lower_expression(&it.value)),
            ast::ObjectPropertyKind::MethodProperty(it) => (self.lower_key(&it.key), self.lower_function(&it.value)),
            ast::ObjectPropertyKind::SpreadProperty(it) => (SPREAD_NAME, self.lower_expression(&it.argument)),
        });
        let members = collect_slice(members, arena);
        let is_function = |node: &Node| matches!(node.kind, Kind::Function(_));
        let is_entry =
            |node: &Node| is_function(node) || matches!(node.kind, Kind::Array([first, _]) if is_function(first));
        if !members.is_empty() && members.iter().all(|(_, node)| is_entry(node)) {
            self.function_tables.push(Kind::Object(members));
        }
        Kind::Object(members)
    }

    fn build_function(
        &mut self,
        span: oxc_span::Span,
        parameters: &ast::FormalParameters,
        body: &'a [Node<'a>],
    ) -> Function<'a> {
        let arena = self.arena;
        let parameters = parameters.items.iter().map(|parameter| {
            let variable = self.get_variable(parameter.pattern.get_binding_identifier()?.symbol_id.get()?);
            variable.is_parameter.set(true);
            variable.write_count.update(|count| count + 1);
            Some(variable)
        });
        let parameters = collect_slice(parameters, arena);
        Function {
            offset: span.start as usize,
            size_bytes: span.size() as usize,
            parameters,
            body,
            is_arrow: false,
            result: Cell::default(),
        }
    }

    /// Lowers a function. One with a name becomes an assignment only if the name is in use.
    fn lower_function(&mut self, function: &ast::Function) -> Node<'a> {
        let statements = function.body.as_ref().map_or(&[][..], |body| &body.statements);
        let body = self.lower_statements(statements, self.parameters[1]);
        let lowered_function = self.build_function(function.span, &function.params, body);
        let node = Node::new(Kind::Function(self.arena.alloc(lowered_function)));
        let is_used = |binding: &&ast::BindingIdentifier| {
            function.is_declaration() || binding.symbol_id.get().is_some_and(|id| !self.scoping.symbol_is_unused(id))
        };
        let Some(binding) = function.id.as_ref().filter(is_used) else { return node };
        let target = self.lower_binding(binding);
        self.build_assignment(target, node)
    }

    fn lower_arrow_function(&mut self, arrow: &ast::ArrowFunctionExpression) -> Kind<'a> {
        let body = match arrow.get_expression() {
            Some(result) => collect_slice([Node::new(Kind::Return(Some(self.lower_child(result))))], self.arena),
            None => {
                let statements = arrow.get_function_body().map_or(&[][..], |body| &body.statements);
                self.lower_statements(statements, self.parameters[1])
            }
        };
        let function = Function { is_arrow: true, ..self.build_function(arrow.span, &arrow.params, body) };
        Kind::Function(self.arena.alloc(function))
    }

    fn lower_class(&mut self, class: &ast::Class) -> Node<'a> {
        let members = self.collect_nodes(|this| {
            class.heritage_expression().into_iter().for_each(|superclass| this.visit_expression(superclass));
            if let Some(binding) = &class.id {
                let target = this.lower_binding(binding);
                this.push_assignment(target, Node::new(Kind::This));
            }
            for element in &class.body.body {
                let (key, value) = match element {
                    ast::ClassElement::MethodDefinition(it) => (&it.key, this.lower_function(&it.value)),
                    ast::ClassElement::PropertyDefinition(it) if let Some(value) = &it.value => {
                        (&it.key, this.lower_expression(value))
                    }
                    ast::ClassElement::StaticBlock(block) => {
                        this.visit_statements(&block.body);
                        continue;
                    }
                    _ => continue,
                };
                let owner = if element.r#static() {
                    Kind::This
                } else {
                    Kind::Member(this.allocate_node(Kind::This), "prototype")
                };
                this.push_assignment(Node::new(Kind::Member(this.allocate_node(owner), this.lower_key(key))), value);
            }
        });
        Node::new(Kind::Class(members))
    }

    /// Lowers a statement list in the order of its effects: hoisted declarations first, and exports last.
    fn lower_statements(&mut self, statements: &[Statement], exports: &'a Variable<'a>) -> &'a [Node<'a>] {
        let is_hoisted = |statement: &&Statement| match statement {
            Statement::ExportDeclaration(export) => {
                matches!(export.declaration, ast::Declaration::FunctionDeclaration(_))
            }
            _ => matches!(statement, Statement::FunctionDeclaration(_) | Statement::ImportDeclaration(_)),
        };
        self.collect_nodes(|this| {
            for statement in statements.iter().filter(is_hoisted).chain(statements.iter().filter(|it| !is_hoisted(it)))
            {
                this.push_statement(statement, exports);
            }
            statements.iter().for_each(|statement| this.push_exports(statement, exports));
        })
    }

    fn lower_branch(&mut self, statement: &Statement) -> &'a Node<'a> {
        match self.collect_nodes(|this| this.visit_statement(statement)) {
            [node] => node,
            nodes => self.allocate_node(Kind::Block(nodes)),
        }
    }

    fn push_statement(&mut self, statement: &Statement, exports: &'a Variable<'a>) {
        let kind = match statement {
            Statement::EmptyStatement(_) => return,
            Statement::ExpressionStatement(it) => return self.visit_expression(&it.expression),
            Statement::ImportDeclaration(import) => return self.push_import(import),
            Statement::ExportDeclaration(export) => return self.push_declaration(&export.declaration),
            Statement::ExportDefaultDeclaration(export) => {
                let value = match &export.declaration {
                    ast::ExportDefaultDeclarationKind::FunctionDeclaration(function) => self.lower_function(function),
                    ast::ExportDefaultDeclarationKind::ClassDeclaration(class) => self.lower_class(class),
                    other if let Some(expression) = other.as_expression() => self.lower_expression(expression),
                    _ => return,
                };
                return self.push_assignment(self.build_member(Kind::Identifier(exports), "default"), value);
            }
            _ if statement.is_module_declaration() => return,
            _ if let Some(declaration) = statement.as_declaration() => return self.push_declaration(declaration),
            Statement::BlockStatement(block) => Kind::Block(self.lower_statements(&block.body, exports)),
            Statement::IfStatement(it) => Kind::If(
                self.lower_child(&it.test),
                self.lower_branch(&it.consequent),
                it.alternate.as_ref().map(|alternate| self.lower_branch(alternate)),
            ),
            Statement::SwitchStatement(switch) => {
                let (arena, discriminant) = (self.arena, self.lower_child(&switch.discriminant));
                let cases = switch.cases.iter().map(|case| Case {
                    test: case.test.as_ref().map(|test| self.lower_expression(test)),
                    body: self.lower_statements(&case.consequent, exports),
                });
                Kind::Switch(discriminant, collect_slice(cases, arena))
            }
            Statement::ReturnStatement(it) => {
                Kind::Return(it.argument.as_ref().map(|argument| self.lower_child(argument)))
            }
            Statement::ThrowStatement(it) => Kind::Throw(self.lower_child(&it.argument)),
            Statement::BreakStatement(_) => Kind::Break,
            Statement::ContinueStatement(_) => Kind::Continue,
            _ => {
                let children = self.collect_nodes(|this| walk_js::walk_statement(this, statement));
                if statement.is_iteration_statement() { Kind::Loop(children) } else { Kind::Other(children) }
            }
        };
        self.stack.push(Node::new(kind));
    }

    fn push_declaration(&mut self, declaration: &ast::Declaration) {
        let node = match declaration {
            ast::Declaration::VariableDeclaration(variables) => return self.visit_variable_declaration(variables),
            ast::Declaration::FunctionDeclaration(function) => self.lower_function(function),
            ast::Declaration::ClassDeclaration(class) => self.lower_class(class),
            ast::Declaration::TSEnumDeclaration(enumeration) => self.lower_enum(enumeration),
            ast::Declaration::TSNamespaceDeclaration(namespace) => return self.push_namespace(namespace),
            _ => return,
        };
        self.stack.push(node);
    }

    /// Pushes the assignments that bind `pattern` to `value`.
    fn push_binding(&mut self, pattern: &BindingPattern, value: Node<'a>) {
        match pattern {
            BindingPattern::BindingIdentifier(binding) => {
                let target = self.lower_binding(binding);
                self.push_assignment(target, value);
            }
            BindingPattern::AssignmentPattern(pattern) => self.push_binding(&pattern.left, value),
            BindingPattern::ObjectPattern(pattern) => {
                let temporary = Kind::Identifier(self.arena.alloc(Variable::default()));
                self.push_assignment(Node::new(temporary), value);
                for property in &pattern.properties {
                    self.push_binding(&property.value, self.build_member(temporary, self.lower_key(&property.key)));
                }
            }
            BindingPattern::ArrayPattern(_) => self.stack.push(value),
        }
    }

    fn lower_enum(&mut self, enumeration: &ast::TSEnumDeclaration) -> Node<'a> {
        let (arena, mut next_value) = (self.arena, Value::Number(0.0));
        let members = enumeration.body.members.iter().map(|member| {
            let node = member.initializer.as_ref().map(|initializer| self.lower_expression(initializer));
            let node = node.unwrap_or(Node::from_constant(mem::take(&mut next_value)));
            if let Value::Number(number) = node.value() {
                next_value = Value::Number(number + 1.0);
            }
            (arena.alloc_str(member.id.static_name().as_str().unwrap_or_default()), node)
        });
        let value = Node::new(Kind::Enum(collect_slice(members, arena)));
        let target = self.lower_binding(&enumeration.id);
        self.build_assignment(target, value)
    }

    fn push_namespace(&mut self, namespace: &ast::TSNamespaceDeclaration) {
        let target = self.lower_binding(&namespace.id);
        let (Kind::Identifier(variable), ast::TSNamespaceDeclarationBody::TSModuleBlock(block)) =
            (target.kind, &namespace.body)
        else {
            return;
        };
        let value =
            Kind::Logical(LogicalOperator::Or, self.allocate_node(target.kind), self.allocate_node(Kind::Object(&[])));
        self.push_assignment(target, Node::new(value));
        let body = self.lower_statements(&block.body, variable);
        self.stack.push(Node::new(Kind::Block(body)));
    }

    fn lower_specifier(&self, specifier: &ast::StringLiteral) -> Kind<'a> {
        Kind::Import(self.arena.alloc_str(specifier.value.as_str().unwrap_or_default()))
    }

    fn push_import(&mut self, import: &ast::ImportDeclaration) {
        let module = self.lower_specifier(&import.source);
        for specifier in import.specifiers.iter().flatten() {
            let value = match specifier {
                ast::ImportDeclarationSpecifier::ImportSpecifier(it) => self.build_member(module, &it.imported.name()),
                ast::ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => self.build_member(module, "default"),
                ast::ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => Node::new(module),
            };
            let target = self.lower_binding(specifier.local());
            self.push_assignment(target, value);
        }
    }

    fn push_exports(&mut self, statement: &Statement, exports: &'a Variable<'a>) {
        let push_export = |this: &mut Self, name: &str, value| {
            this.push_assignment(this.build_member(Kind::Identifier(exports), name), value);
        };
        match statement {
            Statement::ExportDeclaration(export) => {
                let bindings = match &export.declaration {
                    ast::Declaration::VariableDeclaration(variables) => {
                        variables.declarations.iter().flat_map(|it| it.id.get_binding_identifiers()).collect()
                    }
                    declaration => Vec::from_iter(declaration.id()),
                };
                for binding in bindings {
                    let value = self.lower_binding(binding);
                    push_export(self, &binding.name, value);
                }
            }
            Statement::ExportNamedDeclaration(export) => {
                for specifier in &export.specifiers {
                    if let ast::ModuleExportName::IdentifierReference(reference) = &specifier.local {
                        let value = self.lower_reference(reference);
                        push_export(self, &specifier.exported.name(), value);
                    }
                }
            }
            Statement::ExportFromDeclaration(export) => {
                let module = self.lower_specifier(&export.source);
                for specifier in &export.specifiers {
                    push_export(self, &specifier.exported.name(), self.build_member(module, &specifier.local.name()));
                }
            }
            Statement::ExportAllDeclaration(export) => {
                let module = Node::new(self.lower_specifier(&export.source));
                if let Some(name) = &export.exported {
                    return push_export(self, &name.name(), module);
                }
                let callee = self.arena.alloc(self.build_member(Kind::Other(&[]), "assign"));
                let arguments = collect_slice([Node::new(Kind::Identifier(exports)), module], self.arena);
                self.stack.push(Node::new(Kind::Call(callee, arguments)));
            }
            _ => {}
        }
    }
}

fn record_write(target: &Node) {
    if let Kind::Identifier(variable) = target.kind {
        variable.write_count.update(|count| count + 1);
    }
}

fn get_constant_text<'x>(expression: &Expression<'x>) -> Option<&'x str> {
    match expression {
        Expression::StringLiteral(literal) => literal.value.as_str(),
        Expression::TemplateLiteral(template) => template.single_quasi()?.as_str(),
        _ => None,
    }
}
