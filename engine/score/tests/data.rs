//! What `csv` reads, and what `check` says of data, load shapes and waiting.

use std::path::Path;
use std::sync::Arc;

use downbeat_core::random::Stream;
use downbeat_diagnostic::{Sources, Span};
use downbeat_score::{Compiled, Target, compile};

const LAB: &str = "[[laptop]]\nname = 'pc'\ncount = 3\nwired = true";
const ROWS: &str = "user,id\nada,007\nben,12345678901234567890\ncho,\n";

/// `a.csv` holds `data`.
fn compiled(score: &str, data: &str) -> (Compiled, Span) {
    let (lab, mut sources) = (Arc::new(downbeat_lab::from_text(LAB).unwrap()), Sources::default());
    let file = sources.add("s.score", score);
    let (secrets, environment) = (&Default::default(), &[("NAME".into(), "a".into())].into());
    let target =
        Target { lab: Some(&lab), real: false, physical: false, parameters: &[], groups: &[], secrets, environment };
    let read =
        |path: &Path| if path.ends_with("a.csv") { Ok(data.into()) } else { Err("there is no such file".into()) };
    let compiled = compile(&mut sources, Path::new("s.score"), file, &read, &target);
    sources.render(&compiled.diagnostics, false);
    (compiled, Span::new(file, 0..score.len()))
}

fn mistakes(score: &str, data: &str) -> Vec<String> {
    let mut found = compiled(score, data).0.diagnostics;
    found.dedup();
    let line = |one: &downbeat_diagnostic::Diagnostic| {
        format!("{}{}; {}", if one.is_error() { "" } else { "warning: " }, one.message, one.hint.as_ref().unwrap())
    };
    found.iter().map(line).collect()
}

/// The rows as JSON, or else the mistake.
fn table(data: &str) -> String {
    let (compiled, call) = compiled("csv('a.csv')", data);
    compiled
        .program
        .inputs
        .value(call)
        .map_or_else(|_| compiled.diagnostics[0].message.clone(), |it| it.to_json().unwrap())
}

#[test]
fn a_file_as_spreadsheets_save_it_reads_as_a_clean_one() {
    let clean = r#"[{"user":"ada","id":"007"},{"user":"ben","id":"12345678901234567890"},{"user":"cho","id":""}]"#;
    let each_line = |change: fn(&str) -> String| ROWS.lines().map(|line| change(line) + "\n").collect::<String>();
    for data in [
        ROWS.into(),
        ROWS.trim_end().into(),
        format!("\u{feff}{}", ROWS.replace('\n', "\r\n")),
        ROWS.replace('\n', "\r"),
        ROWS.replace('\n', "\r\r\n"),
        ROWS.replace(',', ";"),
        ROWS.replace(',', "\t"),
        ROWS.replace(',', " | "),
        ROWS.replace(',', "\u{a0}, "),
        ROWS.replace("007", r#""=""007""""#),
        format!("sep=;\r\n{}", ROWS.replace(',', ";")),
        format!("\n,\n{}  \n,\n,", ROWS.replace("\nben", "\n,\n\nben")),
        each_line(|line| format!(",{line},,")),
        each_line(|line| format!("\"{}\"", line.replace(',', "\";\""))),
        each_line(|line| format!("\"{}\" ", line.replace(',', "\" ,\""))),
    ] {
        assert_eq!(table(&data), clean, "{data:?}");
    }
}

#[test]
fn cells_keep_what_is_in_their_quotes() {
    assert_eq!(
        table("a,b\n\" x \",\"1,\"\"2\"\"\r\n3\"\n5\" disk,;"),
        r#"[{"a":" x ","b":"1,\"2\"\n3"},{"a":"5\" disk","b":";"}]"#
    );
    assert_eq!(
        table("name, first;price\nLi;1,5\nXu;2"),
        r#"[{"name, first":"Li","price":"1,5"},{"name, first":"Xu","price":"2"}]"#
    );
    assert_eq!([table("a\n\"1;2\"\n"), table("a,b")], [r#"[{"a":"1;2"}]"#, "[]"]);
}

#[test]
fn a_file_that_could_be_misread_is_refused_with_its_line() {
    for (data, why) in [
        ("", "it is empty"),
        ("Accounts\n\nuser;id\nada;1", "line 3 has a cell in column 2, which line 1 does not name"),
        ("Accounts,\nuser,id\nada,1", "line 2 has a cell in column 2, which line 1 does not name"),
        ("user,id\n\"a\nb\",1\n\nLi, Xu,2", "line 5 has a cell in column 3, which line 1 does not name"),
        ("user,id\nada,1\nTotal: 1", "line 3 ends after column 1 of 2"),
        ("user,id\nada,1\nuser,id\nben,2", "line 3 names the columns again"),
        ("id,user,id\n1,a,2", "columns 1 and 3 of line 1 have the same name"),
        ("user,id\nada,\"1\nben,2\n", "a quote on line 2 is never closed"),
        ("user,id\n\"ada,1\n\"ben\",2\n", "line 2 has a cell that is only partly in quotes"),
        ("user,id\nada, \"1,2\"", "line 2 has a cell that is only partly in quotes"),
        ("a,b;c\n1,2;3", "either ',' or ';' could be what separates its cells"),
        ("u\0s\0e\0r\0", "it is not plain text"),
    ] {
        assert_eq!(table(data), format!("cannot read `a.csv`: {why}"));
    }
    assert_eq!(mistakes("log(csv('a.csv', separator = ';')[0].c)", "a,b;c\n1,2;3"), [""; 0]);
}

#[test]
fn a_row_or_a_cell_that_is_probably_not_data_gets_a_warning() {
    for (data, why) in [
        ("id\n1.23457E+15", "a spreadsheet may have rounded the `id` on line 2"),
        ("user,fee\nada,1\nTotal:,1", "line 3 is read as a row, though it looks like a total"),
        ("user,fee\n,$\nada,1\nben,2", "line 2 is read as a row, though it alone has no `user`"),
    ] {
        assert!(mistakes("csv('a.csv')", data)[0].starts_with(&format!("warning: in `a.csv`, {why}")), "{data}");
    }
}

#[test]
fn damaged_json_is_not_quoted_and_too_many_secrets_are_refused() {
    assert!(!mistakes("parse_json(read('a.csv'))", r#"{"password": "hunter2",}"#)[0].contains("hunter2"));
    assert!(
        mistakes("csv('a.csv')", &format!("password{}", "\nx".repeat(100_001)))[0].contains("100000 secret values")
    );
}

#[test]
fn any_cells_that_a_csv_writer_quotes_are_read_back_and_any_text_is_read_or_refused() {
    let mut stream = Stream::new(1, "csv", "cells");
    let mut text = |most| {
        String::from_iter(
            (0..stream.below(most)).map(|_| [',', ';', '"', '\n', ' ', 'é', '0', '\t'][stream.below(8) as usize]),
        )
    };
    for separator in [b',', b';', b'\t'].into_iter().cycle().take(600) {
        let cells = [text(6), text(6) + "x"];
        let mut writer =
            csv::WriterBuilder::new().delimiter(separator).quote_style(csv::QuoteStyle::Always).from_writer(vec![]);
        writer.write_record(["a", "b"]).and_then(|()| writer.write_record(&cells)).unwrap();
        let data = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        assert_eq!(table(&data), serde_json::json!([{ "a": cells[0], "b": cells[1] }]).to_string(), "{data:?}");
        let read = table(&text(20));
        assert!(read.starts_with('[') || read.starts_with("cannot read"), "{read}");
    }
}

#[test]
fn check_finds_mistakes_before_the_run() {
    for (score, expected) in [
        ("rows = csv('a.csv')\n[pc] log(rows[index].usr)", "this map has no `usr`; did you mean `user`?"),
        ("function f(row) { log(row['ID']) }\nfor row in csv('a.csv') f(row)", "this map has no `ID`"),
        ("for row in csv('a.csv') { if chance(1%) log(row.usr) }", "warning: this map has no `usr`"),
        ("sleep(csv('a.csv')[0].id)", "`sleep` takes a duration, not text"),
        (
            "rows = ['a', 'b']\n[pc] log(rows[index])",
            "[pc] at s.score:2 has 3 members, but `rows` has items for only 2",
        ),
        ("log(index)", "`index` belongs to a member"),
        ("function unused() { read('b.csv') }", "cannot read `b.csv`: there is no such file"),
        ("csv('a.csv', secret = 'ids')", "`a.csv` has no column `ids`; did you mean `id`?"),
        ("csv('a.csv', separator = ', ')", "`separator` is one plain character"),
        ("[pc] read(\"\\(index).csv\")", "`read` reads before the run, but this is known only during it"),
        ("f = 'a.csv'\nf = 'b.csv'\nread(f)", "`read` reads before the run"),
        ("param a = b; param b = a; read(a)", "`read` reads before the run"),
        ("let f = read; f('a.csv')", "can be called only by their own names"),
        ("env('OTHER')", "the environment has no `OTHER`"),
        ("parse_json(read('a.csv'))", "this cannot be read as JSON"),
        ("log(parse_json('{\"a\": [{\"b\": 1}]}').a[0].c)", "this map has no `c`"),
        ("json({ took = now() })", "JSON cannot hold a duration; divide it by a unit"),
        ("log({ a = 1, 'a' = 2 })", "this map has `a` twice"),
        ("log({ a = 1 }[0])", "a map's key is text, not a number"),
        ("log({ a = 1 } + [1])", "`+` cannot mix a map with a list"),
        ("log(\"\\(nme)\")", "nothing is named `nme`"),
        ("log(\"\\(1s + 1KB)\")", "`+` cannot mix"),
        ("log(\"a\\()\")", "expected a value, but found `)`"),
        ("log(\"a\\(1 2)\")", "expected `)`, but found `2`"),
        ("log(\"a\\(1\")\nlog(2)", "this text never ends; close the `\\(` before it with )"),
        ("x = \"a\\(1\nlog(2)", "this `\\(` is never closed"),
        ("log(\"C:\\(x)\")", "this looks like a Windows path"),
        ("write('a', 'b')", "the conductor cannot `write`"),
        ("[pc] write('logs/', 'b')", "the path \"logs/\" names no file"),
        ("[pc] <ramp = 5KB> ping()", "`ramp` takes a duration"),
        ("[pc] <ramp = 1min timelimit = 30s> ping()", "a `ramp` of 60s leaves no time within the `timelimit` of 30s"),
        ("[pc] <arrivals = 5> ping()", "`arrivals` needs a `duration`"),
        ("[pc] <duration = 5s> ping()", "`duration` needs `arrivals`"),
        ("[pc] <arrivals = 0 duration = 5s> ping()", "nothing would arrive"),
        ("[pc] <arrivals = 1 ramp = 9s duration = 5s> ping()", "a `ramp` of 9s does not fit"),
        ("[pc] <arrivals = 1e6 duration = 1h> ping()", "the limit of 100000000 arrivals"),
        ("[pc] <arrivals = 1 duration = 1s key = 1> ping()", "a preparation has no `arrivals`"),
        ("retry <pause = 1s> log(1)", "`retry` needs `tries`"),
        ("retry <tries = 0> log(1)", "`tries` cannot be 0"),
        ("retry <tries = 2 backoff = 2> log(1)", "`backoff` needs a `pause`"),
        ("retry { log(1) }", "write retry <tries = 3>"),
        ("until <> true", "`until` needs `timelimit`"),
        ("until(true)", "write until <timelimit = 30s>"),
        ("until <timelimit = 1s> 1", "a condition is true or false"),
        ("until <timelimit = 1s> true { log(1) }", "`until` only waits"),
    ] {
        let found = mistakes(score, ROWS);
        assert!(matches!(&found[..], [one] if one.contains(expected)), "{score}\n{found:#?}");
    }
}

#[test]
fn check_lets_through_what_can_run() {
    for score in [
        "param name = env('NAME'); let file = \"\\(name).\" + 'csv'\n[pc] log(csv(file)[index].user)",
        "m = { a = 1 }\nif contains(m, 'b') { log(m.b) }",
        "function f(m) { if m.kind == 1 { log(m.more) } }\nf({ kind = 0 }); f({ kind = 1, more = 2 })",
        "for m in [{ a = 1 }, { a = 1, b = 2 }] { if len(m) > 1 log(m.b) }",
        "function f(x = null) { if x != null { log(x.y) } }\nf()",
        "m = {}\nm += { a = 1 }\nlog(m.a)",
        "rows = split(exec('x').stdout)\n[pc] log(rows[index])",
        "rows = ['a']\n[pc] log(rows[index % len(rows)])\n[pc] if index < 1 log(rows[index])",
        "[pc] log(vars['a' + 'b'] + parse_json(exec('x').stdout).a['b'][0])",
        "log((1 + 2) * 3) // \"\\(\nlog('\\(' + \")\")",
    ] {
        assert_eq!(mistakes(score, ROWS), [""; 0], "{score}");
    }
}
