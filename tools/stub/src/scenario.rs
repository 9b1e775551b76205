//! Predefined turns, selected by `--scenario` or by a marker in a request.

use std::fmt;
use std::num::NonZeroUsize;

use clap::ValueEnum;
use devin_proto::api::GetChatMessageRequest;
use lru::LruCache;

use crate::script::iter_latest_texts;
use crate::{DeltaOptions, Fault, KnownError, Turn};

/// The text sent before a scenario fails in the middle of its content.
pub const PARTIAL_TEXT: &str = "This answer is about to be";

const MARKER_PREFIX: &str = "[stub:";
const MAX_PENDING_RETRIES: NonZeroUsize = NonZeroUsize::new(16_384).expect("not zero");

/// How chats are answered when no scripted turn matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    /// A short answer in the frame order of the model's family
    #[default]
    Normal,
    /// Numbered text deltas, for benchmarks
    Stream,
    /// The normal answer, one byte per write
    Trickle,
    /// A normal stop without any content
    Empty,
    /// The body ends inside an envelope, before any content
    Precontent,
    /// The body ends inside an envelope, after some text
    Midcontent,
    /// As precontent, but the same request sent again gets the normal answer
    Recover,
    /// The body ends without an end envelope, before any content
    Cleaneof,
    /// The body ends without an end envelope, after some text
    CleaneofContent,
    /// Some text, then a clean end envelope without a stop reason or statistics
    BareEnd,
    /// Some text, then E2 in the end envelope
    EndstreamError,
    /// E2 in the end envelope, with no frame before it
    PreframeError,
    /// An envelope with an invalid length, before any content
    Badframe,
    /// An envelope with undefined flags, before any content
    Badflags,
    /// The connection closes without a reply
    Close,
    /// Some text, then the socket is reset
    Reset,
    /// Status 502 with an HTML page
    Html,
    /// The normal answer, but the body stays open
    EndHang,
    /// Frames without content, indefinitely
    Heartbeat,
    /// The opening frames, then no further bytes
    Stall,
    /// For each request, `stream` or a random scenario that does not hang
    Chaos,
}

/// Writes the name that `--scenario` accepts.
impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}

impl Scenario {
    pub fn list_all() -> &'static [Self] {
        Self::value_variants()
    }

    /// Returns the marker that selects this scenario from any message after a request's last assistant turn.
    pub fn to_marker(self) -> String {
        format!("{MARKER_PREFIX}{self}]")
    }

    /// Whether the response stays open until the client disconnects.
    pub fn is_unbounded(self) -> bool {
        matches!(self, Self::EndHang | Self::Heartbeat | Self::Stall)
    }
}

/// The scenario or error that a request selects with `[stub:NAME]`.
#[derive(Clone, Copy)]
pub(crate) enum Marker {
    Scenario(Scenario),
    Error(KnownError),
}

impl Marker {
    pub fn find_marker(request: &GetChatMessageRequest) -> Option<Self> {
        let candidates = iter_latest_texts(request).flat_map(|text| text.split(MARKER_PREFIX).skip(1));
        candidates.filter_map(|suffix| suffix.split_once(']')).find_map(|(name, _)| {
            Scenario::from_str(name, true).map(Self::Scenario).or_else(|_| name.parse().map(Self::Error)).ok()
        })
    }
}

/// The state that scenarios retain between requests.
pub(crate) struct ScenarioState {
    deltas: DeltaOptions,
    rng: fastrand::Rng,
    /// The fingerprints of the prompts whose first `recover` response was truncated.
    truncated_prompts: LruCache<u64, ()>,
}

impl ScenarioState {
    pub fn new(deltas: DeltaOptions, seed: u64) -> Self {
        Self { deltas, rng: fastrand::Rng::with_seed(seed), truncated_prompts: LruCache::new(MAX_PENDING_RETRIES) }
    }

    /// Replaces `chaos` with `stream` for half of the requests, and with a random finite scenario for the others.
    pub fn resolve_chaos(&mut self, scenario: Scenario) -> Scenario {
        if scenario != Scenario::Chaos {
            return scenario;
        }
        let finite_scenarios: Vec<_> = Scenario::list_all()
            .iter()
            .filter(|candidate| !candidate.is_unbounded() && **candidate != scenario)
            .collect();
        if self.rng.bool() {
            Scenario::Stream
        } else {
            *finite_scenarios[self.rng.u32(..finite_scenarios.len() as u32) as usize]
        }
    }

    pub fn build_turn(
        &mut self,
        scenario: Scenario,
        fingerprint: u64,
        build_normal_turn: impl FnOnce() -> Turn,
    ) -> Turn {
        let build_opening_turn = || Turn::new().heartbeats(2);
        let build_partial_turn = || PARTIAL_TEXT.split_inclusive(' ').fold(build_opening_turn(), Turn::text);
        match scenario {
            Scenario::Normal => build_normal_turn(),
            Scenario::Stream | Scenario::Chaos => Turn::new().pause(self.deltas.ttfb).heartbeats(2).deltas(self.deltas),
            // SWE-2's opening frames would triple the writes without testing anything more.
            Scenario::Trickle => {
                let turn = build_normal_turn();
                Turn { steps: [build_opening_turn().steps, turn.steps].concat(), ..turn }.trickle()
            }
            Scenario::Empty => Turn::new(),
            Scenario::Precontent => build_opening_turn().fault(Fault::Truncated),
            Scenario::Midcontent => build_partial_turn().fault(Fault::Truncated),
            Scenario::Recover if self.truncated_prompts.pop(&fingerprint).is_some() => build_normal_turn(),
            Scenario::Recover => {
                self.truncated_prompts.put(fingerprint, ());
                build_opening_turn().fault(Fault::Truncated)
            }
            Scenario::Cleaneof => build_opening_turn().fault(Fault::Eof),
            Scenario::CleaneofContent => build_partial_turn().fault(Fault::Eof),
            Scenario::BareEnd => build_partial_turn().fault(Fault::BareEnd),
            Scenario::EndstreamError => build_partial_turn().error(KnownError::E2),
            Scenario::PreframeError => Turn::new().error(KnownError::E2),
            Scenario::Badframe => build_opening_turn().fault(Fault::BadLength),
            Scenario::Badflags => build_opening_turn().fault(Fault::BadFlags),
            Scenario::Close => Turn::new().fault(Fault::Close),
            Scenario::Reset => build_partial_turn().fault(Fault::Reset),
            Scenario::Html => Turn::new().fault(Fault::Html),
            Scenario::EndHang => build_normal_turn().fault(Fault::EndHang),
            Scenario::Heartbeat => build_opening_turn().fault(Fault::Heartbeat),
            Scenario::Stall => build_opening_turn().fault(Fault::Stall),
        }
    }
}
