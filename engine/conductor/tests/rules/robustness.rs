use downbeat_core::record::{Record, RobustnessCall};

use crate::harness::{Story, play, story};

const SCORE: &str = "
action Parse(size, name) {
  sleep(1s)
  if size == -1 { exec('segv') }
  if size == -2 { exec('false') }
  if name == '' { exec('hang') }
}
[a1, a2] combine <timelimit = 5s> Parse(valid(1) + invalid(-1, -2), name = valid('a') + invalid(''))";

fn calls(story: &Story) -> Vec<&RobustnessCall> {
    story
        .records
        .iter()
        .filter_map(|record| if let Record::Call(call) = record { Some(&**call) } else { None })
        .collect()
}

fn classes(story: &Story) -> Vec<String> {
    let mut all: Vec<_> =
        calls(story).iter().map(|call| format!("{} {} {:?}", call.id, call.class, call.signal)).collect();
    all.sort();
    all
}

#[test]
fn the_members_share_out_every_combination_and_each_call_is_classed() {
    let story = story(SCORE);
    let expected = [
        "0.0 ok None",
        "0.1 timeout None",
        "1.0 crash Some(11)",
        "1.1 crash Some(11)",
        "2.0 error None",
        "2.1 error None",
    ];
    assert_eq!(classes(&story), expected.map(|call| format!("Parse:{call}")));
    assert!((0..2).all(|member| calls(&story).iter().any(|call| call.component.0 == member)));
    assert!(story.text().contains("file failed: 3 of 6 calls of Parse crashed"), "{}", story.text());
}

#[test]
fn one_call_can_be_made_alone() {
    let story = play(SCORE, |config| config.only_call = Some(("Parse".into(), vec![2, 1])), Vec::new());
    assert_eq!(classes(&story), ["Parse:2.1 error None"]);
    story.is("2s file passed");
}

#[test]
fn a_call_that_takes_its_machine_down_is_recorded() {
    let story = story("action A(n) { sleep(1s); if n == 2 { crash() } }\n[a1, a2] combine A(1..4)");
    assert_eq!(classes(&story), ["A:0 ok None", "A:1 crash None", "A:2 ok None", "A:3 ok None"]);
}
