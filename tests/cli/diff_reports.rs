//! The output formats of `protocensus diff`, and the options that select its failures.

use std::sync::Arc;

use recording::{NoOpScrubber, Recorder};
use rpc::{Call, Codec};
use snapbox::cmd::OutputAssert;
use snapbox::str;

use crate::diff::{create_schema_pair, list_changes};
use crate::support::{PROTOCENSUS, PROTOEXTRACT, TempHome};

fn create_changed_pair() -> TempHome {
    create_schema_pair(
        "message M {\n  int32 a = 1;\n  string b = 2;\n  bool c = 3;\n}",
        "message M {\n  string a = 1;\n  bool d = 3;\n}\nmessage N { int32 x = 1; }",
    )
}

fn run_diff(home: &TempHome, options: &[&str]) -> OutputAssert {
    home.run_binary(PROTOCENSUS, &[&["diff", "old.pb", "new.pb"], options].concat())
}

fn capture_stdout(result: &OutputAssert) -> String {
    String::from_utf8(result.get_output().stdout.clone()).unwrap()
}

#[test]
fn only_lists_selected_classes_without_changing_exit_status() {
    let home = create_changed_pair();
    run_diff(&home, &["--only", "breaking"]).code(1).stdout_eq(str![[r#"
breaking field p.M.a: int32 a = 1; -> string a = 1; (an incompatible type)
breaking field p.M.b: string b = 2; (deleted without reserving 2)
Added: 1 message, 1 field.
Removed: 1 field.
Changed: 2 fields.
2 breaking changes.

"#]]);
    assert_eq!(list_changes(&home, &["old.pb", "new.pb", "--only", "name-only"]), ["changed name-only p.M.c"]);
}

#[test]
fn markdown_lists_breaking_changes_first() {
    run_diff(&create_changed_pair(), &["--format", "markdown", "--only", "breaking,additive"]).code(1).stdout_eq(str![
        [r#"
### 2 breaking changes.

- Added: 1 message, 1 field.
- Removed: 1 field.
- Changed: 2 fields.

<details open><summary>breaking (2)</summary>

```diff
# field p.M.a: an incompatible type
-   int32 a = 1;
+   string a = 1;
# field p.M.b: deleted without reserving 2
-   string b = 2;
```

</details>

<details><summary>additive (1)</summary>

```diff
# message p.N
```

</details>

"#]
    ]);
}

#[test]
fn long_report_ends_with_bounded_summary() {
    let format_message = |kind: &str| {
        let fields: String = (1..=3000).map(|number| format!("{kind} f{number} = {number};")).collect();
        format!("message M {{ {fields} }}")
    };
    let home = create_schema_pair(&format_message("int32"), &format_message("string"));
    run_diff(&home, &[]).code(1).stdout_eq("...\nbreaking field p.M.f1: [..]\n...\nand 2960 more[..]\n...\n");
    let markdown = capture_stdout(&run_diff(&home, &["--format", "markdown"]).code(1));
    assert!(markdown.len() < 65_536 && markdown.contains("(3000)") && markdown.contains(" more."), "{markdown}");
}

#[test]
fn github_annotations_have_source_path_and_line() {
    let home = create_changed_pair();
    home.write_file("accepted", "p.M.b");
    let args = ["diff", "old.pb", "new-source", "--format", "github", "--accept", "accepted"];
    home.run_binary(PROTOCENSUS, &args).code(1).stdout_eq(str![[r#"
::error file=new-source/a.proto,line=3,title=protocensus diff::breaking field p.M.a: int32 a = 1; -> string a = 1; (an incompatible type)
::warning file=new-source/a.proto,line=2,title=protocensus diff::breaking field p.M.b: string b = 2; (deleted without reserving 2) (accepted)
::notice title=protocensus diff::2 breaking changes; 1 accepted.%0AAdded: 1 message, 1 field.%0ARemoved: 1 field.%0AChanged: 2 fields.

"#]]);
}

#[test]
fn schema_text_cannot_escape_its_line() {
    let hostile_field = r"int32 a = 1 [json_name = 'x\n```\n::error::100%0A\r\x1b[2J'];";
    let home = create_schema_pair("message M { int32 a = 1; }", &format!("message M {{ {hostile_field} }}"));
    for (format, expected_fence_count, expected_command_count) in [("text", 0, 0), ("markdown", 2, 0), ("github", 0, 2)]
    {
        let output = capture_stdout(&run_diff(&home, &["--level", "json", "--format", format]).code(1));
        let count_lines = |prefix| output.lines().filter(|line| line.trim_start().starts_with(prefix)).count();
        assert_eq!((count_lines("```"), count_lines("::")), (expected_fence_count, expected_command_count), "{output}");
        assert!(!output.contains(['\r', '\x1b']) && output.contains("100%250A") == (format == "github"), "{output}");
    }
}

#[test]
fn accept_file_covers_only_listed_changes() {
    let home = create_changed_pair();
    let printed_lines = capture_stdout(&run_diff(&home, &["--only", "breaking"]));
    let cases = [
        (printed_lines.clone(), 0),
        (printed_lines.replace("string a", "double a"), 1),
        ("\u{feff}# reviewed\r\n\r\n  .p.M.a # never sent\r\np.M.b\r\n".into(), 0),
        ("p.M".into(), 0),
        ("p.M.a\n# p.M.b\np.M.\nM.b".into(), 1),
    ];
    for (text, expected_status) in cases {
        home.write_file("accepted", text);
        run_diff(&home, &["--accept", "accepted"]).code(expected_status);
    }
    run_diff(&home, &["--accept", "accepted"])
        .stdout_eq("...\nLine 4 of --accept matches no breaking change: M.b\n...\n");
    run_diff(&home, &["--accept", "absent"]).code(2).stderr_eq("protocensus: --accept: cannot read absent: [..]\n");
}

#[test]
fn report_lists_confirmed_and_unconfirmed_overlay_entries_with_source() {
    let home = create_schema_pair("message M {}", "message M { string a = 1; }");
    home.write_file("overlay/a.proto", "syntax = 'proto3'; package p; message M { string a = 1; int32 b = 2; }");
    home.run_binary(PROTOEXTRACT, &["old.pb", "pinned", "--overlay", "overlay"]).success();
    home.run_binary(PROTOCENSUS, &["diff", "pinned", "new.pb"]).success().stdout_eq(str![[r#"
unconfirmed: only the overlay declares it
? field p.M.b: int32 b = 2;

confirmed: the new schema declares it as the overlay does
= field p.M.a: string a = 1;

Unconfirmed: 1 field.
Confirmed: 1 field.
Nothing breaks.

"#]]);
    home.run_binary(PROTOCENSUS, &["diff", "pinned", "pinned"]).success().stdout_eq("No changes in [..]\n");
}

#[test]
fn rename_breaks_only_if_json_recording_uses_symbol() {
    let format_schema = |names: [&str; 2]| {
        format!("service S {{ rpc R(M) returns (M); }} message M {{ int32 {} = 1; int32 {} = 2; }}", names[0], names[1])
    };
    let home = create_schema_pair(&format_schema(["a", "b"]), &format_schema(["c", "d"]));
    let recorder = Recorder::create_file(&home.resolve_path("calls.rec"), Arc::new(NoOpScrubber)).unwrap();
    for (codec, request) in [(Codec::Json, &br#"{"a": 1}"#[..]), (Codec::Proto, b"\x10\x01")] {
        Call { codec, ..Call::new("http://localhost".parse().unwrap(), "/p.S/R", request) }
            .record_request(&recorder, false);
    }
    drop(recorder);
    let changes = list_changes(&home, &["old.pb", "new.pb", "--used-in", "calls.rec"]);
    assert_eq!(changes, ["changed breaking p.M.a", "changed name-only p.M.b"]);
}
