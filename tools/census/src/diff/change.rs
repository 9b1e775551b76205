//! One difference between two schemas, and its effect on peers that use the old schema.

use serde::Serialize;

/// In ascending order of severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ChangeClass {
    /// The new schema declares the symbol as the old overlay did
    Confirmed,
    /// One side lacks the symbol, but only an overlay declared it or that side may be tree-shaken
    Unconfirmed,
    /// A new symbol
    Additive,
    /// The wire format is unchanged; generated code or JSON changes
    NameOnly,
    /// Valid data keeps its meaning, but invalid UTF-8 or an unknown enum number parses differently
    Parsing,
    /// Only the hash of the file is known
    Unknown,
    /// A peer with the old schema can fail, or misread data
    Breaking,
}

impl ChangeClass {
    /// Whether the schemas are known to differ.
    pub fn is_difference(self) -> bool {
        !matches!(self, Self::Confirmed | Self::Unconfirmed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum SymbolKind {
    File,
    Message,
    Field,
    Extension,
    Enum,
    #[strum(serialize = "enum value")]
    EnumValue,
    Service,
    #[strum(serialize = "RPC")]
    Rpc,
}

impl SymbolKind {
    /// Returns the kind of the members of a declaration of this kind.
    pub fn get_member_kind(self) -> Self {
        match self {
            Self::Message => Self::Field,
            Self::Enum => Self::EnumValue,
            Self::Service => Self::Rpc,
            kind => kind,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChangeAction {
    Added,
    Removed,
    Changed,
}

/// The symbol that traffic must contain to be affected by a change, named as in the old schema.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UsageKey {
    None,
    /// A message or an enum.
    Type(String),
    /// A field of a message, or a value of an enum.
    Number(String, i32),
    Rpc(String),
}

#[derive(Debug, Serialize)]
pub struct Change {
    #[serde(skip)]
    pub action: ChangeAction,
    pub kind: SymbolKind,
    /// The old full name, if there is one.
    pub symbol: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<i32>,
    pub file: String,
    pub class: ChangeClass,
    /// Empty if the source lines explain the change.
    pub reason: String,
    /// The line of source on each side.
    pub old: Option<String>,
    pub new: Option<String>,
    /// Whether the recordings use the symbol; `None` without recordings.
    #[serde(rename = "used", skip_serializing_if = "Option::is_none")]
    pub is_used: Option<bool>,
    /// Whether the file of `--accept` lists the change.
    #[serde(rename = "accepted", skip_serializing_if = "std::ops::Not::not")]
    pub is_accepted: bool,
    #[serde(skip)]
    pub breaks_json: bool,
    #[serde(skip)]
    pub usage_key: UsageKey,
    /// The full name in the new schema of the symbol, or of its parent if the symbol was removed.
    #[serde(skip)]
    pub new_symbol: Option<String>,
}

impl Change {
    pub fn from_file(action: ChangeAction, file: &str, verdict: Verdict) -> Self {
        Self {
            action,
            kind: SymbolKind::File,
            symbol: file.into(),
            number: None,
            file: file.into(),
            class: verdict.class,
            reason: verdict.reason,
            old: None,
            new: None,
            is_used: None,
            is_accepted: false,
            breaks_json: verdict.breaks_json,
            usage_key: UsageKey::None,
            new_symbol: None,
        }
    }

    /// Whether the change fails the comparison: it is breaking, not accepted, and not known to be unused.
    pub fn is_failure(&self) -> bool {
        self.class == ChangeClass::Breaking && !self.is_accepted && self.is_used != Some(false)
    }

    /// Formats the kind and name of the symbol, and its source on each side.
    pub fn format_subject(&self) -> String {
        let source = match (&self.old, &self.new) {
            (Some(old), Some(new)) if old != new && self.class.is_difference() && !old.ends_with('{') => {
                format!(": {old} -> {new}")
            }
            (Some(source), _) | (_, Some(source)) if !source.ends_with('{') => format!(": {source}"),
            _ => String::new(),
        };
        escape_line(&format!("{} {}{source}", <&str>::from(self.kind), self.symbol))
    }

    /// Formats the change as one line, which identifies it in the file of `--accept`.
    pub fn format_line(&self) -> String {
        let reason = if self.reason.is_empty() { String::new() } else { format!(" ({})", escape_line(&self.reason)) };
        format!("{} {}{reason}", self.class, self.format_subject())
    }

    /// Returns why a breaking change is no failure, or that the recordings use the symbol.
    pub fn get_remark(&self) -> Option<&'static str> {
        match self.is_used {
            _ if self.is_accepted => Some("accepted"),
            Some(true) => Some("in the recordings"),
            Some(false) if self.class == ChangeClass::Breaking => Some("not in the recordings"),
            _ => None,
        }
    }
}

/// Escapes control characters and line breaks, so that `text` from a schema cannot start a line of the output.
pub fn escape_line(text: &str) -> String {
    cli::escape_control_characters(text).replace('\n', "\\n")
}

/// The changes to one declaration, with its source on both sides.
pub struct Hunk {
    pub old: Vec<String>,
    pub new: Vec<String>,
    pub changes: Vec<Change>,
}

/// The class of a change on the binary wire, and the reason for it.
pub struct Verdict {
    pub class: ChangeClass,
    pub reason: String,
    /// Whether the change is breaking in the JSON codec, even if `class` is not.
    pub breaks_json: bool,
}

impl Verdict {
    pub fn new(class: ChangeClass, reason: impl Into<String>) -> Self {
        Self { class, reason: reason.into(), breaks_json: false }
    }
}

/// The reasons for a change to one symbol, which combine into the most severe class.
#[derive(Default)]
pub struct ChangeReasons(Option<Verdict>);

impl ChangeReasons {
    pub fn add_breaking_reason(&mut self, reason: impl Into<String>) {
        self.add_verdict(Verdict::new(ChangeClass::Breaking, reason));
    }

    pub fn add_parsing_reason(&mut self, reason: impl Into<String>) {
        self.add_verdict(Verdict::new(ChangeClass::Parsing, reason));
    }

    pub fn add_name_only_reason(&mut self, reason: impl Into<String>) {
        self.add_verdict(Verdict::new(ChangeClass::NameOnly, reason));
    }

    /// Adds a reason that is breaking only in the JSON codec.
    pub fn add_json_reason(&mut self, reason: impl Into<String>) {
        self.add_verdict(Verdict { breaks_json: true, ..Verdict::new(ChangeClass::NameOnly, reason) });
    }

    fn add_verdict(&mut self, verdict: Verdict) {
        self.0 = Some(match self.0.take() {
            None => verdict,
            Some(previous) => Verdict {
                class: previous.class.max(verdict.class),
                reason: format!("{}; {}", previous.reason, verdict.reason),
                breaks_json: previous.breaks_json || verdict.breaks_json,
            },
        });
    }

    pub fn into_verdict(self) -> Option<Verdict> {
        self.0
    }
}
