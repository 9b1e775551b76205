//! The constraints that a request places on its answer.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use llm::{Failure, Request, Tool, ToolChoice, ToolInput, ToolName};

use super::validator::{CompileError, Validator};

pub(super) struct Constraints {
    pub tool_choice: ToolChoice,
    excluded_names: HashSet<ToolName>,
    pub input_validators: HashMap<ToolName, Arc<Validator>>,
    pub text_validator: Option<Arc<Validator>>,
}

impl Constraints {
    /// Returns `None` if `request` accepts any answer. Fails if a schema that must be enforced is invalid.
    pub fn from_request(request: &Request) -> Result<Option<Self>, Failure> {
        let mut input_validators = HashMap::new();
        for tool in request.tools.iter().filter(|tool| tool.is_validated) {
            let build_failure =
                |error| build_compile_failure("tools", &format!("tool `{:.80}`", tool.name.name), &error);
            if let Some(validator) = compile_input_validator(tool).transpose().map_err(build_failure)? {
                input_validators.insert(tool.name.clone(), Arc::new(validator));
            }
        }
        let text_validator = (request.output_format.as_ref().filter(|format| format.is_validated))
            .map(|format| {
                Validator::from_schema(format.schema.as_deref().unwrap_or(r#"{"type":"object"}"#)).map(Arc::new)
            })
            .transpose()
            .map_err(|error| build_compile_failure("response_format", "the output format", &error))?;
        let is_constrained = request.tool_choice != ToolChoice::Auto
            || !request.excluded_tools.is_empty()
            || !input_validators.is_empty()
            || text_validator.is_some();
        Ok(is_constrained.then(|| Self {
            tool_choice: request.tool_choice.clone(),
            excluded_names: collect_excluded_names(request),
            input_validators,
            text_validator,
        }))
    }

    /// An unknown `name` is allowed unless the tool choice excludes it, because agents answer it with an error result.
    pub fn allows_call(&self, name: &ToolName) -> bool {
        match &self.tool_choice {
            ToolChoice::None => false,
            ToolChoice::Named(chosen_name) => name == chosen_name,
            ToolChoice::Auto | ToolChoice::Required | ToolChoice::WebSearch => !self.excluded_names.contains(name),
        }
    }
}

fn compile_input_validator(tool: &Tool) -> Option<Result<Validator, CompileError>> {
    match &tool.input {
        ToolInput::Schema(schema) => (!schema.is_empty()).then(|| Validator::from_schema(schema)),
        ToolInput::Freeform { grammar } => grammar.as_deref().map(Validator::from_regex),
    }
}

fn build_compile_failure(parameter: &str, owner: &str, error: &CompileError) -> Failure {
    Failure::from_invalid_parameter(
        parameter,
        format!("{parameter}: cannot enforce {owner}: {:.300}", error.to_string()),
    )
}

/// An adapter cannot restore the namespace of a tool that it did not declare, so a call may use either flat spelling.
fn collect_excluded_names(request: &Request) -> HashSet<ToolName> {
    let mut names = HashSet::new();
    for tool_name in &request.excluded_tools {
        let ToolName { namespace, name } = tool_name;
        names.extend([tool_name.clone(), ToolName::from_name(name)]);
        names.extend(namespace.as_ref().map(|namespace| ToolName::from_name(format!("{namespace}__{name}"))));
    }
    for tool in &request.tools {
        names.remove(&tool.name);
    }
    names
}
