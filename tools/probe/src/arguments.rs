//! Parses the header and text arguments that several subcommands accept.

use std::path::Path;

use anyhow::{Context, Result};
use http::{HeaderMap, HeaderName, HeaderValue};

/// Parses each of `lines` as `Name: value`. A clap value parser would quote the value, possibly a key, in its error.
pub fn parse_headers(lines: &[String]) -> Result<HeaderMap> {
    let parse_header = |line: &String| {
        let (name, value) = line.split_once(':')?;
        register_header_secret(name.trim(), value);
        Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value.trim()).ok()?))
    };
    lines.iter().map(|line| parse_header(line).context("--header must have the form 'Name: value'")).collect()
}

/// Registers `value` for redaction if `name` is a credential header, as in `authorization: Bearer KEY`.
fn register_header_secret(name: &str, value: &str) {
    let name = name.to_ascii_lowercase();
    if redact::is_credential_name(&name) || name.ends_with("key") || name.ends_with("token") {
        for word in value.split([' ', ';']) {
            redact::register_secret(word.split_once('=').filter(|_| name == "cookie").map_or(word, |cookie| cookie.1));
        }
    }
}

/// Returns standard input if `argument` is `-`, the file's content if it is `@FILE`, and otherwise `argument`.
pub fn read_text_argument(argument: &str) -> Result<String> {
    if argument == "-" {
        let text = std::io::read_to_string(std::io::stdin()).context("cannot read standard input")?;
        return Ok(cli::strip_byte_order_mark(&text).into());
    }
    match argument.strip_prefix('@') {
        Some(path) => read_text_file(path.as_ref()),
        None => Ok(argument.into()),
    }
}

pub fn read_text_file(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(cli::strip_byte_order_mark(&text).into())
}
