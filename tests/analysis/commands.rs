//! The three commands, as a user runs them.

use std::fs;

use downbeat_core::record::Verdict;

use crate::fixture::Night;
use crate::support::Desk;

fn nights<'a>(nights: impl IntoIterator<Item = (&'a str, Night)>) -> Desk {
    let desk = Desk::new();
    nights.into_iter().for_each(|(set, night)| night.write(&desk.path(set).join(night.seed.to_string())));
    desk
}

fn seed(seed: u64) -> Night {
    Night { seed, ..Night::default() }
}

fn page(desk: &Desk, path: &str) -> String {
    let page = desk.read(path);
    assert_eq!((page.matches("<script").count(), page.matches("<img").count()), (1, 0), "text became markup");
    page
}

#[test]
fn a_report_puts_causes_first_and_shows_origins_and_gaps() {
    let desk = nights([("runs", Night { verdicts: vec![Verdict::Degraded, Verdict::Failed], ..seed(1) })]);
    desk.run("report runs/1", 0);
    let page = page(&desk, "runs/1/report.html");
    let order = ["test failed", "expect failed", "down at the start", "1 dropped: lost", "build rejected", "<svg"];
    let places = order.map(|text| page.find(text).unwrap_or_else(|| panic!("no {text}")));
    assert!(places.is_sorted(), "{places:?}");
    for wanted in ["partly simulated", "channel 36 · measured", "channel 40 · simulated", "\nnot measured\n", "87.5%"]
    {
        assert!(page.contains(wanted), "{wanted}");
    }
}

#[test]
fn a_report_on_a_live_run_leaves_it_going_and_one_on_a_dead_run_recovers_it() {
    let desk = Desk::new();
    let recorder = seed(1).unfinished(&desk.path("run"));
    desk.run("report run", 0);
    assert!(page(&desk, "run/report.html").contains("in progress") && !desk.path("run/run.json").exists());
    assert!(desk.run("export run", 4).contains("still going"));

    drop(recorder);
    // A child that another test has just forked holds the lock too, until it has started its program.
    let lock = fs::File::open(desk.path("run/run.lock")).unwrap();
    lock.lock().and_then(|()| lock.unlock()).unwrap();
    desk.run("report run", 0);
    assert!(desk.read("run/run.json").contains(r#""verdict": "interrupted""#));
    desk.run("export run --format jsonl --table actions", 0);
    assert_eq!(desk.read("run/export/actions.jsonl").lines().count(), 2 * 10 * 19 * 3);
}

#[test]
fn many_runs_show_the_machine_that_is_slow_whatever_the_build() {
    let night = |n| Night { slowdown: 1.0 + n as f64 / 5.0, parameter: format!("build {n}"), ..seed(n) };
    let desk = nights((1..=6).map(|n| ("runs", night(n))));
    desk.run("report runs", 0);
    let page = page(&desk, "runs/report.html");
    let slow = page.split("Slow whatever the build").nth(1).unwrap().split("</table>").next().unwrap();
    assert!(slow.contains("<td>pc-001</td>") && slow.matches("<tr>").count() == 2, "{slow}");
    assert!(page.contains("id=\"trends\""));
}

#[test]
fn many_runs_are_grouped_by_what_was_varied() {
    let verdicts = |n| vec![if n % 2 == 0 && n > 2 { Verdict::Failed } else { Verdict::Passed }];
    let night = |n| Night { parameter: ["100", "20"][n as usize % 2].into(), verdicts: verdicts(n), ..seed(n) };
    let desk = nights((1..=8).map(|n| ("sweep", night(n))));
    desk.run("report sweep sweep/1 --out pages/all.html", 0);
    let page = page(&desk, "pages/all.html");
    let places = ["against size", "<b>20</b>", "(0 to 60%)", "<b>100</b>", "fails in 3 of 4", "with seed 4"];
    assert!(places.map(|text| page.find(text).unwrap_or_else(|| panic!("no {text}"))).is_sorted());
}

#[test]
fn a_planted_slowdown_is_flagged_and_breaks_only_a_lower_limit() {
    let slow = |n| Night { slowdown: 1.1, ..seed(n) };
    let desk = nights([1, 2, 3].map(|n| ("a", seed(n))).into_iter().chain([4, 5, 6].map(|n| ("b", slow(n)))));
    for sides in ["a/1 b/4", "a b"] {
        let text = desk.run(&format!("compare {sides} --fail-on actions=5%,drops=0"), 1);
        assert!(text.contains("B is worse in: Answer.\nAnswer breaks --fail-on actions=5%"), "{text}");
        desk.run(&format!("compare {sides} --fail-on action:Answer=15%"), 0);
    }
    let json: serde_json::Value = serde_json::from_str(&desk.run("compare b a --json", 0)).unwrap();
    let answer = json["changes"].as_array().unwrap().iter().find(|change| change["name"] == "Answer").unwrap();
    let [low, high] = [0, 1].map(|end| answer["interval"][end].as_f64().unwrap());
    assert!(answer["judgement"] == "better" && (low..high).contains(&(1.0 / 1.1 - 1.0)), "{answer}");
    page(&desk, "compare.html");
}

#[test]
fn seeds_alone_raise_no_alarm_but_a_new_drop_does() {
    let degraded = Night { verdicts: vec![Verdict::Passed, Verdict::Degraded], ..seed(7) };
    let desk = nights((1..=6).map(seed).chain([degraded]).map(|night| ("runs", night)));
    for n in 1..6 {
        let text = desk.run(&format!("compare runs/{n} runs/{} --fail-on actions=0,delivery=0", n + 1), 0);
        assert!(text.contains("Nothing clearly changed."), "{text}");
    }
    assert!(desk.run("compare runs/1 runs/7 --fail-on drops=0", 1).contains("members lost breaks"));
}

#[test]
fn bad_input_is_named_and_writes_nothing() {
    let desk = nights([1, 2, 3].map(|n| ("runs", seed(n))));
    fs::create_dir(desk.path("empty")).unwrap();
    fs::remove_file(desk.path("runs/2/checksums.txt")).unwrap();
    desk.write("runs/2/run.json", r#"{"format": 7}"#);
    desk.write("runs/3/actions.parquet", "PAR1");
    for (arguments, wanted) in [
        ("report missing", "cannot read missing"),
        ("report empty", "empty is not a run's folder"),
        ("report runs", "results of format 7"),
        ("report runs/3", "actions.parquet"),
        ("report runs/1 --out runs/1/run.json", "ends in .html"),
        ("compare runs/1 runs/1 --fail-on action:Anwser=5%", "neither side has such a figure"),
        ("compare runs/1 runs/1 --fail-on actions=5", "a percentage"),
        ("export runs/2", "results of format 7"),
        ("export runs/1 --format hdr --table events", "has no histograms"),
    ] {
        let text = desk.run(arguments, 2);
        assert!(text.contains(wanted), "{arguments}: {text}");
    }
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 2);
}
