//! Web search, which the gateway runs for the model.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct WebSearch {
    pub max_uses: Option<u32>,
    pub allowed_domains: Vec<String>,
    pub blocked_domains: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Search {
    /// Follows the same rules as a call's id.
    pub id: String,
    pub query: String,
    pub hits: Vec<SearchHit>,
    /// The search failed, and the turn continued without results.
    #[serde(rename = "failed")]
    pub has_failed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SearchHit {
    pub url: String,
    pub title: String,
    pub summary: String,
}
