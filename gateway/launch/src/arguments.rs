//! Finds options in a client's command-line arguments.

use std::ffi::OsString;
use std::ops::Range;

pub struct OptionMatch {
    /// The indexes of the one or two arguments that form the option.
    pub range: Range<usize>,
    pub value: String,
}

/// Returns each `NAME VALUE`, `NAME=VALUE` and `-nVALUE` for `names` before any `--`, in order.
pub fn find_all_options(args: &[OsString], names: &[&str]) -> Vec<OptionMatch> {
    let options = args.iter().take_while(|arg| *arg != "--").enumerate();
    let match_option = |(index, arg): (usize, &OsString)| {
        let arg = arg.to_str()?;
        let (name, suffix) = names.iter().find_map(|name| Some((name, arg.strip_prefix(name)?)))?;
        let (arg_count, value) = match suffix.strip_prefix('=') {
            Some(value) => (1, value),
            None if suffix.is_empty() => (2, args.get(index + 1)?.to_str()?),
            None if name.starts_with("--") => return None,
            None => (1, suffix),
        };
        Some(OptionMatch { range: index..index + arg_count, value: value.to_owned() })
    };
    options.filter_map(match_option).collect()
}

/// Returns the last occurrence, which is the one that the client uses.
pub fn find_last_option(args: &[OsString], names: &[&str]) -> Option<OptionMatch> {
    find_all_options(args, names).pop()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_all_options_matches_every_syntax_before_separator() {
        let args = ["-m", "a", "--model=b", "--model-x", "no", "-mc", "--", "--model", "no"].map(OsString::from);
        let matches: Vec<_> = find_all_options(&args, &["--model", "-m"])
            .into_iter()
            .map(|matches| (matches.range, matches.value))
            .collect();
        assert_eq!(matches, [(0..2, "a".to_owned()), (2..3, "b".to_owned()), (5..6, "c".to_owned())]);
        assert!(find_last_option(&args[..1], &["-m"]).is_none());
    }
}
