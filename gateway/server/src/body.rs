//! Reads and decompresses a request body, within limits of size, time and shared memory.

use std::io::{self, Read};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderMap, header};
use http_body_util::BodyExt;
use llm::{Failure, FailureKind, FailureStage};
use tokio::time::{Instant, timeout_at};

use crate::limits::{MemoryBudget, MemoryLease};

/// The upstream rejects larger requests.
pub const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_DISCARDED_BYTES: usize = 4 * MAX_BODY_BYTES;
/// The timeout for reading a body. Each `MIN_BYTES_PER_SECOND` received extends it by one second.
const BASE_READ_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_BYTES_PER_SECOND: usize = 16 << 10;
/// Larger inputs are processed off the I/O thread, where they would delay every other stream.
const MAX_INLINE_BYTES: usize = 256 << 10;

pub struct RequestBody {
    /// The bytes before decompression, which a route relays.
    pub raw_bytes: Bytes,
    pub decoded_bytes: Bytes,
    pub lease: MemoryLease,
}

pub async fn receive_body(headers: &HeaderMap, body: Body, budget: &MemoryBudget) -> Result<RequestBody, Failure> {
    let encoding = match ContentEncoding::from_headers(headers) {
        Ok(encoding) => encoding,
        Err(failure) => return Err(discard_and_fail(body, failure).await),
    };
    let mut lease = budget.create_lease();
    let raw_bytes = read_body(body, &mut lease).await?;
    let Some(encoding) = encoding else {
        return Ok(RequestBody { decoded_bytes: raw_bytes.clone(), raw_bytes, lease });
    };
    // A small body may decompress to a large one, so this never runs inline.
    run_cpu_bound(usize::MAX, move || {
        Ok(RequestBody { decoded_bytes: encoding.decompress_body(&raw_bytes, &mut lease)?, raw_bytes, lease })
    })
    .await
}

/// Runs `task` inline if `input_bytes` is at most `MAX_INLINE_BYTES`, and otherwise on a blocking thread.
pub async fn run_cpu_bound<T: Send + 'static>(
    input_bytes: usize,
    task: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    if input_bytes <= MAX_INLINE_BYTES {
        return task();
    }
    let build_panic_error =
        |_| Failure::new(FailureKind::Internal, FailureStage::RequestBuild, "the gateway failed on this request");
    tokio::task::spawn_blocking(task).await.map_err(build_panic_error)?
}

/// Returns `failure` once the client has finished writing.
pub async fn discard_and_fail(body: Body, failure: Failure) -> Failure {
    BodyReader::new(body).discard_remainder().await;
    failure
}

async fn read_body(body: Body, lease: &mut MemoryLease) -> Result<Bytes, Failure> {
    let mut body = BodyReader::new(body);
    let failure = 'reading: {
        if body.declared_bytes > MAX_BODY_BYTES {
            break 'reading build_too_large_error();
        }
        // The allocation's pages are committed only as they are written.
        let mut bytes = Vec::with_capacity(body.declared_bytes);
        while let Some(chunk) = body.read_chunk().await? {
            if body.received_bytes > MAX_BODY_BYTES {
                break 'reading build_too_large_error();
            }
            if let Err(failure) = lease.reserve_bytes(chunk.len()) {
                break 'reading failure;
            }
            bytes.extend_from_slice(&chunk);
        }
        return Ok(bytes.into());
    };
    lease.release_bytes();
    body.discard_remainder().await;
    Err(failure)
}

struct BodyReader {
    body: Body,
    start_time: Instant,
    declared_bytes: usize,
    received_bytes: usize,
}

impl BodyReader {
    fn new(body: Body) -> Self {
        let declared_bytes = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        Self { body, start_time: Instant::now(), declared_bytes, received_bytes: 0 }
    }

    async fn read_chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        let deadline = self.start_time
            + BASE_READ_TIMEOUT
            + Duration::from_secs((self.received_bytes / MIN_BYTES_PER_SECOND) as u64);
        let frame = timeout_at(deadline, self.body.frame()).await;
        let frame = frame.map_err(|_| build_read_error("the request's body arrived too slowly"))?;
        let frame = frame.transpose().map_err(|_| build_read_error("the request's body is truncated"))?;
        let chunk = frame.map(|frame| frame.into_data().unwrap_or_default());
        self.received_bytes += chunk.as_ref().map_or(0, Bytes::len);
        Ok(chunk)
    }

    /// Drains a rejected body. Otherwise a client that is still writing gets a connection reset, not the error.
    async fn discard_remainder(mut self) {
        while self.declared_bytes.max(self.received_bytes) <= MAX_DISCARDED_BYTES
            && matches!(self.read_chunk().await, Ok(Some(_)))
        {}
    }
}

#[derive(Clone, Copy)]
enum ContentEncoding {
    Gzip,
    Deflate,
    Zstd,
}

impl ContentEncoding {
    fn from_headers(headers: &HeaderMap) -> Result<Option<Self>, Failure> {
        let Some(name) = headers.get(header::CONTENT_ENCODING) else { return Ok(None) };
        match &*name.as_bytes().trim_ascii().to_ascii_lowercase() {
            b"" | b"identity" => Ok(None),
            b"gzip" | b"x-gzip" => Ok(Some(Self::Gzip)),
            b"deflate" => Ok(Some(Self::Deflate)),
            b"zstd" => Ok(Some(Self::Zstd)),
            _ => {
                let message = "Content-Encoding must be gzip, deflate or zstd";
                Err(Failure::new(FailureKind::UnsupportedEncoding, FailureStage::RequestDecode, message))
            }
        }
    }

    fn decompress_body(self, raw_bytes: &[u8], lease: &mut MemoryLease) -> Result<Bytes, Failure> {
        const CHUNK_BYTES: u64 = 1 << 20;
        let build_corruption_error =
            |error: io::Error| build_read_error(format!("the compressed body is corrupt: {error}"));
        let mut reader: Box<dyn Read> = match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(raw_bytes)),
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(raw_bytes)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(raw_bytes).map_err(build_corruption_error)?),
        };
        let mut decoded_bytes = Vec::new();
        loop {
            match reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut decoded_bytes).map_err(build_corruption_error)? {
                0 => return Ok(decoded_bytes.into()),
                _ if decoded_bytes.len() > MAX_BODY_BYTES => return Err(build_too_large_error()),
                byte_count => lease.reserve_bytes(byte_count)?,
            }
        }
    }
}

fn build_too_large_error() -> Failure {
    let message = format!("the request's body is over the limit of {} MiB", MAX_BODY_BYTES >> 20);
    Failure::new(FailureKind::TooLarge, FailureStage::RequestDecode, message)
}

fn build_read_error(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::InvalidRequest { parameter: None }, FailureStage::RequestDecode, message)
}

#[cfg(test)]
mod tests {
    use futures_util::{StreamExt, stream};

    use super::*;
    use crate::limits::MAX_BUFFERED_BYTES;

    async fn receive_failure(body: Body, budget: &MemoryBudget) -> Failure {
        receive_body(&HeaderMap::new(), body, budget).await.err().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn slow_body_times_out() {
        let slow_stream = stream::repeat(()).then(|()| async {
            tokio::time::sleep(Duration::from_secs(7)).await;
            io::Result::Ok(" ")
        });
        let start_time = Instant::now();
        assert!(
            receive_failure(Body::from_stream(slow_stream), &MemoryBudget::default())
                .await
                .message
                .contains("too slowly")
        );
        assert_eq!(start_time.elapsed(), BASE_READ_TIMEOUT);
    }

    #[tokio::test]
    async fn infinite_body_is_rejected_as_too_large() {
        let chunk = Bytes::from(vec![b' '; 1 << 20]);
        let infinite_body = Body::from_stream(stream::repeat_with(move || io::Result::Ok(chunk.clone())));
        assert_eq!(receive_failure(infinite_body, &MemoryBudget::default()).await.kind, FailureKind::TooLarge);
    }

    #[tokio::test]
    async fn bodies_share_and_release_memory_budget() {
        let budget = MemoryBudget::default();
        let mut other_lease = budget.create_lease();
        other_lease.reserve_bytes(MAX_BUFFERED_BYTES - 3).unwrap();
        assert!(matches!(receive_failure(Body::from("four"), &budget).await.kind, FailureKind::RateLimited { .. }));
        drop(other_lease);
        assert_eq!(receive_body(&HeaderMap::new(), Body::from("four"), &budget).await.unwrap().decoded_bytes, "four");
    }
}
