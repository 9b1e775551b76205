//! Explains why an input has no descriptors, from the strings that runtimes, generators and packers leave in it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use serde::Serialize;

use crate::input::Inputs;
use crate::location::InputPath;
use crate::search::{self, PatternSet};
use crate::traversal;

mod causes;
mod rpc_paths;
mod string_lengths;

pub use causes::Cause;
use causes::{CAUSES, NO_PROTOBUF};

/// The maximum number of RPC paths in the text output.
const MAX_PRINTED_PATH_COUNT: usize = 100;

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// The most specific first; never empty.
    pub causes: Vec<DetectedCause>,
    /// Strings of the form `/package.Service/Method`.
    pub rpc_paths: BTreeSet<String>,
    /// The `rpc_paths` that may include the start of the next string.
    pub unterminated_rpc_paths: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub struct DetectedCause {
    #[serde(flatten)]
    pub cause: &'static Cause,
    /// The matched text that indicates the cause.
    pub evidence: Option<String>,
    pub found_in: Option<InputPath>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Indicator {
    Cause { index: usize, input_path: InputPath, evidence: String },
    RpcPath { path: String, is_exact: bool },
}

impl Diagnosis {
    pub fn from_inputs(inputs: &Inputs) -> Self {
        let (indicators, _) =
            traversal::visit_inputs(inputs, |bytes, input_path, _| find_indicators(bytes, input_path));
        let mut first_matches: Vec<Option<DetectedCause>> = CAUSES.iter().map(|_| None).collect();
        let (mut rpc_paths, mut unterminated_rpc_paths) = (BTreeSet::new(), BTreeSet::new());
        for indicator in indicators {
            match indicator {
                Indicator::RpcPath { path, is_exact: true } => _ = rpc_paths.insert(path),
                Indicator::RpcPath { path, is_exact: false } => _ = unterminated_rpc_paths.insert(path),
                Indicator::Cause { index, input_path, evidence } => {
                    let detected_cause =
                        DetectedCause { cause: &CAUSES[index], evidence: Some(evidence), found_in: Some(input_path) };
                    first_matches[index].get_or_insert(detected_cause);
                }
            }
        }
        let mut causes: Vec<_> = first_matches.into_iter().flatten().collect();
        if causes.iter().any(|detected_cause| !detected_cause.cause.is_fallback) {
            causes.retain(|detected_cause| !detected_cause.cause.is_fallback);
        }
        if causes.is_empty() {
            causes.push(DetectedCause { cause: &NO_PROTOBUF, evidence: None, found_in: None });
        }
        unterminated_rpc_paths.retain(|path| rpc_paths.insert(path.clone()));
        Self { causes, rpc_paths, unterminated_rpc_paths }
    }
}

fn find_indicators(bytes: &[u8], build_input_path: &dyn Fn() -> InputPath) -> Vec<Indicator> {
    static STRINGS: LazyLock<Vec<(usize, &[u8])>> = LazyLock::new(|| {
        CAUSES
            .iter()
            .enumerate()
            .flat_map(|(index, cause)| cause.strings.iter().map(move |&string| (index, string)))
            .collect()
    });
    static PATTERNS: LazyLock<PatternSet> =
        LazyLock::new(|| PatternSet::new(&STRINGS.iter().map(|&(_, string)| string).collect::<Vec<_>>()));
    let mut strings = search::search_blocks(bytes, |block, matches| {
        matches.extend(
            block.find_patterns(&PATTERNS).map(|(pattern_index, _)| STRINGS[pattern_index]).collect::<BTreeSet<_>>(),
        );
    });
    strings.sort_unstable();
    strings.dedup();
    let signatures = CAUSES.iter().enumerate().filter_map(|(index, cause)| Some((index, cause.find_signature(bytes)?)));
    let causes = strings.into_iter().chain(signatures).map(|(index, evidence)| Indicator::Cause {
        index,
        input_path: build_input_path(),
        evidence: evidence.escape_ascii().to_string().replace("\\\"", "\""),
    });
    let paths = rpc_paths::find_rpc_paths(bytes).into_iter();
    causes.chain(paths.map(|(path, is_exact)| Indicator::RpcPath { path: path.to_owned(), is_exact })).collect()
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for DetectedCause { cause, evidence, found_in } in &self.causes {
            writeln!(f, "\nLikely cause: {}.", cause.summary)?;
            if let (Some(evidence), Some(input_path)) = (evidence, found_in) {
                writeln!(f, "  Evidence: `{evidence}` in {input_path}")?;
            }
            writeln!(f, "  Next: {}", cause.advice)?;
        }
        if !self.rpc_paths.is_empty() {
            writeln!(f, "\nRPC paths visible as strings:")?;
        }
        for path in self.rpc_paths.iter().take(MAX_PRINTED_PATH_COUNT) {
            let note = if self.unterminated_rpc_paths.contains(path) { " (may run into the next string)" } else { "" };
            writeln!(f, "  {path}{note}")?;
        }
        if self.rpc_paths.len() > MAX_PRINTED_PATH_COUNT {
            writeln!(f, "  and {} more; --json lists them all", self.rpc_paths.len() - MAX_PRINTED_PATH_COUNT)?;
        }
        Ok(())
    }
}
