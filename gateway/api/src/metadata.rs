//! Response metadata shared by the three writers.

/// The identifying fields of a response.
pub(crate) struct ResponseMetadata {
    pub request_id: String,
    pub model: String,
    pub created_at: i64,
}
