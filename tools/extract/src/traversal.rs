//! Visits every file and archive member of the inputs, within each file's resource limits.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::container::{self, MemberVisitor};
use crate::input::{InputBytes, InputFile, Inputs};
use crate::limits::{InputBudget, LimitError};
use crate::location::{InputPath, SkippedInput};

/// Calls `scan_member` on each file and member in parallel. Sorts the results of each file, so they are deterministic.
pub fn visit_inputs<T: Ord + Send>(
    inputs: &Inputs,
    scan_member: impl Fn(&[u8], &dyn Fn() -> InputPath, &InputBudget) -> Vec<T> + Sync,
) -> (Vec<T>, Vec<SkippedInput>) {
    let (results, unreadable_inputs): (Vec<_>, Vec<_>) =
        inputs.files.par_iter().with_max_len(16).map(|file| visit_file(inputs, file, &scan_member)).unzip();
    (results.into_iter().flatten().collect(), unreadable_inputs.concat())
}

fn visit_file<T: Ord + Send>(
    inputs: &Inputs,
    file: &InputFile,
    scan_member: &(impl Fn(&[u8], &dyn Fn() -> InputPath, &InputBudget) -> Vec<T> + Sync),
) -> (Vec<T>, Vec<SkippedInput>) {
    let build_input_path = |member: &str| {
        let separator = if file.member.is_empty() || member.is_empty() { "" } else { "!/" };
        InputPath { input: inputs.names[file.input_index].clone(), member: [&file.member, separator, member].concat() }
    };
    let build_skipped_input =
        |(member, reason): (String, _)| SkippedInput { input_path: build_input_path(&member), reason };
    let bytes = match file.read_bytes(inputs.should_map) {
        Ok(bytes) => bytes,
        Err(error) => return (Vec::new(), vec![build_skipped_input((String::new(), error.to_string()))]),
    };
    let scan_file =
        || collect_results(&bytes, &|member, bytes, budget| scan_member(bytes, &|| build_input_path(member), budget));
    let mut output = scan_file();
    // What parallel threads find before a limit depends on their scheduling. One thread always finds the same.
    if output.limit_error.is_some()
        && rayon::current_num_threads() > 1
        && let Ok(pool) = rayon::ThreadPoolBuilder::new().num_threads(1).build()
    {
        drop(output);
        output = pool.install(scan_file);
    }
    if let InputBytes::Mapped(map) = bytes {
        // Unmapping a large file takes milliseconds, so it runs in the background.
        rayon::spawn(move || drop(map));
    }
    let limit_report =
        output.limit_error.map(|error| (String::new(), format!("the scan stopped early, because {error}")));
    (output.results, limit_report.into_iter().chain(output.unreadable_members).map(build_skipped_input).collect())
}

/// Scans a member, given its path within the file, its bytes and the file's budget.
type MemberScanner<'a, T> = &'a (dyn Fn(&str, &[u8], &InputBudget) -> Vec<T> + Sync);

struct FileOutput<T> {
    results: Vec<T>,
    /// The path of each unreadable member, and the reason.
    unreadable_members: Vec<(String, String)>,
    limit_error: Option<LimitError>,
}

fn collect_results<T: Ord + Send>(bytes: &[u8], scan_member: MemberScanner<T>) -> FileOutput<T> {
    let budget = if container::is_archive(bytes) {
        InputBudget::from_archive_size(bytes.len())
    } else {
        InputBudget::from_file_size(bytes.len())
    };
    let collector = ResultCollector {
        scan_member,
        budget: &budget,
        results: Mutex::default(),
        unreadable_members: Mutex::default(),
    };
    container::walk_members(bytes, &budget, &collector);
    let mut results = collector.results.into_inner().unwrap_or_default();
    let mut unreadable_members = collector.unreadable_members.into_inner().unwrap_or_default();
    results.sort();
    unreadable_members.sort();
    FileOutput { results, unreadable_members, limit_error: budget.check_limits().err() }
}

struct ResultCollector<'a, T> {
    scan_member: MemberScanner<'a, T>,
    budget: &'a InputBudget,
    results: Mutex<Vec<T>>,
    unreadable_members: Mutex<Vec<(String, String)>>,
}

impl<T: Send> MemberVisitor for ResultCollector<'_, T> {
    fn visit_content(&self, member: &str, bytes: &[u8]) {
        let member_results = (self.scan_member)(member, bytes, self.budget);
        if let Ok(mut results) = self.results.lock() {
            results.extend(member_results);
        }
    }

    fn visit_unreadable(&self, member: &str, reason: String) {
        if let Ok(mut unreadable_members) = self.unreadable_members.lock() {
            unreadable_members.push((member.to_owned(), reason));
        }
    }
}
