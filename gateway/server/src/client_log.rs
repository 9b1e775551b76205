//! `/__clientlog`: a log that an editor plugin appends to. It requires no key, so its size is bounded.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use http_body_util::BodyExt;

use crate::log;

const FILE_NAME: &str = "client.log";
const MAX_LINE_BYTES: usize = 16 << 10;
const MAX_FILE_BYTES: u64 = 512 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct ClientLog {
    path: Arc<Path>,
}

impl ClientLog {
    pub fn new(state_dir: &Path) -> Self {
        Self { path: state_dir.join(FILE_NAME).into() }
    }
}

pub async fn handle_append(State(client_log): State<ClientLog>, body: Body) -> StatusCode {
    let Ok(line) = tokio::time::timeout(READ_TIMEOUT, read_body_prefix(body)).await else {
        return StatusCode::REQUEST_TIMEOUT;
    };
    let line = log::sanitize_line(&line, MAX_LINE_BYTES);
    let _ = tokio::task::spawn_blocking(move || write_line(&client_log.path, &line)).await;
    StatusCode::NO_CONTENT
}

async fn read_body_prefix(mut body: Body) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_LINE_BYTES
        && let Some(Ok(frame)) = body.frame().await
    {
        bytes.extend(frame.data_ref().into_iter().flatten().take(MAX_LINE_BYTES - bytes.len()));
    }
    bytes
}

fn write_line(path: &Path, line: &str) -> io::Result<()> {
    launch::rotate_log(path, MAX_FILE_BYTES)?;
    store::open_log_file(path)?.write_all(line.as_bytes())
}
