use javascript::{MAX_SCRIPT_BYTES, ScriptError};

use crate::support::{declare_message, recover_files, recover_script, recover_scripts};

/// The text before, inside and after each construct that nests.
const NESTED_CONSTRUCTS: [(&str, &str, &str); 22] = [
    ("(", "a", ")"),
    ("[']',", "a", "]"),
    ("f(/[)]/,", "a", ")"),
    ("`${", "a", "}`"),
    ("a={b:", "a", "}"),
    ("{/*}*/", "", "}"),
    ("(function(){", "", "})()"),
    ("class A{b(){", "", "}}"),
    ("!", "a", ""),
    ("typeof\n", "a", ""),
    ("new ", "a", ""),
    ("a=", "a", ""),
    ("a=>", "a", ""),
    ("a?a:", "a", ""),
    ("a**", "a", ""),
    ("", "a/**/", "+a"),
    ("", "a", "()"),
    ("", "a", "\n.a"),
    ("", "a", "``"),
    ("if(a)\n", ";", ""),
    ("if(a)a,a;else ", ";", ""),
    ("a as A<B,", "C", ">"),
];

#[test]
fn nesting_is_parsed_up_to_limit_and_rejected_beyond() {
    for (prefix, core, suffix) in NESTED_CONSTRUCTS {
        let is_rejected = |depth: usize| {
            let text = [&prefix.repeat(depth), core, &suffix.repeat(depth)].concat();
            matches!(recover_files(&[("a.ts", &text)]).errors[..], [(0, ScriptError::TooDeep { .. })])
        };
        assert!(is_rejected(100_000), "{prefix}{suffix}");
        // The search approaches the deepest input that reaches the parser.
        let depths: Vec<usize> = (1..32).map(|step| step * 1000 - 100).collect();
        assert!(depths.partition_point(|&depth| !is_rejected(depth)) > 0, "{prefix}{suffix}");
    }
}

#[test]
fn long_flat_scripts_are_accepted() {
    for statement in ["a.b = c\n", "class A {}", "a = /[(]/, '(';", "a = b < c;"] {
        let text = statement.repeat(20_000) + &declare_message("p.A", "");
        recover_script(&text).assert_contains(&["message A"]);
    }
}

#[test]
fn long_import_chain_is_evaluated() {
    let build_script = |index| (format!("{index}.js"), format!("export * from './{}.js'", index + 1));
    let mut scripts: Vec<_> = (0..20_000).map(build_script).collect();
    scripts.push(("20000.js".into(), format!("import './0.js'; {}", declare_message("p.A", ""))));
    recover_scripts(&scripts.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>())
        .assert_contains(&["message A"]);
}

#[test]
fn rejected_scripts_are_reported_and_others_are_read() {
    let (large_text, long_name) = (" ".repeat(MAX_SCRIPT_BYTES + 1), declare_message(&["A"; 40].join("."), ""));
    let recovery = recover_files(&[
        ("a.js", &large_text),
        ("b.js", "class {"),
        ("c.js", &long_name),
        ("d.js", &declare_message("A", "")),
    ]);
    assert!(matches!(
        recovery.errors[..],
        [(2, ScriptError::LongName(_)), (0, ScriptError::TooLarge), (1, ScriptError::Syntax(_))]
    ));
    assert!(matches!(recovery.files[..], [(3, _)]));
}

#[test]
fn list_shared_by_many_declarations_is_rejected() {
    let fields = "{no: 1, name: 'a', kind: 'scalar', T: 8},".repeat(2000);
    let text = format!("const fields = [{fields}]; {}", "R.makeMessageType('A', fields);".repeat(2000));
    assert!(matches!(recover_files(&[("a.js", &text)]).errors[..], [(0, ScriptError::TooManyReads(_))]));
}
