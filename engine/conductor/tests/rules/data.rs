//! Maps, JSON, values within text, and `index`.

use downbeat_operations::{FileOp, Op, ProcessOp};

use crate::harness::{check, story};

#[track_caller]
fn is(expression: &str, expected: &str) {
    check(&format!("log(({expression}) + '|')"), &format!("0s: {expected}|\n0s file passed"));
}

#[track_caller]
fn fails(statements: &str, expected: &str) {
    let text = story(&format!("function any(x) {{ y = x; y = x; return y }}\n{statements}")).text();
    assert!(text.contains("file failed") && text.contains(expected), "{text}");
}

#[test]
fn a_map_keeps_its_order_and_is_equal_in_any() {
    is(r#"{ b = 1, Content-Type = "x", "a b": [2], ("c" + 1) = {} }"#, "{b = 1, Content-Type = x, a b = [2], c1 = {}}");
    is("{ a = 1, b = 2 } == { b = 2, a = 1 } && { a = 1 } != { a = 2 }", "true");
    is("{ a = 1, b = 2 } + { c = 3, a = 4 }", "{a = 4, b = 2, c = 3}");
    is("{ a = { b = [5] } }.a['b'][0] + len({ x = 1, y = 2 })", "7");
    is("[contains({ a = 1 }, 'a'), contains({ a = 1 }, 'b')]", "[true, false]");
    check("m = { z = 1,\n a = 2,\n}\nfor key in m { log(key + m[key]) }", "0s: z1\n0s: a2\n0s file passed");
    check("[a1] log(vars['peer'] + json(vars + { time = 0 } == { peer = 'a2', time = 0 }))", "0s a1: a2true\n0s file");
    fails("log(any({ user = 1 }).usr)", "this map has no `usr`; did you mean `user`?");
    fails("m = {}\nfor n in 1..40 { m = { inner = m } }", "this map would pass the limit");
}

#[test]
fn json_is_written_as_other_programs_read_it() {
    is(
        r#"json({ z = "a\"b\\c\n", a = [1, 2.5, 10%, -0, 1e15, true, null], r = 1..3, é = {} })"#,
        r#"{"z":"a\"b\\c\n","a":[1,2.5,0.1,0,1000000000000000,true,null],"r":[1,2,3],"é":{}}"#,
    );
    fails("json(any([1s]))", "JSON cannot hold a duration; divide it by a unit");
    fails("json(any(1..1e15))", "this text would pass the limit");
}

#[test]
fn json_is_read_without_losing_anything() {
    let text = r#"{"z":1,"a":[true,null,-2.5,"é\"\n"],"":{}}"#;
    is(&format!("json(parse_json('{text}'))"), text);
    is(r#"parse_json('"\ud83d\ude00"')"#, "😀");
    is(
        "parse_json('[9007199254740993, -9007199254740993, 9007199254740992]')",
        "[9007199254740993, -9007199254740993, 9007199254740992]",
    );
    is(r#"[parse_json('{"e":null}').e == null, 1 == null, "" != null]"#, "[true, false, true]");
    fails(
        "parse_json(any('<html>'))",
        "cannot be read as JSON: expected value at line 1 column 1; it starts with \"<html>\"",
    );
    fails("parse_json(any('{} x'))", "trailing characters");
    fails(&format!("parse_json(any('{}'))", "[".repeat(100_000)), "recursion limit");
}

#[test]
fn what_comes_of_assumed_json_is_not_checked() {
    check(
        r#"reply = parse_json(exec("x", assume = { ok = true, n = [1] }).stdout)
           expect(reply.ok, "field")
           expect({ copy = reply["n"][0] }.copy == 1, "map")
           expect("\(reply.n[0])" == "1", "text")
           expect(contains(json(reply), "ok"), "json")
           expect(reply.n[0] == 2, "stated")"#,
        "1s not_checked: field\n1s not_checked: map\n1s not_checked: text\n1s not_checked: json
         1s expect_failed: stated\n1s file failed",
    );
    check(
        r#"reply = parse_json(exec("x").stdout)
           expect(reply.ok, "field")
           expect(!reply.a[3].b && len(reply.items) > 1 || reply.n * 2 != 3, "worked out")
           log("Bearer " + reply.token)
           result = exec("x")
           expect(contains("\({ within = result })", "code = 0"), "whole")
           expect(contains("" + result, "code = 0"), "joined")"#,
        "1s not_checked: field\n1s not_checked: worked out\n1s: Bearer unknown\n2s not_checked: whole
         2s not_checked: joined\n2s file passed",
    );
    fails("for item in parse_json(exec('x').stdout) { expect(false) }", "say what it would with `assume =`");
}

#[test]
fn a_command_takes_maps() {
    let story = story("exec('x', env = { LANG = 'C', N = 2 }, stdin = { a = 'b' })");
    let Op::Process(ProcessOp::Exec(process)) = &story.ops[0].2 else { panic!("no command") };
    assert_eq!(process.env, [("LANG".into(), "C".into()), ("N".into(), "2".into())]);
    assert_eq!(process.stdin.as_deref(), Some(r#"{"a":"b"}"#));
}

#[test]
fn lists_are_written_as_json() {
    let story = story("[a1] { write('f', ['a']); exec('x', stdin = [{ a = 'b' }]); exec('x', stdin = ['a', 1s]) }");
    let content = |(.., op): &(_, _, Op)| match op {
        Op::File(FileOp::Write { content, .. }) => Some(content.to_string()),
        Op::Process(ProcessOp::Exec(process)) => process.stdin.clone(),
        _ => None,
    };
    assert_eq!(Vec::from_iter(story.ops.iter().filter_map(content)), [r#"["a"]"#, r#"[{"a":"b"}]"#, "[a, 1s]"]);
}

#[test]
fn to_combine_a_map_is_one_value() {
    let score = "action Post(body, head) { log(json([body, head])) }
                 [a1] combine Post(body = valid({ a = 1 }, {}), head = { x = 1, y = 2 })";
    let text = story(score).text();
    let calls: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("0s a1: ")).collect();
    assert_eq!(calls, [r#"[{"a":1},{"x":1,"y":2}]"#, r#"[{},{"x":1,"y":2}]"#]);
}

#[test]
fn values_go_into_text() {
    is(r#""a\(1 + 2)b\((2) * len("x)\("y")"))\({ k = 1s }.k)""#, "a3b61s");
    check(r#"for n in [1] { test "n\(n)" { [a1] log("\1-\(n)-\1") } }"#, "0s a1: a1-1-a1\n0s n1 passed");
}

#[test]
fn braces_and_dollars_in_text_stay_as_they_are() {
    check(
        r#"x = 1; log("{x} ${x} $x $(x) {{x}} \\(x)" + '\(x\)')"#,
        "0s: {x} ${x} $x $(x) {{x}} \\(x)\\(x\\)\n0s file passed",
    );
}

#[test]
fn a_member_keeps_its_index_when_others_are_lost() {
    check(
        "[a2] crash()\n[groupA] log(index)\n[boss, a3, groupA] start { log(index) }\nsleep(1s)",
        "0s a2 dropped\n0s a1: 0\n0s a3: 2\n0s a4: 3\n0s a1: 2\n0s a3: 1\n0s a4: 4\n0s boss: 0\n1s file passed",
    );
}

#[test]
fn the_scores_own_names_come_before_built_in_ones() {
    for name in ["index", "env", "read", "csv", "json", "write", "retry", "until", "null"] {
        for score in [
            "NAME = 7; log(NAME)",
            "for NAME in [7] log(NAME)",
            "function NAME(x) { return x }\nlog(NAME(7))",
            "function NAME() { log(7) }\npar { NAME }",
            "function set() { NAME = 7 }\nfunction get() { log(NAME) }\nset; get",
            "function seven() { log(7) }\nfunction call(NAME) { NAME() }\ncall(seven)",
            "function seven() { log(7) }\nfunction set() { NAME = seven }\nfunction get() { NAME() }\nset; get",
        ] {
            check(&score.replace("NAME", name), "0s: 7\n0s file passed");
        }
        check(&format!("[a1] {{ let {name} = 7 }}\n[a1] log({name})"), "0s a1: 7\n0s file passed");
    }
    check("function f() {}\nlet g = f; let count = 2; log(count(groupA))", "0s: 4\n0s file passed");
}
