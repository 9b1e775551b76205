/// The content of a response, independent of the API.
#[derive(Debug, Default)]
pub struct Answer {
    pub text: String,
    /// The number of events that contained text.
    pub delta_count: usize,
    pub has_tool_call: bool,
}

impl Answer {
    pub fn append_text(&mut self, text: &str) {
        self.text.push_str(text);
        self.delta_count += usize::from(!text.is_empty());
    }
}
