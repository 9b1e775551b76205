use javascript::{Recovery, Script};
use schema::{Origin, Reconstruction};

/// The linked output, which is known to compile.
pub struct Output {
    /// The source of the reconstructed files without comments, with single spaces between tokens.
    pub source: String,
    pub file_names: Vec<String>,
    pub reconstructions: Vec<Reconstruction>,
}

impl Output {
    #[track_caller]
    pub fn assert_contains(&self, expected_texts: &[&str]) {
        for expected in expected_texts {
            assert!(self.source.contains(expected), "expected {expected:?} in {}", self.source);
        }
    }

    pub fn list_unresolved_symbols(&self) -> Vec<&str> {
        self.reconstructions.iter().flat_map(|file| &file.unresolved).map(|item| &*item.symbol).collect()
    }
}

pub fn recover_files(scripts: &[(&str, &str)]) -> Recovery {
    javascript::recover_files(&scripts.iter().map(|&(path, text)| Script { path, text }).collect::<Vec<_>>())
}

#[track_caller]
pub fn recover_scripts(scripts: &[(&str, &str)]) -> Output {
    let recovery = recover_files(scripts);
    assert_eq!(recovery.errors, []);
    let set = schema::link_files(recovery.files.into_iter().map(|(_, file)| file).collect());
    let index = set.build_index();
    let files: Vec<_> = set.files().iter().filter(|file| file.origin() == Origin::Reconstructed).collect();
    let text: String = files.iter().map(|file| schema::print_source(&index, file)).collect();
    assert_eq!(schema::verify_sources(&index, &schema::flatten_set(&index, None)).errors, [""; 0], "{text}");
    let tokens = text.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(str::split_whitespace);
    Output {
        source: tokens.collect::<Vec<_>>().join(" "),
        file_names: files.iter().map(|file| file.name().to_owned()).collect(),
        reconstructions: files.iter().filter_map(|file| file.reconstruction().cloned()).collect(),
    }
}

#[track_caller]
pub fn recover_script(text: &str) -> Output {
    recover_scripts(&[("index.js", text)])
}

/// Returns an expression that declares a proto3 message of protobuf-es.
pub fn declare_message(name: &str, fields: &str) -> String {
    format!("R.proto3.makeMessageType('{name}', () => [{fields}])")
}
