//! Parses `.proto` source: proto2, proto3, and editions 2023 and 2024.
//!
//! protox, the compiler behind `--verify`, has no editions, and rejects a file whose imports are missing. This parser
//! reads one file without its imports. The linker then resolves its type names and its custom options.

mod check;
mod comments;
mod declarations;
mod defaults;
mod error;
mod fields;
mod lexer;
mod option_encoder;
mod options;
mod parser;
mod tokens;

pub use self::error::SourceError;
pub use self::lexer::starts_with_syntax;
pub(crate) use self::option_encoder::OptionEncoder;
use self::parser::Parser;
use crate::index::iter_scopes;
use crate::model::FileProto;

/// Parses and validates one file. The result has no name; [`crate::DescriptorFile::from_source`] accepts it with one.
pub fn parse_source(text: &[u8]) -> Result<FileProto, SourceError> {
    let mut file = parse_declarations(text)?;
    check::check_file(&file).map_err(|(symbol, reason)| {
        let line_numbers = file.index_line_numbers();
        let line = iter_scopes(&symbol).find_map(|name| line_numbers.get(name)).map_or(1, |&line| line as u32);
        SourceError { line, reason: format!("{symbol} {reason}") }
    })?;
    file.for_each_field_mut(|_, field| field.json_name = Some(field.get_json_name().into_owned()));
    Ok(file)
}

/// Parses one file, and checks only its grammar.
pub(crate) fn parse_declarations(text: &[u8]) -> Result<FileProto, SourceError> {
    Parser::new(text)?.parse_file()
}
