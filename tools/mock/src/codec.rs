//! The server side of Connect: content types, envelopes, gzip and JSON. Inside the server, messages are protobuf.

use std::collections::HashMap;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode, request};
use prost::Message;
use prost_reflect::{DescriptorPool, DeserializeOptions, DynamicMessage, MethodDescriptor};
use rpc::{Code, Codec, Status, TransportError, envelope, gzip};

/// Methods by their path, `/package.Service/Method`.
pub type MethodIndex = HashMap<String, MethodDescriptor>;

/// Indexes the methods of every service in `schemas`. If two schemas define a path, the later one is used.
pub fn index_methods<'a>(schemas: impl IntoIterator<Item = &'a DescriptorPool>) -> MethodIndex {
    let services = schemas.into_iter().flat_map(DescriptorPool::services);
    let methods = services.flat_map(|service| service.methods().collect::<Vec<_>>());
    methods.map(|method| (format!("/{}/{}", method.parent_service().full_name(), method.name()), method)).collect()
}

/// The reason that a request body could not be decoded to a message.
#[derive(Clone, Debug)]
pub enum RequestBodyError {
    TooLarge { max_bytes: usize },
    Malformed(Status),
}

impl From<TransportError> for RequestBodyError {
    fn from(error: TransportError) -> Self {
        match error {
            TransportError::TooLarge { limit } => Self::TooLarge { max_bytes: limit },
            error => build_protocol_error(error),
        }
    }
}

fn build_protocol_error(reason: impl std::fmt::Display) -> RequestBodyError {
    RequestBodyError::Malformed(Status::new(Code::InvalidArgument, format!("protocol error: {reason}")))
}

/// The codec, framing and compression of one call's messages.
#[derive(Clone)]
pub(crate) struct WireFormat {
    pub method: MethodDescriptor,
    pub is_streaming: bool,
    codec: Codec,
    compresses_response: bool,
}

impl WireFormat {
    /// Fails with an HTTP status if `request` is not a Connect call of `method`.
    pub fn negotiate_format(method: MethodDescriptor, request: &request::Parts) -> Result<Self, StatusCode> {
        if request.method != http::Method::POST {
            return Err(StatusCode::METHOD_NOT_ALLOWED);
        }
        let is_streaming = method.is_server_streaming() || method.is_client_streaming();
        let media_type =
            get_header(&request.headers, CONTENT_TYPE.as_str()).split(';').next().unwrap_or_default().trim();
        let matches_media_type = |codec: &Codec| media_type.eq_ignore_ascii_case(codec.get_content_type(is_streaming));
        let codec = [Codec::Proto, Codec::Json]
            .into_iter()
            .find(matches_media_type)
            .ok_or(StatusCode::UNSUPPORTED_MEDIA_TYPE)?;
        let accepted_encodings = get_header(&request.headers, get_accept_header_name(is_streaming));
        let compresses_response = accepted_encodings.split(',').any(|coding| coding.trim() == "gzip");
        Ok(Self { method, is_streaming, codec, compresses_response })
    }

    /// Decodes the single message in `body` to protobuf. `max_bytes` limits its inflated size.
    pub fn decode_request(
        &self,
        headers: &HeaderMap,
        body: Bytes,
        max_bytes: usize,
    ) -> Result<Bytes, RequestBodyError> {
        check_protocol_headers(headers)?;
        let is_gzip = match get_header(headers, get_encoding_header_name(self.is_streaming)) {
            "" | "identity" => false,
            "gzip" => true,
            encoding => {
                let message = format!("unknown compression {encoding:?}: supported encodings are gzip");
                return Err(RequestBodyError::Malformed(Status::new(Code::Unimplemented, message)));
            }
        };
        let message = match (self.is_streaming, is_gzip) {
            (true, _) => decode_single_envelope(body, is_gzip, max_bytes)?,
            (false, true) => gzip::inflate_bytes(&body, max_bytes)?.into(),
            (false, false) if body.len() > max_bytes => return Err(RequestBodyError::TooLarge { max_bytes }),
            (false, false) => body,
        };
        match self.codec {
            Codec::Proto => Ok(message),
            Codec::Json => transcode_json(self.method.input(), &message).map_err(|error| {
                // The parser's error message would quote the value, which may be a token.
                build_protocol_error(format!(
                    "the JSON is invalid or does not match the schema at line {} column {}",
                    error.line(),
                    error.column()
                ))
            }),
        }
    }

    pub fn build_response_headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let gzip = HeaderValue::from_static("gzip");
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(self.codec.get_content_type(self.is_streaming)));
        headers.insert(get_accept_header_name(self.is_streaming), gzip.clone());
        headers.insert(http::header::VARY, HeaderValue::from_static("Origin"));
        if self.compresses_response {
            headers.insert(get_encoding_header_name(self.is_streaming), gzip);
        }
        headers
    }

    /// Encodes a response `message`. If the schema cannot decode it, it stays protobuf and the client fails.
    pub fn encode_message(&self, message: Bytes) -> Bytes {
        let json = (self.codec == Codec::Json)
            .then(|| serde_json::to_vec(&DynamicMessage::decode(self.method.output(), message.clone()).ok()?).ok());
        self.encode_payload(0, json.flatten().map_or(message, Bytes::from))
    }

    pub fn encode_end(&self, json: Bytes) -> Bytes {
        self.encode_payload(envelope::END, json)
    }

    fn encode_payload(&self, flags: u8, payload: Bytes) -> Bytes {
        let (flags, payload) = if self.compresses_response {
            (flags | envelope::GZIP, gzip::compress_bytes(&payload).into())
        } else {
            (flags, payload)
        };
        if self.is_streaming {
            [&envelope::encode_prefix(flags, payload.len())[..], &payload].concat().into()
        } else {
            payload
        }
    }
}

/// Both headers are optional, but Connect defines the values of each.
fn check_protocol_headers(headers: &HeaderMap) -> Result<(), RequestBodyError> {
    if headers.get("connect-protocol-version").is_some_and(|version| version != "1") {
        return Err(build_protocol_error("connect-protocol-version must be 1"));
    }
    let is_valid_timeout = |digits: &[u8]| (1..=10).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    if headers.get("connect-timeout-ms").is_some_and(|timeout| !is_valid_timeout(timeout.as_bytes())) {
        return Err(build_protocol_error("connect-timeout-ms must be an integer of 1 to 10 digits"));
    }
    Ok(())
}

/// Converts ProtoJSON to protobuf. Ignores unknown keys, as Connect servers do.
pub(crate) fn transcode_json(schema: prost_reflect::MessageDescriptor, json: &[u8]) -> serde_json::Result<Bytes> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    let options = DeserializeOptions::new().deny_unknown_fields(false);
    let message = DynamicMessage::deserialize_with_options(schema, &mut parser, &options)?;
    parser.end()?;
    Ok(message.encode_to_vec().into())
}

fn decode_single_envelope(body: Bytes, is_gzip: bool, max_bytes: usize) -> Result<Bytes, RequestBodyError> {
    if !is_gzip && body.first() == Some(&envelope::GZIP) {
        return Err(build_protocol_error("a compressed envelope needs the header connect-content-encoding"));
    }
    let mut reader = envelope::EnvelopeReader::new(max_bytes);
    reader.push_chunk(body);
    match (reader.read_envelope()?, reader.read_envelope()?, reader.check_complete()?) {
        (Some(envelope), None, ()) if !envelope.is_end => Ok(envelope.payload),
        _ => Err(build_protocol_error("the request must be exactly one data envelope")),
    }
}

fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn get_encoding_header_name(is_streaming: bool) -> &'static str {
    if is_streaming { "connect-content-encoding" } else { "content-encoding" }
}

fn get_accept_header_name(is_streaming: bool) -> &'static str {
    if is_streaming { "connect-accept-encoding" } else { "accept-encoding" }
}
