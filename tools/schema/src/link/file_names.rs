//! Operations on the names of files.

pub(super) fn get_base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, base_name)| base_name)
}

/// Allocates unique file names, and stores the last suffix used for each preferred name.
#[derive(Default)]
pub(super) struct FileNameAllocator(foldhash::HashMap<String, u64>);

impl FileNameAllocator {
    /// Returns `preferred_name` if it is unused, and otherwise the next unused `<stem>_2.proto`, `<stem>_3.proto`...
    pub(super) fn allocate_name(&mut self, preferred_name: String, is_used: impl Fn(&str) -> bool) -> String {
        let (mut name, number) = (preferred_name.clone(), self.0.entry(preferred_name.clone()).or_insert(1));
        while is_used(&name) {
            *number += 1;
            name = format!("{}_{number}.proto", preferred_name.trim_end_matches(".proto"));
        }
        name
    }
}
