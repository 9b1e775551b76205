//! The comments of a file, by source path.

use foldhash::HashMap;

use crate::index::iter_scopes;
use crate::model::FileProto;
use crate::model::source_info::{Location, path_step};
use crate::{Reconstruction, Unresolved};

#[derive(Default)]
pub(super) struct Comments(HashMap<Vec<i32>, Location>);

impl Comments {
    pub fn from_file(file: &FileProto) -> Self {
        Self(
            file.decode_commented_locations()
                .map(|mut location| (std::mem::take(&mut location.path.0), location))
                .collect(),
        )
    }

    /// Adds a header that names the generator and its losses, and a comment for each unresolved item.
    pub fn add_reconstruction_comments(&mut self, file: &FileProto, reconstruction: &Reconstruction) {
        let mut header = format!(" RECONSTRUCTED from code that {} generated.\n", reconstruction.generator);
        if !reconstruction.losses.is_empty() {
            header.push_str(" That code does not preserve:\n");
            header.extend(reconstruction.losses.iter().map(|loss| format!(" - {loss}\n")));
        }
        let paths: HashMap<_, _> = file.list_declaration_paths().into_iter().map(|(path, name)| (name, path)).collect();
        let mut comments = HashMap::<_, String>::default();
        for Unresolved { symbol, reason } in &reconstruction.unresolved {
            let path = iter_scopes(symbol).find_map(|name| paths.get(name));
            let comment = path.map_or(&mut header, |path| comments.entry(path).or_default());
            comment.extend([" UNRESOLVED ", symbol, ": ", reason, "\n"]);
        }
        for (path, comment) in comments {
            self.0.entry(path.clone()).or_default().leading_comments = Some(comment.into_bytes().into());
        }
        self.0.entry(vec![path_step::SYNTAX]).or_default().leading_detached_comments.push(header.into_bytes().into());
    }

    pub fn get_location(&self, path: &[i32]) -> Option<&Location> {
        self.0.get(path)
    }

    pub fn get_location_mut(&mut self, path: &[i32]) -> Option<&mut Location> {
        self.0.get_mut(path)
    }
}

/// Splits `comment` into lines, and replaces control characters that could end the comment or affect a terminal.
pub(super) fn split_comment_lines(comment: &[u8]) -> Vec<String> {
    let is_unsafe = |character: char| character.is_control() && character != '\t';
    String::from_utf8_lossy(comment).lines().map(|line| line.trim_end().replace(is_unsafe, " ")).collect()
}
