//! Parses a script with oxc, and lowers it to the [tree](crate::tree).

use std::path::Path;

use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;

use crate::limits::{ScriptError, check_script};
use crate::lower::{Module, lower_json_module, lower_program};

/// Parses `text` in the dialect that the extension of `path` implies. Without one, tries JavaScript, then TypeScript.
pub fn parse_script<'a>(path: &str, text: &'a str, arena: &'a Allocator) -> Result<Module<'a>, ScriptError> {
    check_script(text)?;
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start().starts_with('{') {
        match serde_json::from_str(text) {
            Ok(json) => return Ok(lower_json_module(&json, text, arena)),
            Err(error) if has_json_extension(path) => return Err(ScriptError::Syntax(error.to_string())),
            Err(_) => {}
        }
    }
    let parse_dialect = |source_type: SourceType| {
        let syntax_arena = Allocator::new();
        let options =
            ParseOptions { allow_return_outside_function: true, preserve_parens: false, ..Default::default() };
        let parsed = Parser::new(&syntax_arena, text, source_type).with_options(options).parse();
        if parsed.fatal_error {
            return Err(ScriptError::Syntax(parsed.diagnostics.iter().last().map_or_default(ToString::to_string)));
        }
        let scoping = SemanticBuilder::new().build(&parsed.program).semantic.into_scoping();
        Ok(lower_program(&parsed.program, &scoping, text, arena))
    };
    match SourceType::from_path(path.to_ascii_lowercase()) {
        Ok(source_type) if source_type.is_typescript() => parse_dialect(source_type),
        Ok(source_type) => parse_dialect(source_type.with_jsx(true)),
        Err(_) => parse_dialect(SourceType::unambiguous()).or_else(|_| parse_dialect(SourceType::ts())),
    }
}

/// Whether the name of the file states that it is JavaScript, TypeScript or JSON.
pub fn has_script_extension(path: &str) -> bool {
    SourceType::from_path(path.to_ascii_lowercase()).is_ok() || has_json_extension(path)
}

fn has_json_extension(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}
