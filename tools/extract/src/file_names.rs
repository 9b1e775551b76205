//! The names of the files in an output directory.
//!
//! Each descriptor gets a path under `protos/`: its import name, unless that is unsafe or already in use.

use std::collections::HashSet;
use std::fmt::Write;

pub const DESCRIPTORS_FILE_NAME: &str = "descriptors.pb";
pub const VARIANTS_FILE_NAME: &str = "variants.pb";
pub const FLAT_FILE_NAME: &str = "all-protos.proto";
pub const MANIFEST_FILE_NAME: &str = "manifest.json";
const SOURCE_DIRECTORY: &str = "protos";

/// Below every file system's limit, with room for a suffix.
const MAX_COMPONENT_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 700;

/// Returns a path for each of `names`, in the same order and relative to the output directory.
///
/// With `is_case_insensitive`, names that differ only in case conflict, as they do on macOS and Windows.
pub fn assign_source_paths(names: &[&str], is_case_insensitive: bool) -> Vec<String> {
    let normalize_case = |path: &str| if is_case_insensitive { path.to_lowercase() } else { path.to_owned() };
    let preferred_paths: Vec<_> = names.iter().map(|name| sanitize_path(name)).collect();
    let directories =
        preferred_paths.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| normalize_case(&path[..end])));
    let mut used_paths: HashSet<_> = directories.collect();
    let is_available: Vec<_> = preferred_paths.iter().map(|path| used_paths.insert(normalize_case(path))).collect();
    let mut suffix_number = 1;
    let mut add_numeric_suffix = |path: &str| loop {
        suffix_number += 1;
        let candidate = format!("{}~{suffix_number}.proto", path.strip_suffix(".proto").unwrap_or(path));
        if used_paths.insert(normalize_case(&candidate)) {
            break candidate;
        }
    };
    preferred_paths
        .into_iter()
        .zip(is_available)
        .map(|(path, is_available)| if is_available { path } else { add_numeric_suffix(&path) })
        .collect()
}

/// Whether `path`, read from a manifest, is one that [`assign_source_paths`] can return.
pub(crate) fn is_source_path(path: &str) -> bool {
    let is_valid_component = |component: &str| !matches!(component, "" | "." | "..") && !component.contains(is_unsafe);
    path.split_once('/').is_some_and(|(first_component, remaining)| {
        first_component == SOURCE_DIRECTORY && remaining.split('/').all(is_valid_component)
    })
}

fn sanitize_path(name: &str) -> String {
    let mut path = SOURCE_DIRECTORY.to_owned();
    for component in name.split('/') {
        let component = sanitize_component(component);
        if path.len() + component.len() > MAX_PATH_BYTES {
            break;
        }
        path.extend(["/", &component]);
    }
    path
}

fn is_unsafe(character: char) -> bool {
    character.is_control() || r#"\:*?"<>|"#.contains(character)
}

fn sanitize_component(component: &str) -> String {
    if component.is_empty() {
        return "%2F".to_owned();
    }
    // Windows drops trailing dots and spaces. A leading dot would let an input create a `.git` directory.
    let has_unsafe_boundary = component.starts_with('.') || component.ends_with(['.', ' ']);
    let is_device = cfg!(windows) && is_windows_device(component);
    let mut escaped_component = String::new();
    for character in component.chars() {
        if is_unsafe(character)
            || has_unsafe_boundary && matches!(character, '.' | ' ')
            || is_device && escaped_component.is_empty()
        {
            let _ = write!(escaped_component, "%{:02X}", u32::from(character));
        } else {
            escaped_component.push(character);
        }
    }
    escaped_component.truncate(escaped_component.floor_char_boundary(MAX_COMPONENT_BYTES));
    escaped_component
}

fn is_windows_device(component: &str) -> bool {
    let stem = component.split('.').next().unwrap_or_default().to_ascii_uppercase();
    matches!(stem.as_bytes(), b"CON" | b"PRN" | b"AUX" | b"NUL" | [b'C', b'O', b'M', _] | [b'L', b'P', b'T', _])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn safe_names_are_unchanged() {
        assert_eq!(
            assign_source_paths(&["a/b-c.proto", "é x.proto"], true),
            ["protos/a/b-c.proto", "protos/é x.proto"]
        );
    }

    #[test]
    fn unsafe_names_resolve_inside_source_directory() {
        let long_name = "x/".repeat(500);
        let names =
            ["../../a.proto", "/etc/a.proto", r"C:\a.proto", ".git/config", "a//./b", &"é".repeat(400), &long_name];
        let paths = assign_source_paths(&names, false);
        assert_eq!(paths[..3], ["protos/%2E%2E/%2E%2E/a.proto", "protos/%2F/etc/a.proto", "protos/C%3A%5Ca.proto"]);
        assert_eq!(paths[3], "protos/%2Egit/config");
        assert!(paths.iter().all(|path| is_source_path(path) && path.len() <= MAX_PATH_BYTES + 1), "{paths:?}");
    }

    #[test]
    fn conflicting_names_get_numeric_suffix() {
        let names = ["A.proto", "a.proto", "a~2.proto", "b", "B/c.proto"];
        let expected = ["A.proto", "a~3.proto", "a~2.proto", "b~4.proto", "B/c.proto"];
        assert_eq!(assign_source_paths(&names, true), expected.map(|name| format!("protos/{name}")));
        assert_eq!(assign_source_paths(&names, false), names.map(|name| format!("protos/{name}")));
    }

    #[test]
    fn source_path_check_rejects_paths_outside_source_directory() {
        for path in ["notes.txt", "protos/../notes.txt", "/protos/a", "protos//a", r"protos/..\a", "protos"] {
            assert!(!is_source_path(path), "{path}");
        }
    }
}
