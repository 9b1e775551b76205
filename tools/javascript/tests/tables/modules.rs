//! References across the modules of each module system and bundler.

use crate::support::{declare_message, recover_scripts};

/// Asserts that `USER(expression)` refers to `ITEM`. `DECOY` declares another message.
#[track_caller]
fn assert_resolved(scripts: &[(&str, &str)]) {
    let expand_script = |text: &str| {
        let mut text =
            text.replace("ITEM", &declare_message("a.Item", "")).replace("DECOY", &declare_message("a.Decoy", ""));
        if let Some((before, rest)) = text.split_once("USER<") {
            let (reference, after) = rest.split_once('>').unwrap();
            let user = declare_message("a.User", &format!("{{no: 1, name: 'item', kind: 'message', T: {reference}}}"));
            text = [before, &user, after].concat();
        }
        text
    };
    let texts: Vec<_> = scripts.iter().map(|(_, text)| expand_script(text)).collect();
    let scripts: Vec<_> = scripts.iter().zip(&texts).map(|((path, _), text)| (*path, &**text)).collect();
    recover_scripts(&scripts).assert_contains(&["message User { Item item = 1; }"]);
}

const WEBPACK_REQUIRE: &str = "function n(i) { var m = c[i] = {exports: {}}; return t[i](m, m.exports, n), m.exports }";

#[test]
fn es_modules_resolve_imports_and_reexports() {
    let item = ("lib/item.ts", "const a = ITEM, b = DECOY; export {a as Item, b as a}; export default a");
    assert_resolved(&[("app/user.ts", "import {Item as a} from '../lib/item.js'; USER<a>"), item]);
    assert_resolved(&[("user.js", "import * as a from './lib/item'; USER<a.Item>"), item]);
    assert_resolved(&[("user.js", "import a from './lib/item'; USER<a>"), item]);
    assert_resolved(&[
        ("user.js", "import {Item} from './lib'; USER<Item>"),
        ("lib/index.js", "export * from './item'"),
        item,
    ]);
    assert_resolved(&[
        ("user.js", "import {B} from './b'; USER<B>"),
        ("b.js", "export {Item as B} from './lib/item'"),
        item,
    ]);
    assert_resolved(&[
        ("src/user.js", "import {A} from '@x/y/a.js'; USER<A>"),
        ("node_modules/@x/y/a.js", "export const A = ITEM"),
    ]);
}

#[test]
fn commonjs_modules_resolve_exports_and_interop_helpers() {
    for item in [
        "exports.Item = void 0; exports.Item = ITEM",
        "module.exports = {Item: ITEM, Decoy: DECOY}",
        "var e = {}; __export(e, {Item: () => a}); module.exports = __toCommonJS(e); var a = ITEM",
        "Object.defineProperty(exports, 'Item', {enumerable: true, get: function () { return a }}); const a = ITEM",
    ] {
        for user in [
            "const a = __importStar(require('./item')); USER<a.Item>",
            "const {Item: a} = require('./item.js'); USER<a>",
        ] {
            assert_resolved(&[("user.js", user), ("item.js", item)]);
        }
    }
}

#[test]
fn webpack_modules_resolve_by_id_and_scope() {
    for (table, id) in [
        (
            "{7(e, t, n) { n.d(t, {Z: () => a}); const a = ITEM }, 8(e, t, n) { n.d(t, {Z: () => a}); const a = DECOY }}",
            "7",
        ),
        ("{'./src/a.js'(e, t, n) { const a = ITEM; n.d(t, ['Y', () => b, 'Z', 0, a]) }}", "'./src/a.js'"),
        ("[, function (e, t, n) { n.d(t, 'Z', function () { return a }); var a = ITEM }]", "1"),
        ("{L(e) { e.exports = {Z: ITEM} }}", "'L'"),
    ] {
        assert_resolved(&[(
            "main.js",
            &format!("(() => {{ var t = {table}; {WEBPACK_REQUIRE} var a = n({id}); USER<a.Z> }})()"),
        )]);
    }
}

#[test]
fn webpack_chunks_resolve_to_nearest_bundle() {
    let build_chunk = |body: &str| format!("(self.chunks = self.chunks || []).push([[1], {{{body}}}])");
    assert_resolved(&[
        ("new/1.js", &build_chunk("1: (e, t, n) => { var a = n(2); USER<a.Z> }")),
        ("old/2.js", &build_chunk("2: (e, t, n) => { n.d(t, {Z: () => a}); const a = DECOY }")),
        ("new/2.js", &build_chunk("2: (e, t, n) => { n.d(t, {Z: () => a}); const a = ITEM }")),
    ]);
}

#[test]
fn wrapped_modules_resolve_in_esbuild_rollup_browserify_and_umd() {
    for bundle in [
        "var w = (f, m) => () => m, r = w(e => { e.Z = ITEM }), a = i(r(), 1); USER<a.Z>",
        "var r = __commonJS({'src/a.js'(exports, module) { module.exports = {Z: ITEM} }}), a = __toESM(r()); USER<a.Z>",
        "var a, init = __esm(() => { a = ITEM }); init(); USER<a>",
        "var e = {}, done; function r() { if (done) return e; done = 1; e.Z = ITEM; return e } var a = r(); USER<a.Z>",
        "(function (t) {})({1: [function (r, m, e) { var a = r('./a'); USER<a.Z> }, {'./a': 2}], 2: [function (r, m, e) { e.Z = ITEM }, {}]})",
        "(function (g, f) { f(g.lib = {}) })(this, function (e) { e.Z = ITEM; USER<e.Z> })",
    ] {
        assert_resolved(&[("main.js", bundle)]);
    }
}

#[test]
fn later_code_does_not_erase_declarations() {
    assert_resolved(&[("main.js", "let a = ITEM; function reset() { a = null } function f(a) { a = DECOY } USER<a>")]);
}

#[test]
fn chunks_without_names_resolve_by_their_exports() {
    assert_resolved(&[
        ("app", "import {y7, dQ} from '/$bunfs/root/chunk-1.js'; USER<y7>"),
        ("app", "var y7 = DECOY; export {y7}"),
        ("app", "var y7 = ITEM, dQ = 1; export {y7, dQ}"),
    ]);
}
