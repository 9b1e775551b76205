//! Generates the bindings from `devin-proto/descriptors.pb`; no protoc is needed.

use std::error::Error;
use std::fmt::Write;

use prost::Message;
use prost_build::{Service, ServiceGenerator};
use prost_types::FileDescriptorSet;

const DESCRIPTORS_PATH: &str = "devin-proto/descriptors.pb";

/// Emits each RPC's path as a constant in the module of its package.
struct MethodPathGenerator;

impl ServiceGenerator for MethodPathGenerator {
    fn generate(&mut self, service: Service, code: &mut String) {
        for method in &service.methods {
            let path = format!("/{}.{}/{}", service.package, service.proto_name, method.proto_name);
            let _ = writeln!(code, "pub const {}: &str = {path:?};", method.name.to_uppercase());
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={DESCRIPTORS_PATH}");
    let descriptors = FileDescriptorSet::decode(&*std::fs::read(DESCRIPTORS_PATH)?)?;
    prost_build::Config::new()
        // Ordered maps make encoding deterministic.
        .btree_map(["."])
        // The input's comments would become doc comments, and indented lines in them doctests.
        .disable_comments(["."])
        .skip_debug([".exa.codeium_common_pb.Metadata"])
        .service_generator(Box::new(MethodPathGenerator))
        .include_file("packages.rs")
        .compile_fds(descriptors)?;
    Ok(())
}
