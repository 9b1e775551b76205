//! Locates the URLs of search hits in response text.

use llm::{Block, SearchHit};

use crate::json::{Fields, Object, object};

pub(crate) fn iterate_hits(blocks: &[Block]) -> impl Iterator<Item = &SearchHit> + Clone {
    blocks.iter().flat_map(|block| match block {
        Block::Search(search) => search.hits.as_slice(),
        _ => &[],
    })
}

/// Returns the start and end, in characters, of the first occurrence of `hit.url` in `text`.
pub(crate) fn find_url_span(hit: &SearchHit, text: &str) -> Option<(usize, usize)> {
    let byte_offset = text.find(&hit.url).filter(|_| !hit.url.is_empty())?;
    let start = text[..byte_offset].chars().count();
    Some((start, start + hit.url.chars().count()))
}

pub(crate) fn build_fields(hit: &SearchHit, (start, end): (usize, usize)) -> Object<impl Fields> {
    object! { "url": &hit.url, "title": &hit.title, "start_index": start, "end_index": end }
}
