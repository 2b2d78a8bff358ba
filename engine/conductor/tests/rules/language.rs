use crate::harness::check;

#[track_caller]
fn is(expression: &str, expected: &str) {
    check(&format!("log(({expression}) + '|')"), &format!("0s: {expected}|\n0s file passed"));
}

#[test]
fn operators_have_the_precedence_of_c() {
    is("1 + 2 * 3 - 4 / 8", "6.5");
    is("7%4 + -2", "1");
    is("1 < 2 == true && !(2 > 3) || 1 / len('') > 0", "true");
    is("1 << 2 + 1 | 6 & 3 ^ 1", "11");
    is("false ? 1 : true ? 2 : 3", "2");
    is("1..2 + 1", "1..3");
}

#[test]
fn quantities_keep_their_units() {
    is("1s + 250", "1.25s");
    is("3min / 2", "90s");
    is("4MiB / 1KiB", "4096");
    is("200kbps * 4s", "100KB");
    is("1MB / 8Mbps", "1s");
    is("60KB / 1s", "480kbps");
    is("10% * 2h", "12min");
    is("70% == 0.7 && 1s > 999", "true");
    is("max(1s, 2) + abs(-1s)", "2s");
}

#[test]
fn text_can_be_taken_apart() {
    is(r#"len(split(trim(" a b  c\n")))"#, "3");
    is("split('a,b', ',')[1] + number(' 12 ') * 2", "b24");
    is(r"matches('v1.20', '^v\d+\.\d+$') && contains('héllo', 'é') && contains([1, 2], 2)", "true");
    is(r"'C:\new\1' + len('日本語')", r"C:\new\13");
    is("[1, 'a'] + [2s]", "[1, a, 2s]");
}

#[test]
fn control_flow_works() {
    check(
        "total = 0
         for n in 1..10 { if n % 2 == 0 continue; else if n > 7 { break } total += n }
         WHILE (total < 20) total++
         if total == 20 { word = 'yes' } Else { word = 'no' }
         log(word)",
        "0s: yes\n0s file passed",
    );
}

#[test]
fn functions_take_arguments_by_position_or_name_and_may_recurse() {
    check(
        "log(f(1)); log(f(b = 5, a = 2)); log(fib(10))
         function f(a, b = a + 1) { return a * 10 + b }
         function fib(n) { if n < 2 { return n } x = fib(n - 1); return x + fib(n - 2) }",
        "0s: 12\n0s: 25\n0s: 55\n0s file passed",
    );
}

#[test]
fn let_belongs_to_its_block() {
    check("let x = 1\nif true { let x = 2; log(x) }\nlog(x)", "0s: 2\n0s: 1\n0s file passed");
}

#[test]
fn keywords_are_names_where_nothing_else_is_possible() {
    check(
        "let group = 1; test = 2; model = 3; let count = count(groupA); /* par { */ reset(); log(group + test + model + count + count(boss))
         function reset() { log('mine') }",
        "0s: mine\n0s: 11\n0s file passed",
    );
}
