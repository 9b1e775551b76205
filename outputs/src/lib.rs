//! Devin's messages and RPC paths, generated from the pinned `descriptors.pb`.
//!
//! Each package has a short alias, and each RPC a path constant in its package, such as [`api::GET_CHAT_MESSAGE`].

use std::fmt;
use std::sync::LazyLock;

use prost_reflect::DescriptorPool;

#[allow(dead_code, clippy::large_enum_variant, clippy::enum_variant_names, reason = "generated code")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/packages.rs"));
}

pub use generated::exa::{
    self, api_server_pb as api, auth_pb as auth, chat_pb as chat, codeium_common_pb as common, cortex_pb as cortex,
    seat_management_pb as seat,
};

/// The pinned schema, as an encoded `FileDescriptorSet`.
pub static DESCRIPTORS: &[u8] = include_bytes!("../devin-proto/descriptors.pb");

/// Returns the pinned schema, for reflection. It is decoded on first use.
pub fn get_descriptor_pool() -> &'static DescriptorPool {
    static POOL: LazyLock<DescriptorPool> =
        LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).expect("the bindings were built from these descriptors"));
    &POOL
}

/// Omits every field but `ide_name`, because `Metadata` contains the credential.
impl fmt::Debug for common::Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metadata").field("ide_name", &self.ide_name).finish_non_exhaustive()
    }
}
