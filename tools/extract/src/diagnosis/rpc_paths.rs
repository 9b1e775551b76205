//! Finds the paths of gRPC and Connect calls, which a client needs as strings whatever its runtime.

use std::collections::BTreeMap;

use super::string_lengths::find_string_lengths;
use crate::search;

const MAX_SEGMENT_BYTES: usize = 200;
const MAX_PATH_COUNT: usize = 100_000;

/// Returns each path, and whether its end is certain.
pub fn find_rpc_paths(bytes: &[u8]) -> Vec<(&str, bool)> {
    let matches = search::search_blocks(bytes, |block, paths| {
        paths.extend(block.find_byte(b'/').filter_map(|offset| parse_path_at(bytes, offset)));
    });
    let is_delimited = |&(offset, path): &(usize, &str)| {
        let delimiter = offset.checked_sub(1).map(|previous_offset| &bytes[previous_offset]);
        matches!(delimiter, Some(b'\0' | b'"' | b'\'' | b'`')) && bytes.get(offset + path.len()) == delimiter
    };
    let (delimited_paths, mut open_paths): (BTreeMap<_, _>, _) =
        matches.into_iter().take(MAX_PATH_COUNT).partition(is_delimited);
    let measured_paths: Vec<_> = find_string_lengths(bytes, &Vec::from_iter(open_paths.keys().copied()))
        .into_iter()
        .filter_map(|(offset, length)| Some((offset, open_paths.get(&offset)?.get(..length)?)))
        // A server also uses the path up to the method's name, as a prefix.
        .filter(|(_, path)| path.splitn(3, '/').nth(2).is_some_and(|method| !method.is_empty()))
        .collect();
    measured_paths.iter().for_each(|(offset, _)| _ = open_paths.remove(offset));
    let exact_paths = delimited_paths.into_iter().chain(measured_paths).map(|(_, path)| (path, true));
    exact_paths.chain(open_paths.into_values().map(|path| (path, false))).collect()
}

/// Returns the start and the text of the RPC path whose second slash is at `offset`. The text may include the start
/// of the next string.
fn parse_path_at(bytes: &[u8], offset: usize) -> Option<(usize, &str)> {
    let is_identifier_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let following = &bytes[offset + 1..];
    following.first().filter(|first_byte| first_byte.is_ascii_uppercase())?;
    let method = &following[..following.iter().take(MAX_SEGMENT_BYTES).take_while(is_identifier_byte).count()];
    let start = offset
        - bytes[..offset]
            .iter()
            .rev()
            .take(MAX_SEGMENT_BYTES)
            .take_while(|byte| is_identifier_byte(byte) || **byte == b'.')
            .count();
    let path = str::from_utf8(&bytes[start.checked_sub(1)?..=offset + method.len()]).ok()?;
    let (package, service) = path.strip_prefix('/')?.split_once('/')?.0.rsplit_once('.')?;
    let is_package = package.split('.').all(|part| part.starts_with(|c: char| c.is_ascii_lowercase()));
    // One of the names may be an acronym, as in `KV/Put`.
    let has_lowercase_name = service.as_bytes().iter().chain(method).any(u8::is_ascii_lowercase);
    (is_package && is_capitalized(service.as_bytes()) && is_capitalized(method) && has_lowercase_name)
        .then_some((start - 1, path))
}

fn is_capitalized(name: &[u8]) -> bool {
    name.len() > 1 && name[0].is_ascii_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::{AARCH64, X86_64, build_elf};

    #[test]
    fn search_distinguishes_rpc_paths_from_other_paths() {
        let bytes = b"\0/shop.v1.Cart/AddItem/grpc.health.v1.Health/Check\0 com/acme/Main /usr/lib.d/Foo /a.B/C x/";
        assert_eq!(find_rpc_paths(bytes), [("/shop.v1.Cart/AddItem", false), ("/grpc.health.v1.Health/Check", false)]);
        assert_eq!(find_rpc_paths(b"call('/etcd.KV/Put')"), [("/etcd.KV/Put", true)]);
    }

    #[test]
    fn length_in_machine_code_ends_path() {
        for (machine, assembly, hex_code) in [
            (X86_64, "lea rsi, [path]; mov edx, 21; call rax", "488d35f90f0000 ba15000000 ffd0"),
            (
                X86_64,
                "lea rsi, [path]; mov qword [rdi+8], 21; mov [rdi], rsi",
                "488d35f90f0000 48c7470815000000 488937",
            ),
            (AARCH64, "adrp x4, path; mov x0, x4; mov w1, #21; bl", "040000b0 e00304aa a1028052 00000094"),
            (AARCH64, "adrp x1, path; mov w2, #21; stp x1, x2, [x0, #8]", "010000b0 a2028052 018800a9"),
        ] {
            let code = hex::decode(hex_code.replace(' ', "")).unwrap();
            let program = build_elf(machine, &code, b"/shop.v1.Cart/AddItemService was not ready");
            assert_eq!(find_rpc_paths(&program), [("/shop.v1.Cart/AddItem", true)], "{assembly}");
        }
    }
}
