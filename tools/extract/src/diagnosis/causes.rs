//! The known causes of an input without descriptors, each with the byte strings that indicate it.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Cause {
    pub id: &'static str,
    pub summary: &'static str,
    pub advice: &'static str,
    /// Byte strings that indicate the cause at any offset.
    #[serde(skip)]
    pub(super) strings: &'static [&'static [u8]],
    /// Byte strings that indicate the cause at a fixed offset, which counts from the end if negative.
    #[serde(skip)]
    signatures: &'static [(isize, &'static [u8])],
    /// Whether to report the cause only when no more specific one matches.
    #[serde(skip)]
    pub(super) is_fallback: bool,
}

impl Cause {
    pub(super) fn find_signature(&self, bytes: &[u8]) -> Option<&'static [u8]> {
        self.signatures.iter().find_map(|&(offset, signature)| {
            let start = if offset < 0 { bytes.len().checked_add_signed(offset)? } else { offset as usize };
            bytes.get(start..)?.starts_with(signature).then_some(signature)
        })
    }
}

pub(super) static NO_PROTOBUF: Cause = Cause {
    id: "no_protobuf",
    summary: "no protobuf at all; nothing in the input mentions a protobuf runtime",
    advice: "if this is a launcher or one part of an application, scan the whole installation directory.",
    strings: &[],
    signatures: &[],
    is_fallback: true,
};

const EMPTY_CAUSE: Cause = Cause { id: "", summary: "", advice: "", strings: &[], signatures: &[], is_fallback: false };

const ALTERNATIVE_INPUT_ADVICE: &str = "scan another client or the server of the same service, preferably one \
    written in Go, Python or Java, or ask the server through gRPC reflection.";

pub(super) static CAUSES: [Cause; 14] = [
    Cause {
        id: "packed",
        summary: "a packed executable, whose real content is compressed",
        advice: "unpack it (`upx -d FILE` for UPX), or scan a memory dump of the running program.",
        strings: &[b"packed with the UPX", b"UPX0\0\0\0\0", b".vmp0\0\0\0", b".themida", b".aspack\0", b".MPRESS1"],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "frozen_python",
        summary: "a PyInstaller executable, which compresses its Python modules",
        advice: "unpack it with pyinstxtractor and scan the directory; `.pyc` files can be read.",
        strings: &[b"MEI\x0c\x0b\x0a\x0b\x0e"],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "installer",
        summary: "an installer, package or disk image that protoextract cannot open",
        advice: "install or unpack it (`7z x FILE` opens most) and scan the directory.",
        strings: &[b"NullsoftInst", b"Inno Setup Setup Data", b".wixburn"],
        signatures: &[
            (0, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
            (0, b"MSCF\0\0\0\0"),
            (0, b"xar!"),
            (0, b"hsqs"),
            (8, b"AI\x02"),
            (-512, b"koly"),
        ],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "compressed",
        summary: "compression that protoextract cannot open (lz4, lzip, 7z or rar)",
        advice: "unpack it first, or pipe it in: `lz4 -dc FILE | protoextract - OUT_DIR`.",
        signatures: &[(0, b"LZIP\x01"), (0, b"\x04\x22\x4d\x18"), (0, b"7z\xbc\xaf\x27\x1c"), (0, b"Rar!\x1a\x07")],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "lite_runtime",
        summary: "protobuf's lite runtime, which keeps no descriptors",
        advice: ALTERNATIVE_INPUT_ADVICE,
        strings: &[
            b"protobuf11MessageLite",
            b"MessageLite@protobuf@google",
            b"message_lite.cc",
            b"GeneratedMessageLite",
        ],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "prost",
        summary: "Rust's prost, which keeps no descriptors unless a program asks for reflection",
        advice: ALTERNATIVE_INPUT_ADVICE,
        strings: &[b"/prost-0.", b"\\prost-0.", b"failed to decode Protobuf message", b"::prost::Message"],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "javascript_without_descriptors",
        summary: "a JavaScript protobuf runtime, but only well-known types or code that protoextract cannot read",
        advice: "scan the whole package with its other scripts, or a native client of the same service.",
        strings: &[
            b".util.newFieldList(",
            b"protobufjs/minimal",
            b"protoc-gen-ts_proto",
            b"jspb.Message",
            b"@protobuf-ts/",
            // Bundlers and minifiers preserve these strings.
            b".makeMessageType(",
            b".ldelim()",
            b".fork()).join()",
            b"\"protobufjs/light",
            b"Root.fromJSON(",
        ],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "generator_without_descriptors",
        summary: "a generator that keeps no descriptors (Swift, Objective-C, Wire, nanopb, protobuf-c or -net)",
        advice: ALTERNATIVE_INPUT_ADVICE,
        strings: &[
            b"SwiftProtobuf",
            b"GPBMessage",
            b"com/squareup/wire",
            b"pb_decode_varint",
            b"protobuf_c_message",
            b"ProtoContractAttribute",
        ],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "go_without_descriptors",
        summary: "Go code with generated marshalers, whose descriptors were not generated or were removed by the linker",
        advice: "scan the program's source, or a Go module that has its `.proto` or `.pb.go` files.",
        strings: &[b").MarshalToSizedBuffer"],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "dart_without_descriptors",
        summary: "Dart code, whose descriptors are only in the generated `.pbjson.dart` files",
        advice: "scan the package's source with those files, or another client of the same service.",
        strings: &[b"package:protobuf/"],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "declared_in_code",
        summary: "a generator that declares messages in code (proto-plus, betterproto, Ruby's old DSL or Elixir)",
        advice: "read the fields in the generated code, or load it and have its runtime write the descriptors.",
        strings: &[
            b"= proto.module(",
            b"betterproto.Message",
            b"betterproto2",
            b"generated_pool.build do",
            b"  use Protobuf,",
        ],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "source",
        summary: "`.proto` source that is a part of another file, or whose file name does not end in `.proto`",
        advice: "save it as `.proto` files, and scan those.",
        strings: &[b"syntax = \"proto2\";", b"syntax = \"proto3\";", b"edition = \"2023\";", b"edition = \"2024\";"],
        ..EMPTY_CAUSE
    },
    Cause {
        id: "runtime_only",
        summary: "protobuf is in use, but its descriptors are stripped, obfuscated or in another file",
        advice: "scan the whole installation directory, with its libraries, or a memory dump of the running program.",
        strings: &[
            b"google.golang.org/protobuf",
            b"github.com/golang/protobuf",
            b"github.com/gogo/protobuf",
            b"google.protobuf",
            b"google/protobuf",
            b"Google.Protobuf",
            b"libprotobuf",
            b"@bufbuild/protobuf",
        ],
        is_fallback: true,
        ..EMPTY_CAUSE
    },
    Cause {
        id: "rpc_only",
        summary: "gRPC or Connect is in use, with a protobuf library that keeps no descriptors",
        advice: ALTERNATIVE_INPUT_ADVICE,
        strings: &[b"application/grpc", b"application/connect+", b"application/x-protobuf"],
        is_fallback: true,
        ..EMPTY_CAUSE
    },
];
