//! What a CI server needs of junit.xml.

use downbeat_core::Nanos;
use downbeat_core::record::{Cause, Mode, Record, Test, TestHead, Verdict, kinds};

use crate::records::*;

fn junit(records: impl IntoIterator<Item = Record>) -> String {
    let dir = tempfile::tempdir().unwrap();
    let mut recorder = create(dir.path(), info(Mode::Simulated)).unwrap();
    records.into_iter().for_each(|record| recorder.record(record).unwrap());
    recorder.finish(Nanos::secs(10), false).unwrap();
    std::fs::read_to_string(dir.path().join("junit.xml")).unwrap()
}

#[test]
fn no_two_tests_of_a_class_share_a_name() {
    let names = ["round", "round #3", "round", "round", "round #2", "\x01round"];
    let tests = (1..).zip(names).map(|(id, name)| ended(TestHead { name: name.into(), ..head(id) }, Verdict::Passed));
    let elsewhere = ended(TestHead { name: "round".into(), usecase: Some("other".into()), ..head(9) }, Verdict::Passed);
    let xml = junit(tests.chain([elsewhere]));
    let names: Vec<_> = xml.split("<testcase name=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert_eq!(names, ["round", "round #3", "round #2", "round #4", "round #2 #2", "round #5", "round"]);
}

#[test]
fn a_failure_has_text_that_says_why_members_were_dropped() {
    let Record::Test(test) = ended(head(1), Verdict::Degraded) else { unreachable!() };
    let test = Record::Test(Test { message: Some("lost pc-4".into()), ..test });
    let xml = junit([incident(kinds::DROPPED, 4, Some(Cause::Failure), "the disk is <full>"), step(), test]);
    let text = "degraded: lost pc-4\n0:00:02.000 pc-4 at quiz.score:7 (failure): the disk is &lt;full&gt;</failure>";
    assert!(xml.contains(text) && xml.contains(r#"<failure message="lost pc-4""#), "{xml}");
}
