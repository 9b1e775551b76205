//! The result of a census. It contains names and numbers from the schema, and no message content.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::encoding::WireType;
use crate::ending::Ending;

/// Its `Display` is the report for a terminal. Names are full, without a leading dot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CensusReport {
    #[serde(rename = "recordings")]
    pub recording_count: u64,
    /// The number of recordings that end inside a record. Their complete records are counted.
    #[serde(rename = "cut_recordings")]
    pub truncated_recording_count: u64,
    #[serde(rename = "calls")]
    pub call_count: u64,
    /// The number of calls with each ending that occurred.
    #[serde(rename = "endings")]
    pub call_counts_by_ending: BTreeMap<Ending, u64>,
    /// The number of response messages.
    #[serde(rename = "frames")]
    pub frame_count: u64,
    /// The number of requests and frames in the JSON codec.
    #[serde(rename = "json_messages")]
    pub json_message_count: u64,
    /// The schema's methods that were called.
    pub methods: Vec<MethodCount>,
    /// The message types that occurred, including map entries.
    pub messages: Vec<MessageCount>,
    /// The enums that occurred.
    pub enums: Vec<EnumCount>,
    pub drift: Vec<Drift>,
    /// The number of drift occurrences omitted because the table was full.
    #[serde(rename = "unlisted_drift")]
    pub unlisted_drift_count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MethodCount {
    /// `package.Service.Method`.
    pub name: String,
    #[serde(rename = "calls")]
    pub call_count: u64,
    #[serde(rename = "frames")]
    pub frame_count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MessageCount {
    pub name: String,
    pub count: u64,
    /// The fields that occurred. Each list element counts, and so does an explicitly encoded default.
    pub fields: Vec<MemberCount>,
    #[serde(rename = "never_seen")]
    pub absent_fields: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EnumCount {
    pub name: String,
    /// The known values that occurred.
    pub values: Vec<MemberCount>,
}

/// A field or an enum value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct MemberCount {
    pub name: String,
    pub number: i32,
    pub count: u64,
}

/// One way in which the traffic differs from the schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Drift {
    pub kind: DriftKind,
    /// The message or enum, or the path of an unknown method.
    pub symbol: String,
    /// The number of the field or the enum value.
    pub number: Option<i32>,
    /// The wire type in the traffic.
    pub wire_type: Option<WireType>,
    /// A description of the fields above.
    pub description: String,
    pub count: u64,
    pub recording_count: u64,
    /// The names of the first recordings that contain it.
    pub recordings: Vec<String>,
    pub overlay: Option<OverlaySuggestion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftKind {
    UnknownMethod,
    UnknownField,
    UnknownEnumValue,
    WrongWireType,
    #[serde(rename = "bad_utf8")]
    InvalidUtf8,
    Malformed,
    #[serde(rename = "too_deep")]
    DepthExceeded,
}

/// An overlay declaration that would resolve the drift.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct OverlaySuggestion {
    /// The schema file that declares the message or enum.
    pub file: String,
    pub line: String,
}
