//! Finding the values behind a robustness test's failures.

use downbeat_core::record::CallClass::{Crash, Error, Ok, Timeout};
use downbeat_core::record::*;
use downbeat_core::{ComponentId, Nanos, Venue};
use downbeat_store::{Invocation, Run, RunInfo, Summary};

use crate::records::*;

/// Tries every combination of `a`, `b`, `c` and `d`, each from 0 to 3, where 3 is invalid.
fn tried(program: impl Fn([u32; 4]) -> CallClass) -> Summary {
    let dir = tempfile::tempdir().unwrap();
    let invocation =
        Some(Invocation { only: vec!["smoke".into()], ..Invocation::new(Venue::Real, "my quiz.score".into()) });
    let mut recorder = create(dir.path(), RunInfo { invocation, ..info(Mode::Real) }).unwrap();
    for n in 0..256 {
        let values = [n >> 6, n >> 4, n >> 2, n].map(|value| value & 3);
        let (class, start) = (program(values), Nanos::ZERO);
        let argument = |(name, value): (&str, u32)| CallArgument {
            parameter: name.into(),
            value: value.to_string().into(),
            valid: value < 3,
        };
        let call = RobustnessCall {
            place: PLACE,
            component: ComponentId(0),
            origin: Origin::Measured,
            action: "Parse".into(),
            id: format!("Parse:{}", values.map(|value| value.to_string()).join(".")),
            arguments: ["a", "b", "c", "d"].into_iter().zip(values).map(argument).collect(),
            start,
            end: start,
            class,
            code: None,
            signal: (class == Crash).then_some(11),
            service_died: false,
            message: None,
            assumed: false,
        };
        recorder.record(Record::Call(Box::new(call))).unwrap();
    }
    recorder.record(ended(TestHead { suite: Some("smoke".into()), ..head(1) }, Verdict::Failed)).unwrap();
    let summary = recorder.finish(Nanos::secs(1), false).unwrap().summary;
    assert_eq!(Run::open(dir.path()).unwrap().summary, summary);
    summary
}

fn check(program: impl Fn([u32; 4]) -> CallClass, wanted: &[&str]) {
    let faults = tried(program).robustness.remove(0).faults;
    let found = faults.iter().map(|fault| format!("{} {}", fault.symptom.class, fault.condition().replace('"', "")));
    assert_eq!(found.collect::<Vec<_>>(), wanted);
}

fn sound(values: [u32; 4]) -> CallClass {
    if values.contains(&3) { Error } else { Ok }
}

#[test]
fn refusing_invalid_values_is_no_fault() {
    check(sound, &[]);
}

#[test]
fn a_fault_is_found_though_other_values_hide_it() {
    let program = |values: [u32; 4]| match values {
        [3, ..] | [_, 3, ..] => Error,
        [_, _, 3, _] => Crash,
        [.., 1] => Timeout,
        _ => sound(values),
    };
    check(program, &["timeout when d = 1", "crash when c = 3 (invalid)"]);
    let text = tried(program).to_string();
    assert!(text.contains(r#"crash (signal 11) when c = "3" (invalid): 36 of 64 such calls"#), "{text}");
    assert!(
        text.contains(
            "downbeat run 'my quiz.score' --lab lab.toml --seed 1 --call Parse:0.0.3.0 '--only=smoke/test 1'"
        ),
        "{text}"
    );
}

#[test]
fn several_faults_with_one_symptom_are_told_apart() {
    let program = |values: [u32; 4]| match values {
        [3, ..] | [_, 1, 2, _] | [0, 0, _, 2] => Crash,
        _ => sound(values),
    };
    let wanted = ["crash when a = 3 (invalid)", "crash when b = 1 and c = 2", "crash when a = 0 and b = 0 and d = 2"];
    check(program, &wanted);
}

#[test]
fn failures_that_follow_no_value_blame_none() {
    let scattered = |values: [u32; 4]| values.iter().sum::<u32>().is_multiple_of(4);
    check(|values| if scattered(values) { Crash } else { Ok }, &["crash with no values in common"]);
    check(|_| Timeout, &["timeout whatever the values"]);
}
