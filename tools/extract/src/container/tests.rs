use std::io::{Cursor, Write};
use std::sync::Mutex;

use ::zip::write::{SimpleFileOptions, ZipWriter};

use super::*;
use crate::limits::{LimitError, MAX_NESTING_DEPTH};
use crate::samples::compress_gzip;

#[derive(Default)]
struct VisitLog(Mutex<Vec<String>>);

impl VisitLog {
    fn into_sorted_lines(self) -> Vec<String> {
        let mut lines = self.0.into_inner().unwrap();
        lines.sort();
        lines
    }
}

impl MemberVisitor for VisitLog {
    fn visit_content(&self, member: &str, bytes: &[u8]) {
        self.0.lock().unwrap().push(format!("{member}={}", bytes[..bytes.len().min(4)].escape_ascii()));
    }

    fn visit_unreadable(&self, member: &str, reason: String) {
        self.0.lock().unwrap().push(format!("{member}: {reason}"));
    }
}

fn list_members(bytes: &[u8]) -> Vec<String> {
    let log = VisitLog::default();
    walk_members(bytes, &InputBudget::from_file_size(bytes.len()), &log);
    log.into_sorted_lines()
}

type CompressFn = fn(&[u8]) -> Vec<u8>;

const COMPRESSORS: [CompressFn; 4] = [compress_gzip, compress_bzip2, compress_xz, compress_zstd];

fn compress_bzip2(content: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn compress_xz(content: &[u8]) -> Vec<u8> {
    liblzma::encode_all(content, 0).unwrap()
}

fn compress_zstd(content: &[u8]) -> Vec<u8> {
    zstd::encode_all(content, 1).unwrap()
}

fn build_deb(data: &[u8]) -> Vec<u8> {
    let encode_member = |name: &str, content: &[u8]| {
        [format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 100644, content.len()).as_bytes(), content]
            .concat()
    };
    [b"!<arch>\n".to_vec(), encode_member("debian-binary", b"2.0\n"), encode_member("data.tar.xz", data)].concat()
}

fn build_cpio(members: &[(&str, &[u8])]) -> Vec<u8> {
    let entries = members.iter().map(|(name, content)| (::cpio::NewcBuilder::new(name), Cursor::new(content)));
    ::cpio::write_cpio(entries, Vec::new()).unwrap()
}

/// The lead, a signature header that needs padding, and a header without entries.
fn build_rpm(payload: &[u8]) -> Vec<u8> {
    let encode_header = |entry_count: u32, data_size: u32| {
        let content = vec![0; (16 * entry_count + data_size) as usize];
        [&b"\x8e\xad\xe8\x01\0\0\0\0"[..], &entry_count.to_be_bytes(), &data_size.to_be_bytes(), &content].concat()
    };
    [rpm::MAGIC, &[0; 92], &encode_header(1, 3), &[0; 5], &encode_header(0, 8), payload].concat()
}

fn build_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn build_tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = ::tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = ::tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, *content).unwrap();
    }
    builder.into_inner().unwrap()
}

fn build_asar(directory: &str, payload: &[u8]) -> Vec<u8> {
    let padded_length = directory.len().next_multiple_of(4);
    let sizes = [4, padded_length + 8, padded_length + 4, directory.len()].map(|size| (size as u32).to_le_bytes());
    [sizes.as_flattened(), format!("{directory:padded_length$}").as_bytes(), payload].concat()
}

#[test]
fn walk_opens_nested_archives_of_each_format() {
    let directory =
        r#"{"files":{"js":{"files":{"a.js":{"offset":"1","size":2}}},"x.node":{"size":9,"unpacked":true}}}"#;
    let jar = build_zip(&[("app.asar", &build_asar(directory, b"_js_")), ("b.gz", &compress_gzip(b"text"))]);
    let package = compress_gzip(&build_tar(&[("lib/app.jar", &jar), ("layer.tar", &build_tar(&[("c", b"deep")]))]));
    assert_eq!(
        list_members(&package),
        ["layer.tar!/c=deep", "lib/app.jar!/app.asar!/js/a.js=js", "lib/app.jar!/b.gz=text"]
    );
}

#[test]
fn walk_visits_executable_and_appended_archive() {
    assert_eq!(list_members(&[b"#!/bin/sh\n".to_vec(), build_zip(&[("a", b"text")])].concat()), ["=#!/b", "a=text"]);
}

#[test]
fn walk_continues_after_damaged_member() {
    let truncated_tar = build_tar(&[("a", b"text"), ("b", &[1; 2000])])[..2000].to_vec();
    let lines = list_members(&build_zip(&[("cut.tar", &truncated_tar), ("whole", b"text")]));
    assert_eq!(lines, ["cut.tar!/a=text", "cut.tar: unexpected end of file", r"cut.tar=a\x00\x00\x00", "whole=text"]);
    let lines = list_members(&build_asar(r#"{"files":{"a":{"offset":"18446744073709551615","size":2}}}"#, b""));
    assert_eq!(lines, ["a: offset 18446744073709551615 and size 2 exceed the archive"]);
}

#[test]
fn walk_reads_truncated_gzip_up_to_truncation() {
    let numbers: String = (0..50_000).map(|number| format!("{number},")).collect();
    let package = compress_gzip(&build_tar(&[("big", numbers.as_bytes())]));
    let lines = list_members(&package[..package.len() / 2]);
    assert!(lines[0].starts_with(": ") && lines.contains(&"big=0,1,".into()), "{lines:?}");
}

#[test]
fn tar_stream_visits_all_members_when_queue_is_full() {
    let large_content = vec![b'x'; 33 << 20];
    let package = build_tar(&[("a", b"text"), ("b", &large_content), ("c", b"text")]);
    let (budget, log) = (InputBudget::from_file_size(package.len()), VisitLog::default());
    super::tar::unpack_stream(&mut &package[..], &MemberContext::new(&budget, &log, find_unpacker)).unwrap();
    assert_eq!(log.into_sorted_lines(), ["a=text", "b=xxxx", "c=text"]);
}

#[test]
fn walk_opens_each_compression_and_concatenated_streams() {
    let archive = build_tar(&[("a", b"text"), ("b", b"more")]);
    for compress_bytes in COMPRESSORS {
        assert_eq!(list_members(&compress_bytes(b"text")), ["=text"]);
        assert_eq!(list_members(&compress_bytes(&archive)), ["a=text", "b=more"]);
        let streams: Vec<_> = archive.chunks(700).flat_map(compress_bytes).collect();
        assert_eq!(list_members(&streams), ["a=text", "b=more"]);
    }
}

#[test]
fn walk_reports_truncation_of_each_compression() {
    for compress_bytes in COMPRESSORS {
        let stream = compress_bytes(&build_tar(&[("a", b"text")]));
        let lines = list_members(&stream[..stream.len() / 2]);
        assert!(lines.iter().any(|line| line.starts_with(": ")), "{lines:?}");
    }
}

#[test]
fn walk_opens_deb_rpm_and_conda_packages() {
    let archive = build_tar(&[("bin/app", b"text")]);
    assert_eq!(list_members(&build_deb(&compress_xz(&archive))), ["data.tar.xz!/bin/app=text", r"debian-binary=2.0\n"]);
    let conda = build_zip(&[("pkg-app.tar.zst", &compress_zstd(&archive))]);
    assert_eq!(list_members(&conda), ["pkg-app.tar.zst!/bin/app=text"]);
    let payload = build_cpio(&[("./bin", b""), ("./bin/app", b"text!"), ("./app.jar", &build_zip(&[("a", b"deep")]))]);
    for payload in [compress_zstd(&payload), payload] {
        assert_eq!(list_members(&build_rpm(&payload)), ["app.jar!/a=deep", "bin/app=text"]);
    }
}

#[test]
fn walk_reports_every_truncation_of_deb_and_rpm() {
    let deb = build_deb(b"text");
    let rpm = build_rpm(&build_cpio(&[("a", b"text")]));
    // Shorter prefixes of the last member, or of the first cpio header, are not identifiable as incomplete.
    for (package, lengths) in [(&deb, 73..deb.len()), (&rpm, 4..161), (&rpm, 272..rpm.len())] {
        for length in lengths {
            let lines = list_members(&package[..length]);
            assert!(lines.iter().any(|line| line.starts_with(": ")), "{length}: {lines:?}");
        }
    }
}

#[test]
fn walk_stops_decompression_bomb_and_visits_earlier_members() {
    let mut header = ::tar::Header::new_gnu();
    header.set_size(1 << 30);
    header.set_cksum();
    let start = [&build_tar(&[("a", b"text")])[..1024], header.as_bytes()].concat();
    let bomb = [compress_zstd(&start), compress_zstd(&vec![0; 1 << 20]).repeat(1024)].concat();
    let (budget, log) = (InputBudget::from_file_size(bomb.len()), VisitLog::default());
    walk_members(&bomb, &budget, &log);
    assert_eq!(budget.check_limits(), Err(LimitError::CompressionRatio));
    assert!(log.into_sorted_lines().contains(&"a=text".into()));
}

#[test]
fn walk_limits_nesting_depth() {
    let build_nested_gzip = |depth| (0..depth).fold(b"text".to_vec(), |inner, _| compress_gzip(&inner));
    assert_eq!(list_members(&build_nested_gzip(MAX_NESTING_DEPTH)), ["=text"]);
    assert_eq!(list_members(&build_nested_gzip(MAX_NESTING_DEPTH + 1)), [": archives are nested more than 8 deep"]);
}

#[test]
fn overlapping_members_exceed_unpacking_budget() {
    let entries: Vec<_> = (0..1000).map(|name| format!(r#""{name}":{{"offset":"0","size":1000000}}"#)).collect();
    let bomb = build_asar(&format!(r#"{{"files":{{{}}}}}"#, entries.join(",")), &vec![0; 1_000_000]);
    let (budget, log) = (InputBudget::from_file_size(bomb.len()), VisitLog::default());
    walk_members(&bomb, &budget, &log);
    assert_eq!(budget.check_limits(), Err(LimitError::CompressionRatio));
    assert!(log.0.lock().unwrap().len() < 500);
}
