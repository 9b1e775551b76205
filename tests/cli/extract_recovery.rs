//! `protoextract` with empty, large and truncated inputs, exceeded limits and interrupted runs.

use std::fs;

use crate::extract::{build_binary, encode_descriptor, read_directory_tree, read_manifest};
use crate::support::{PROTOEXTRACT, TempHome};

#[test]
fn empty_file_directory_and_pipe_are_errors() {
    let home = TempHome::new();
    home.write_file("empty", "");
    home.write_file("app", build_binary(&[encode_descriptor("a.proto", "A", None)]));
    fs::create_dir(home.resolve_path("directory")).unwrap();
    home.run_binary(PROTOEXTRACT, &["empty", "out"]).code(2).stderr_eq("protoextract: empty is empty\n");
    home.run_binary(PROTOEXTRACT, &["directory", "out"]).code(2).stderr_eq("protoextract: directory is empty\n");
    home.run_binary(PROTOEXTRACT, &["app", "-", "out"])
        .code(2)
        .stderr_eq("protoextract: cannot read -: the pipe is empty[..]\n");
    home.run_binary(PROTOEXTRACT, &["app", "empty", "out"]).success();
}

#[test]
fn exceeded_limit_is_named_and_earlier_descriptors_are_written() {
    let home = TempHome::new();
    let compress_zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    // Each of these candidates is charged 1 KiB, for starting an inflater.
    let candidates = b"\x1f\x8b\x08\0\0\0\0\0\0\0\xff".repeat(100_000);
    let content = [build_binary(&[encode_descriptor("a.proto", "A", None)]), candidates].concat();
    home.write_file("app.zst", compress_zstd(&content));
    home.run_binary(PROTOEXTRACT, &["app.zst", "out"]).code(2).stderr_eq(
        "protoextract: skipped app.zst: the scan stopped early, because decoding [..] exceeded the limit [..]\n",
    );
    assert_eq!(read_manifest(&home)["files"][0]["name"], "a.proto");
}

#[test]
fn next_run_completes_commit_interrupted_after_any_step() {
    let home = TempHome::new();
    for name in ["old", "new", "next"] {
        home.write_file(name, build_binary(&[encode_descriptor(&format!("{name}/a.proto"), name, None)]));
        home.run_binary(PROTOEXTRACT, &[name, &format!("{name}-out")]).success();
    }
    home.write_file("text", "no descriptors");
    let moved_paths = ["descriptors.pb", "protos/new", "all-protos.proto", "manifest.json"];
    for moved_count in 0..=moved_paths.len() {
        for (input, status, expected_directory) in [("next", 0, "next-out"), ("text", 1, "new-out")] {
            let (root, commit_directory) = (home.resolve_path("out"), home.resolve_path("out/.protoextract-commit"));
            home.run_binary(PROTOEXTRACT, &["old", "out"]).success();
            home.run_binary(PROTOEXTRACT, &["new", "out/.protoextract-commit"]).success();
            if moved_count > 0 {
                fs::remove_file(root.join("protos/old/a.proto")).unwrap();
            }
            if moved_count == moved_paths.len() {
                fs::remove_dir(root.join("protos/old")).unwrap();
            }
            for path in &moved_paths[..moved_count] {
                fs::rename(commit_directory.join(path), root.join(path)).unwrap();
            }
            home.run_binary(PROTOEXTRACT, &[input, "out"]).code(status);
            let expected = read_directory_tree(&home.resolve_path(expected_directory));
            assert_eq!(read_directory_tree(&root), expected, "{moved_count} {input}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn file_truncated_while_mapped_is_named_and_other_inputs_are_written() {
    use std::process::Stdio;
    use std::time::{Duration, Instant};

    let deadline = Instant::now() + crate::support::PROCESS_TIMEOUT;
    let wait_until = |is_done: &mut dyn FnMut() -> bool| {
        while !is_done() {
            assert!(Instant::now() < deadline, "timed out");
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    let home = TempHome::new();
    home.write_file("app", build_binary(&[encode_descriptor("a.proto", "A", None)]));
    // A sparse file, whose scan takes far longer than this test.
    let large_file = fs::File::create(home.resolve_path("large")).unwrap();
    large_file.set_len(64 << 30).unwrap();
    let mut command = home.build_command(PROTOEXTRACT);
    let mut child = command.args(["large", "app", "out"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let read_process_file = |path: String| fs::read_to_string(format!("/proc/{path}")).unwrap_or_default();
    wait_until(&mut || {
        let worker_id = read_process_file(format!("{0}/task/{0}/children", child.id()));
        read_process_file(format!("{}/maps", worker_id.trim())).contains("/large\n")
    });
    large_file.set_len(10).unwrap();
    wait_until(&mut || child.try_wait().unwrap().is_some());
    snapbox::cmd::OutputAssert::new(child.wait_with_output().unwrap())
        .code(2)
        .stderr_eq("protoextract: skipped large: it was truncated from 68719476736 to 10 bytes during the scan\n");
    assert_eq!(read_manifest(&home)["files"][0]["name"], "a.proto");
}

#[test]
fn large_input_has_same_exit_status_and_output_as_small_input() {
    let home = TempHome::new();
    home.write_file("text", vec![b' '; 5 << 20]);
    home.write_file("app", [vec![0; 5 << 20], encode_descriptor("a.proto", "A", None)].concat());
    home.run_binary(PROTOEXTRACT, &["app", "out"]).success().stdout_eq("Wrote 1 file to out: [..]\n");
    home.run_binary(PROTOEXTRACT, &["text", "out"]).code(1);
    home.run_binary(PROTOEXTRACT, &["app", "out", "--keep", "Absent"])
        .code(2)
        .stderr_eq("protoextract: [..]Absent[..]\n");
}

#[test]
fn summary_lists_every_redundant_overlay_entry() {
    let home = TempHome::new();
    let fields: String = (1..=9).map(|number| format!("string field{number} = {number};")).collect();
    for path in ["in/a.proto", "overlay/a.proto"] {
        home.write_file(path, format!("syntax = 'proto3'; package shop; message A {{ {fields} }}"));
    }
    home.run_binary(PROTOEXTRACT, &["in", "out", "--overlay", "overlay"])
        .success()
        .stdout_eq("...\n  redundant in the overlay[..]shop.A.field1, [..]shop.A.field9\n");
}
