//! The tests share one process, and so one set of secrets. Each has values of its own.

use downbeat_secret::{Blotter, blot_line, conceal, is_secret_number, mask, mask_cut, masked_vars, says_secret};
use serde_json::json;

#[test]
fn a_secret_is_masked_inside_text_and_where_two_overlap() {
    ["Hunter2", "r2-d2-c3"].into_iter().for_each(conceal);
    assert_eq!(mask("xHunter2y Hunter2Hunter2 Hunter2-d2-c3 Hunter"), "x***y ****** *** Hunter");
}

/// Python's `json`, `urllib`, `html` and `base64` wrote these, and `sh -x` the last.
#[test]
fn a_secret_is_masked_however_it_is_escaped() {
    conceal("p\"a'ss <wö>&\\d");
    for (written, masked) in [
        (r#"{"a": "p\"a'ss <w\u00f6>&\\d"}"#, r#"{"a": "***"}"#),
        ("?a=p%22a%27ss%20%3Cw%C3%B6%3E%26%5Cd&b=p%22a%27ss+%3Cw%C3%B6%3E%26%5Cd", "?a=***&b=***"),
        (r#"<b>p"a'ss &lt;wö&gt;&amp;\d</b>"#, "<b>***</b>"),
        (r#"{"cookie": "p\"a'ss <w\u00c3\u00b6>&\\d"}"#, r#"{"cookie": "***"}"#),
        ("/p%22a'ss%20%3Cw%C3%B6%3E&/d", "/***"),
        ("cCJhJ3NzIDx3w7Y+Jlxk", "***"),
        ("Basic dTpwImEnc3MgPHfDtj4mXGQ=", "Basic dTp***Q="),
        (r#"+ echo 'p"a'\''ss <wö>&\d'"#, "+ echo '***'"),
    ] {
        assert_eq!(mask(written), masked);
    }
}

#[test]
fn each_line_of_a_key_is_masked_and_so_is_a_part_where_text_was_cut() {
    conceal("first-line-of-it\r\nsecond-line-of-it\n");
    assert_eq!(mask("2: second-line-of-it"), "2: ***");
    assert_eq!(mask_cut("e-of-it and first-li", true, true), "*** and ***");
    assert_eq!(mask_cut("e-of-it and first-li", false, true), "e-of-it and ***");
}

#[test]
fn a_very_short_secret_is_masked_only_as_a_word_and_a_blank_one_not_at_all() {
    ["zq", "", " ", "***"].into_iter().for_each(conceal);
    assert_eq!(mask("zq pw=zq; azq zqa ézq"), "*** pw=***; azq zqa ézq");
}

#[test]
fn a_file_is_blotted_the_same_in_pieces_of_any_size() {
    ["Correct-Horse", "xj"].into_iter().for_each(conceal);
    let file = [&b"\xff\x01Correct-Horse"[..], &[b'.'; 300], b"xj axj xja Correct-HorseCorrect-Hors xj"].concat();
    let wanted = [&b"\xff\x01*************"[..], &[b'.'; 300], b"** axj xja *************Correct-Hors **"].concat();
    for size in 1..=file.len() {
        let mut blotter = Blotter::default();
        let mut blotted: Vec<_> = file.chunks(size).flat_map(|piece| blotter.pass(piece, false)).collect();
        blotted.extend(blotter.pass(&[], true));
        assert_eq!(blotted, wanted, "{size}");
    }
    assert_eq!(downbeat_secret::blot(b"\0 xj Correct-Horse"), b"\0 xj *************");
}

#[test]
fn a_line_that_could_not_be_read_shows_no_value_with_a_secret_name() {
    assert_eq!(blot_line("vars = { password = \"ab\\\"é\", n = 1"), "vars = { password = ********, n = 1");
    assert_eq!(blot_line("api_token = “abc” # x"), "api_token = *************");
    assert_eq!(blot_line("param tokens = 5 +"), "param tokens = 5 +");
}

#[test]
fn a_name_says_secret_by_its_words() {
    for name in ["password", "DB_PASSWORD", "apiToken", "client-secret", "rootpasswd", "tokens", "token2", "token_url"]
    {
        assert!(says_secret(name), "{name}");
    }
    for name in ["tokenizer", "secretary", "pass", "key", ""] {
        assert!(!says_secret(name), "{name}");
    }
    assert!(is_secret_number("wifi_password", 12345678.0));
    assert!(
        ![("tokens", 5000.0), ("token_bytes", 4096.0), ("token", 5.0)].iter().any(|it| is_secret_number(it.0, it.1))
    );
}

#[test]
fn vars_are_masked_by_name_and_by_value() {
    conceal("Swordfish");
    let vars = json!({ "db": { "password": 123456, "url": "u:Swordfish@h" }, "secrets": { "a": ["b"] }, "tokens": 5 });
    let wanted = json!({ "db": { "password": "***", "url": "u:***@h" }, "secrets": { "a": ["***"] }, "tokens": 5 });
    assert_eq!(json!(masked_vars(vars.as_object().unwrap())), wanted);
}

/// Python's encoders wrote these, but for the two in the styles of PHP and Go.
#[test]
fn each_character_is_found_in_any_of_its_spellings() {
    conceal("Zq7&x\"hunter/2é😀");
    for written in [
        "Zq7%26x%22hunter/2%C3%A9%F0%9F%98%80",
        "Zq7%2526x%2522hunter/2%25C3%25A9%25F0%259F%2598%2580",
        r#"Zq7&x\"hunter\/2\u00e9\ud83d\ude00"#,
        r#"Zq7\u0026x\"hunter/2é😀"#,
        r#"Zq7&x\\\"hunter/2\\u00e9\\ud83d\\ude00"#,
        r#"Zq7&x"hunter/2\xc3\xa9\xf0\x9f\x98\x80"#,
        r#"Zq7&x"hunter/2\xe9\U0001f600"#,
        "Zq7&amp;x&quot;hunter/2&#233;&#128512;",
        "Zq7%26x%5C%22hunter/2%5Cu00e9%5Cud83d%5Cude00",
        r#"Zq7&x""hunter/2é😀"#,
    ] {
        assert_eq!(mask(&format!("<{written}>")), "<***>");
        assert_eq!(downbeat_secret::blot(written.as_bytes()), vec![b'*'; written.len()]);
        let name = written.find("hunter").unwrap();
        for cut in (name + 6..written.len()).filter(|&cut| written.is_char_boundary(cut) && cut < name + 14) {
            assert!(!mask_cut(&written[..cut], false, true).contains("hunter"), "{}", &written[..cut]);
        }
        (1..=name).for_each(|cut| assert_eq!(mask_cut(&written[cut..], true, false), "***", "{}", &written[cut..]));
    }
    let other = "Zq7%27x%22hunter/2%C3%A9%F0%9F%98%80";
    assert_eq!(mask(other), other);
}

#[test]
fn a_secret_that_looks_like_escapes_is_found_and_a_run_of_them_does_not_multiply_the_work() {
    ["k%41\\n&lt;+/k", &format!("{}!", "\\".repeat(12))].into_iter().for_each(conceal);
    assert_eq!(mask(r"k%41\n&lt;+/k k%41\\n&lt;+\/k k%2541%5Cn%26lt%3B%2B/k"), "*** *** ***");
    let run = "\\".repeat(300);
    assert_eq!(mask(&run), run);
}

#[test]
fn an_escaped_secret_is_blotted_wherever_a_piece_ends() {
    conceal("Tr0ub/4dor&é");
    let spelled = br"Tr0ub\\/4dor\\u0026\\u00e9";
    let file = [&spelled[..], b"....."].concat().repeat(1000);
    let mut blotter = Blotter::default();
    let mut blotted: Vec<_> = file.chunks(7).flat_map(|piece| blotter.pass(piece, false)).collect();
    blotted.extend(blotter.pass(&[], true));
    assert!(blotted == [&vec![b'*'; spelled.len()][..], b"....."].concat().repeat(1000));
}

/// Each way to write its first twelve letters.
fn in_every_case(name: &str) -> impl Iterator<Item = String> {
    (0..1u32 << name.len().min(12)).map(move |capitals| {
        let letter = |(at, c): (usize, char)| if capitals >> at & 1 == 1 { c.to_ascii_uppercase() } else { c };
        name.chars().enumerate().map(letter).collect()
    })
}

#[test]
fn letter_case_never_matters() {
    for name in
        ["password", "db_passwd", "passphraseold", "secretkey", "tokenissuer"].into_iter().flat_map(in_every_case)
    {
        assert!(says_secret(&name) && downbeat_secret::is_secret_column(&name), "{name}");
    }
    for name in ["tokenizer", "secretary", "upward", "key"].into_iter().flat_map(in_every_case) {
        assert!(!says_secret(&name) && !downbeat_secret::is_secret_column(&name), "{name}");
    }
    assert!(in_every_case("password2").all(|name| is_secret_number(&name, 12345678.0)));
}

#[test]
fn more_names_are_secret_as_columns_than_as_params() {
    let names = ["pwd", "pw", "userpw", "pw 2", "passcode", "passwort", "api_key", "api key", "pass word"];
    for name in names.into_iter().flat_map(in_every_case) {
        assert!(downbeat_secret::is_secret_column(&name) && !says_secret(&name), "{name}");
    }
}
