//! What all of Devin's methods have in common: their paths and the Metadata in their requests.

use bytes::Bytes;
use devin_proto::common::Metadata;
use devin_proto::seat::GetUserStatusRequest;
use mock::MethodIndex;
use prost::Message;
use prost_reflect::DescriptorPool;

/// A call whose credential has been checked.
pub(crate) struct AuthenticatedCall<'a> {
    pub path: &'a str,
    pub token: &'a str,
    pub message: &'a Bytes,
}

/// Indexes Devin's methods and those of `extra_schema`.
pub(crate) fn index_served_methods(extra_schema: Option<&DescriptorPool>) -> MethodIndex {
    mock::index_methods([devin_proto::get_descriptor_pool()].into_iter().chain(extra_schema))
}

/// Every request has its Metadata in field 1, so `message` decodes as the request type that has no other field.
pub(crate) fn decode_request_metadata(message: &[u8]) -> Result<Metadata, prost::DecodeError> {
    Ok(GetUserStatusRequest::decode(message)?.metadata.unwrap_or_default())
}
