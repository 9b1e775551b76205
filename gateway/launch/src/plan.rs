//! A client's command line, environment and files for one run.

use std::borrow::Cow;
use std::convert::Infallible;
use std::ffi::OsString;
use std::fmt;
use std::io::{self, Write};
use std::iter;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::Error;
use crate::files::{self, FileBundle};

/// Prints as a shell command, without its secrets.
pub struct LaunchPlan {
    program: PathBuf,
    pub(crate) args: Vec<OsString>,
    env: Vec<EnvironmentVariable>,
    directory: PathBuf,
    bundles: Vec<FileBundle>,
    /// Messages to print before the client starts.
    pub warnings: Vec<String>,
}

struct EnvironmentVariable {
    name: &'static str,
    value: String,
    /// Printed instead of `value` if that contains a secret.
    display_value: Option<String>,
}

impl LaunchPlan {
    pub(crate) fn new(program: PathBuf, directory: PathBuf) -> Self {
        Self { program, args: Vec::new(), env: Vec::new(), directory, bundles: Vec::new(), warnings: Vec::new() }
    }

    pub(crate) fn set_variable(&mut self, name: &'static str, value: impl ToString) {
        self.env.push(EnvironmentVariable { name, value: value.to_string(), display_value: None });
    }

    pub(crate) fn set_secret_variable(&mut self, name: &'static str, value: String, display_value: impl ToString) {
        self.env.push(EnvironmentVariable { name, value, display_value: Some(display_value.to_string()) });
    }

    /// Iterates over the variables with their unredacted values.
    pub(crate) fn iter_variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.env.iter().map(|variable| (variable.name, &*variable.value))
    }

    /// Returns the path of the directory that will contain `files`.
    pub(crate) fn add_directory(&mut self, files: Vec<(String, String)>) -> PathBuf {
        let bundle = FileBundle::new(&self.directory, files);
        let path = bundle.path.clone();
        self.bundles.push(bundle);
        path
    }

    pub(crate) fn add_file(&mut self, name: &str, content: String) -> PathBuf {
        self.add_directory(vec![(name.to_owned(), content)]).join(name)
    }

    /// Writes the files and replaces this process with the client.
    pub fn execute_client(self) -> Result<Infallible, Error> {
        for bundle in &self.bundles {
            bundle.write_files(&self.directory).map_err(Error::from_io("write", &bundle.path))?;
        }
        files::remove_unused_bundles(&self.directory);
        let cause = replace_process(Command::new(&self.program).args(&self.args).envs(self.iter_variables()));
        Err(Error::Io { action: "run", path: self.program, cause })
    }
}

#[cfg(unix)]
fn replace_process(command: &mut Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

#[cfg(not(unix))]
fn replace_process(command: &mut Command) -> io::Error {
    command.status().map_or_else(|error| error, |status| std::process::exit(status.code().unwrap_or(1)))
}

impl fmt::Display for LaunchPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let format_assignment = |EnvironmentVariable { name, value, display_value }: &_| {
            format!("{name}={}", quote_shell_word(display_value.as_ref().unwrap_or(value)))
        };
        let words = iter::once(self.program.as_os_str()).chain(self.args.iter().map(OsString::as_os_str));
        let mut lines: Vec<String> = self.env.iter().map(format_assignment).collect();
        let mut is_after_option = false;
        for word in words.map(|word| word.to_string_lossy()) {
            match lines.last_mut() {
                Some(line) if is_after_option && !word.starts_with('-') => {
                    *line += &format!(" {}", quote_shell_word(&word))
                }
                _ => lines.push(quote_shell_word(&word).into_owned()),
            }
            is_after_option = word.starts_with('-');
        }
        formatter.write_str(&lines.join(" \\\n  "))
    }
}

/// Quotes `word` for a POSIX shell. Only NUL cannot be quoted, and no argument or path contains one.
pub(crate) fn quote_shell_word(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}

pub(crate) fn require_utf8_path(path: &Path) -> Result<&str, Error> {
    path.to_str().ok_or_else(|| Error::NonUtf8Path(path.into()))
}

pub(crate) fn print_warning(text: &str) {
    let _ = writeln!(io::stderr(), "devin-2api: {}", cli::escape_control_characters(text));
}
