//! What `check` says of each kind of mistake.

use std::path::Path;
use std::sync::Arc;

use downbeat_diagnostic::Sources;
use downbeat_score::{Target, compile};

const LAB: &str = r#"
[[access_point]]
name = "ap"
[[access_point]]
name = "real-ap"
agent = "gear:1"
[[switch]]
name = "switch"
[[server]]
name = "server"
[[server]]
name = "guest"
count = 2
agent = "host:1"
[[laptop]]
name = "student"
count = 9
groups = ["students"]
vars = { model = "x1" }
"#;

fn read(path: &Path) -> Result<String, String> {
    match path.to_str().unwrap() {
        "lib/a.score" => Ok("import 'b.score'\naction A() { B }".into()),
        "lib/b.score" => Ok("action B() { join(ap) }".into()),
        "loop.score" => Ok("import './lib/../main.score'".into()),
        _ => Err("there is no such file".into()),
    }
}

/// Each mistake, as `text under the caret: message; hint`.
fn mistakes(score: &str, sets: &[&str], physical: bool) -> Vec<String> {
    let (lab, mut sources) = (Arc::new(downbeat_lab::from_text(LAB).unwrap()), Sources::default());
    let file = sources.add("main.score", score);
    let parameters: Vec<_> = sets.iter().map(|text| sources.add_flag("--set", text)).collect();
    let target = Target {
        lab: Some(&lab),
        real: physical,
        physical,
        parameters: &parameters,
        groups: &[],
        secrets: &Default::default(),
        environment: &Default::default(),
    };
    let mut found = compile(&mut sources, Path::new("main.score"), file, &read, &target).diagnostics;
    assert_eq!(sources.render(&found, false).is_empty(), found.is_empty());
    found.sort_by_key(|one| one.span);
    found.dedup();
    found
        .iter()
        .map(|one| format!("{}: {}; {}", sources.text(one.span), one.message, one.hint.as_deref().unwrap_or("NO HINT")))
        .collect()
}

/// In each expected mistake, `...` stands for any text.
#[track_caller]
fn compare(found: &[String], expected: &[&str]) {
    let fits = |(found, expected): (&String, &&str)| {
        let rest = expected.split("...").try_fold(found.as_str(), |rest, part| Some(rest.split_once(part)?.1));
        rest.is_some() && !found.contains("NO HINT")
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(fits), "{found:#?}\nis not\n{expected:#?}");
}

#[track_caller]
fn check(score: &str, expected: &[&str]) {
    compare(&mistakes(score, &[], false), expected);
}

#[test]
fn all_mistakes_are_found_at_once_in_branches_not_taken_too() {
    check(
        "[studnets] Answer(3)\nlet x = * 2\nif false { sleep(3KB + x) sleep(3KB) }\nfunction unused() { slep(1s) }\naction Answer() { }",
        &[
            "studnets: no group named `studnets`; did you mean `students`?",
            "3: this is one argument too many",
            "*: expected a value",
            "3KB: `sleep` takes a duration",
            "slep: ...did you mean `sleep`?",
        ],
    );
}

#[test]
fn unknown_names() {
    check("let n = 2; log(n-1)", &["n-1: nothing is named `n-1`; subtraction needs spaces: `n - 1`"]);
    check("[student-010] ping()", &["no group named `student-010`; did you mean"]);
    check("[students] send(to = sever, size = 1)", &["sever: no group named `sever`; did you mean `server`?"]);
    check("[students] log(vars.modle)", &["has `vars.modle`; did you mean `model`?"]);
    check("log(exec('x').stdot)", &["has no `.stdot`; did you mean `stdout`?"]);
    check("action Go() { }\nGo\nlog(durations('Goo').max)", &["no action named `Goo`; did you mean `Go`?"]);
    check(
        "test 'join' { }\ntest 'b' <needs = ['join', 'jion']> { }",
        &["'jion': no test named `jion`...did you mean `join`?"],
    );
    check("log(x)\nx = 1", &["x: `x` has no value yet"]);
    check("[students] x = 1\nlog(x)", &["x: the conductor has no `x`"]);
    check("function f() { }\naction f() { }", &["f: `f` is defined twice; the other is at main.score:1"]);
}

#[test]
fn wrong_arguments() {
    check("[students] send(to = server)", &["`send` needs `size`; it is send(to, size)"]);
    check("[students] send(to = server, sise = 1KB)", &["sise: `send` has no parameter `sise`; did you mean `size`?"]);
    check(
        "function f(a) { }\nf(1, a = 2)\nf(a = 1, a = 2)",
        &["1: this is one argument too many", "a: `a` is given twice"],
    );
    check("log('x', level = 'eror')", &["did you mean `error`?"]);
    check("[students] multicast(to = server, rate = 1Mbps)", &["either `size` or `duration`"]);
    check(
        "[students] stream(server, 1Mbps, 1s, payload = 99KB)",
        &["99KB: `payload` cannot be 99KB; the most is 65.507KB"],
    );
    check("[students] degrade(loss = 5)", &["5: `loss` cannot be 500%"]);
    check("[students] join(server)", &["`server` is not one access point"]);
    check("[ap] configure(channel = 15)", &["there is no channel 15"]);
    check("log(matches('a', '('))", &["not a regular expression"]);
    check(
        "[students] <factr = 2 quorum = 1s> ping()",
        &["factr: ...did you mean `factor`?", "1s: `quorum` takes a count or a percentage"],
    );
}

#[test]
fn mixed_units() {
    check("log(1s + 2KB)", &["1s + 2KB: `+` cannot mix a duration with a size"]);
    check(
        "param gap = 5s\n[students] send(to = server, size = 2 * gap)",
        &["2 * gap: `size` takes a size, not a duration"],
    );
    check(
        "action A(n) { sleep(n) }\nA(1s)\nfor size in [1KB, 2KB] { A(size) }",
        &["n: `sleep` takes a duration, not a size"],
    );
    check("expect(utilization(ap).p95 < 1s)", &["cannot mix a percentage with a duration"]);
    check("sleep(uniform(1s, 1MB))", &["`uniform` cannot mix"]);
    check("[students] stream(to = server, rate = 200, duration = 1s)", &["200: `rate` takes a rate, not a number"]);
    check("if 1 { }", &["a condition is true or false"]);
}

#[test]
fn misplaced_statements() {
    check("[students] { [server] ping() }", &["server: steps do not nest; this is inside [students] at main.score:1"]);
    check("function f() { [server] ping() }\nf()\n[students] f()", &["server: steps do not nest; ...main.score:3"]);
    check(
        "test 'a' { test 'b' { } }\npar { test 'c' { } }",
        &["a test cannot be inside a test", "inside `par` or `start`"],
    );
    check("for n in 1..2 { [students] break }", &["this `break` is in no loop"]);
    check("if true { reset { } setup { } }", &["`reset` cannot stand here", "`setup` cannot stand here"]);
    check("[students] try { } catch (test_exception) { }", &["cannot be caught inside a step"]);
    check("log(computername)", &["belongs to a member"]);
}

#[test]
fn operations_that_a_component_cannot_do() {
    check(
        "import 'lib/a.score'\n[students] A\n[all - students] A",
        &["join: ...cannot `join`: it is not a wireless laptop; leave it out of [all - students] at main.score:3"],
    );
    check("[pick(servers, 1)] radio(off)", &["cannot `radio`: it has no radio"]);
    check("[students] configure(channel = 6)", &["only an access point has that setting"]);
    check("send(to = server, size = 1)", &["send: the conductor cannot `send`; put it in a step"]);
    check("[server] send(to = switches, size = 1)", &["`switch` cannot be the other end of `send`"]);
    check("[guest] reboot()", &["shares its agent"]);
    compare(&mistakes("[ap] radio(off)", &[], true), &["has neither an `agent` nor a `via`"]);
    compare(&mistakes("action A() { model { } }\n[server] A", &[], true), &["`A` has only a `model` body"]);
}

#[test]
fn imports() {
    check("import 'lib/a.score'\nimport 'lib/b.score'\n[students] A", &[]);
    check("import 'loop.score'", &["cycle: main.score -> loop.score -> main.score"]);
    check("import 'gone.score'\n[students] ItsAction", &["cannot import `gone.score`: there is no such file"]);
}

#[test]
fn text_as_people_type_it() {
    check("\u{feff}let größe = 10mb\r\nLET 名前 =\u{a0}'x'\r\n", &[]);
    check("log(“hello”)", &["“hello”: this text is in curly quotes"]);
    check("[students] send(to = server, size = 10 MB)", &["10 MB: a unit must touch its digits; write 10MB"]);
    check("sleep(5sec)\nsleep(1h30min)", &["5sec: `sec` cannot be read as a unit", "1h30min: ...1h + 30min"]);
    check(r#"exec("C:\temp\new.exe")"#, &["looks like a Windows path, but `\\t` would be a tab"]);
    check(r#"[server] collect("logs\next")"#, &["has a tab or a line break in it"]);
    check("let \u{e9} = 1\nlog(e\u{301})", &[]);
    check("# note\nlog('x", &["`#` does not start a comment", "this text never ends"]);
    check("test 'a' {\n  sleep(1s\n}", &["expected `,` or `)`, but found the end of the line"]);
    check("test 'a' {\n  sleep(1s)", &["{: this `{` is never closed"]);
    check(&format!("log({}1{})", "(".repeat(5000), ")".repeat(5000)), &["nests or chains more than 200 deep"]);
}

#[test]
fn parameters_keep_their_type() {
    let score = "param gap = 5s\nparam name = 'x'\nparam sizes = [1KB]";
    compare(&mistakes(score, &["gap=250", "name=a b\\c", "sizes=[2KB, 3KB]"], false), &[]);
    compare(
        &mistakes(score, &["gap=5KB", "nmae=1"], false),
        &["did you mean `name`?", "5KB: `gap` is a duration, not a size"],
    );
}

#[test]
fn a_summary_that_only_models_feed_gets_a_warning() {
    let score =
        "action A() { real { exec('x') } model { record('n', 1) } }\n[students] A\nexpect(recorded('n').max < 2)";
    check(score, &["recorded('n'): only `model` bodies feed this summary"]);
}

#[test]
fn what_a_run_could_get_right_is_no_mistake() {
    check("param n = 0\nif n > 0 { sleep(1s / n) }", &[]);
    check("let h = 0\nfunction end() { stop(h) }\n[students] { h = start { }; end() }", &[]);
    check("[pick(all, 1)] try { leave() } catch (local_exception) { }", &[]);
    check("group students = first(students, 2) min 2\n[students] stream(to = server, rate = max, duration = 1s)", &[]);
}

#[track_caller]
fn with_set(score: &str, set: &str, expected: &[&str]) {
    check(score, &[]);
    compare(&mistakes(score, &[set], false), expected);
}

#[test]
fn a_params_value_is_judged_wherever_it_is_sure_to_be_used() {
    let loss = &["...`loss` cannot be 150%; the most is 100%"];
    with_set("param p = 5%\n[server] degrade(loss = p)", "p=150%", loss);
    with_set("param p = 5%\nlet q = p * 3\ntest 't' { [server] degrade(loss = q) }", "p=50%", loss);
    with_set("param p = 5%\naction A(x) { degrade(loss = x) }\n[server] A(1%)\n[server] A(p)", "p=150%", loss);
    with_set("param p = [5%]\nfor x in p { [server] degrade(loss = x) }", "p=[1%, 150%]", loss);
    with_set("param p = 5\nfor n in 1..p { if n > 1 { [server] degrade(loss = n * 1%) } }", "p=150", loss);
    with_set("param n = 1\nsleep(1s / n)", "n=0", &["divides by zero"]);
    with_set("param t = 1s\n[server] <timelimit = t> ping()", "t=-1s", &["`timelimit` cannot be -1s"]);
    with_set("param level = 'info'\nlog('x', level = level)", "level=loud", &["cannot be \"loud\""]);
}

#[test]
fn a_value_that_a_guard_keeps_out_is_no_mistake() {
    for guarded in [
        "if n > 0 { sleep(1s / n) }",
        "if n == 0 { log('none') } else { sleep(1s / n) }",
        "if chance(50%) { sleep(1s / n) }",
        "sleep(n == 0 ? 1s : 1s / n)",
        "expect(n == 0 || 1 / n > 0)",
        "for i in 1..n { sleep(1s / n) }",
        "function f(x) { if x == 0 { return }; sleep(1s / x) }\nf(n)",
        "for i in [1] { if n == 0 { continue }; sleep(1s / n) }",
        "try { sleep(1s / n) } catch (local_exception) { }",
        "while n == 0 { sleep(1s) }\nsleep(1s / n)",
        "n = 2\nsleep(1s / n)",
        "group g = first(students, n) min 0\n[g] sleep(1s / n)",
        "function f(x) { if x < 2 { f(x + 1) }; sleep(1s / (x - 5)) }\nf(n)",
    ] {
        with_set(&format!("param n = 1\n{guarded}"), "n=0", &[]);
    }
}

#[test]
fn a_min_or_a_quorum_above_its_groups_size_is_refused() {
    check("group g = students min 9\n[g] <factor = 2 quorum = 9> ping()", &[]);
    check("group g = students min 10", &["10: `g` can never have its `min` of 10; it has 9 at most"]);
    check("group g = pick(students, 3) min 4", &["it has 3 at most"]);
    check("group t = pick(students, 1)\ngroup g = students - t min 9", &["it has 8 at most"]);
    check("group g = first(students, 50%) + server min 7", &["it has 6 at most"]);
    with_set("param n = 2\ngroup g = students min n", "n=12", &["`min` of 12"]);
    check("[students] <factor = 2 quorum = 10> ping()", &["10: a `quorum` of 10 can never be reached"]);
    check("test 't' <factor = 2 quorum = 5> { [server] ping(); [students] ping() }", &[]);
    check("test 't' <factor = 2 quorum = 5> { [server] ping(); [guest] ping() }", &["more than 2"]);
    check("function f(g) { [g] <factor = 2 quorum = 5> ping() }\nf(server)\nf(students)", &[]);
}

#[test]
fn an_option_that_no_step_would_use_is_refused() {
    check("[students] <quorum = 2> ping()", &["`quorum` does nothing without a `factor`"]);
    check("[students] <floor = 2s> ping()", &["`floor` does nothing without a `factor`"]);
    check("[students] try <factor = 2> { ping() }", &["this `factor` holds over no step"]);
    check("function f() { [students] <factor = 2> ping() }\nf()\ntest 't' <floor = 2s> { f() }", &[]);
    check("function f() { [students] <floor = 2s> ping() }\nf()\ntest 't' <factor = 2> { f() }", &[]);
}

#[test]
fn a_configure_that_the_radio_must_refuse_is_found() {
    check("[ap] configure(channel = 132, width = 160)", &["this `width` cannot be; ...wider than 80 MHz"]);
    check("[ap] configure(width = 30)", &["this `width` cannot be"]);
    check("[ap] configure(standard = 'g', mcs = 3)", &["takes `rate`, not `mcs`"]);
    check("[ap] configure(channel = 6)", &["`ap` cannot have this `channel`; ...where 802.11ac is not"]);
    check("[real-ap] configure(channel = 6)", &[]);
    check("[ap] configure(standard = 'n')\n[ap] configure(channel = 6)", &[]);
    with_set("param width = 80\n[ap] configure(channel = 140, width = width)", "width=160", &["wider than 80 MHz"]);
}

#[test]
fn secret_is_a_keyword_only_before_a_name() {
    check("secret key\nSECRET other; log(key + other)", &[]);
    check("let secret = 1\nsecret = secret + 1\nsecret += 1\nfor secret in [1] { log(secret) }", &[]);
    check("action secret() { }\naction other() { }\npar { secret other }\nsecret\nother", &[]);
    check("secret key = 'abc-123'", &["key: a `secret` has no value in the score; ...DOWNBEAT_SECRET_KEY"]);
    check("test 't' { secret key }", &["a `secret` cannot stand inside a block"]);
    compare(&mistakes("secret api-key", &[], true), &["`api-key` has no value; set DOWNBEAT_SECRET_API_KEY"]);
    compare(&mistakes("secret api-key", &["api-key=abc-124"], true), &[]);
}
