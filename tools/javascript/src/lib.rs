//! Reconstructs protobuf schemas from generated JavaScript and TypeScript, without executing it.
//!
//! [`recover_files`] parses each script to a small tree, evaluates all trees together to resolve references across
//! modules, lets each generator's module read its declarations, and builds files that compile.

mod builder;
mod codec;
mod declaration;
mod evaluator;
mod generator;
mod limits;
mod lower;
mod modules;
mod parse;
mod tree;

use std::{panic, thread};

use oxc_allocator::Allocator;

pub use self::builder::Recovery;
pub use self::declaration::Marker;
use self::generator::GENERATORS;
use self::limits::ReadBudget;
pub use self::limits::{MAX_SCRIPT_BYTES, ScriptError};
pub use self::parse::has_script_extension;

/// JavaScript, TypeScript or JSON.
#[derive(Clone, Copy, Debug)]
pub struct Script<'a> {
    /// The path, with `/` as the separator, that relative imports are resolved against.
    pub path: &'a str,
    pub text: &'a str,
}

/// Returns the markers of all generators. A script that has none declares nothing.
pub fn iter_markers() -> impl Iterator<Item = &'static Marker> {
    GENERATORS.iter().flat_map(|generator| generator.markers)
}

/// Reconstructs the files that `scripts` declare. A script with an error is skipped.
pub fn recover_files(scripts: &[Script]) -> Recovery {
    let result = thread::scope(|scope| {
        let handle =
            thread::Builder::new().stack_size(limits::STACK_BYTES).spawn_scoped(scope, || read_scripts(scripts));
        handle
            .map_err(|error| ScriptError::Thread(error.to_string()))?
            .join()
            .unwrap_or_else(|it| panic::resume_unwind(it))
    });
    result.unwrap_or_else(|error| Recovery {
        errors: (0..scripts.len()).map(|script_index| (script_index, error.clone())).collect(),
        ..Recovery::default()
    })
}

fn read_scripts(scripts: &[Script]) -> Result<Recovery, ScriptError> {
    let read_budget = ReadBudget::from_text_size(scripts.iter().map(|script| script.text.len()).sum());
    let paths: Vec<_> = scripts.iter().map(|script| script.path).collect();
    let (arena, mut modules, mut errors) = (Allocator::new(), Vec::new(), Vec::new());
    for (script_index, script) in scripts.iter().enumerate() {
        let module = parse::parse_script(script.path, script.text, &arena);
        modules.push(module.map_err(|error| errors.push((script_index, error))).ok());
    }
    let program = evaluator::evaluate_modules(&paths, &modules, &read_budget, &arena);
    let declarations = GENERATORS.iter().flat_map(|&generator| {
        (generator.read_declarations)(&program).into_iter().map(move |declaration| (generator, declaration))
    });
    let declarations = declarations.collect();
    read_budget.check_limit()?;
    let mut recovery = builder::build_files(declarations);
    recovery.errors.extend(errors);
    recovery.missing_paths = program.missing_paths;
    Ok(recovery)
}
