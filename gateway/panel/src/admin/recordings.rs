//! Endpoints for one recording's stages and download, and for schema drift across recordings.

use std::{fs::File, io::ErrorKind};

use axum::{
    Json,
    body::Body,
    extract::{Path, State},
    http::header,
    response::{IntoResponse, Response},
};
use recording::{EXTENSION, Recording};
use serde_json::json;
use store::{RequestId, Store};
use tokio_util::io::ReaderStream;
use traffic::Census;

use crate::{
    error::{AdminError, JsonResult},
    state::PanelState,
};

/// These limits keep the drift response time near one second. `protocensus` reads all recordings.
const MAX_CENSUS_BYTES: u64 = 256 << 20;
const MAX_CENSUS_RECORDING_COUNT: usize = 2000;
const DOWNLOAD_CHUNK_BYTES: usize = 256 << 10;

pub async fn get_stages(State(panel): PanelState, Path(id): Path<String>) -> Result<Response, AdminError> {
    let id = id.parse()?;
    let render_task = panel.run_store_job(move |store| {
        let recording = Recording::from_reader(open_recording(store, id)?).map_err(AdminError::from_internal_error)?;
        // The JSON can be many megabytes, so it is also serialized off the I/O thread.
        Ok(Json(traffic::show::render_recording(&recording, devin_proto::get_descriptor_pool())).into_response())
    });
    render_task.await
}

pub async fn download_recording(
    State(panel): PanelState,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, AdminError> {
    let id: RequestId = id.parse()?;
    let file = tokio::fs::File::from_std(panel.run_store_job(move |store| open_recording(store, id)).await?);
    Ok((
        [(header::CONTENT_TYPE, "application/octet-stream")],
        [(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{id}.{EXTENSION}\""))],
        Body::from_stream(ReaderStream::with_capacity(file, DOWNLOAD_CHUNK_BYTES)),
    ))
}

pub async fn get_drift(State(panel): PanelState) -> JsonResult {
    let census_task = panel.run_store_job(|store| {
        let recordings = store.list_recordings()?;
        let mut census = Census::new(devin_proto::get_descriptor_pool());
        let (mut total_bytes, mut read_errors) = (0, Vec::new());
        for recording in recordings.iter().rev().take(MAX_CENSUS_RECORDING_COUNT) {
            // Retention may have deleted the file since the listing, which is not an error.
            let Ok(file) = File::open(&recording.path) else { continue };
            if let Err(error) = census.add_recording(&recording.id.to_string(), file) {
                read_errors.push(json!({ "id": recording.id, "error": error.to_string() }));
            }
            total_bytes += recording.size_bytes;
            if total_bytes >= MAX_CENSUS_BYTES {
                break;
            }
        }
        Ok(json!({
            "stored_recordings": recordings.len(),
            "stored_bytes": recordings.iter().map(|recording| recording.size_bytes).sum::<u64>(),
            "unreadable": read_errors,
            "census": census.build_report(),
        }))
    });
    census_task.await.map(Json)
}

fn open_recording(store: &Store, id: RequestId) -> Result<File, AdminError> {
    File::open(store.get_recording_path(id)).map_err(|error| match error.kind() {
        ErrorKind::NotFound => AdminError::from_missing_resource(format!("there is no recording of {id}")),
        _ => AdminError::from_internal_error(format!("cannot read the recording of {id}: {error}")),
    })
}
