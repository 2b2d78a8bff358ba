//! What a run's tables say happened, and whether that is what dry runs say.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::harness::{Running, lines};

/// A time may lie this share of itself outside those of the dry runs, and its venue's slack more.
const TIME: f64 = 0.25;
/// The share of a stream that arrives may be off by this much, and three standard errors.
const DELIVERY: f64 = 0.05;

/// A dry run assumes the time of a reboot, and takes none to change the network. A laptop with no radio joins at once.
const UNTIMED: [&str; 7] = ["reboot", "join", "leave", "radio", "configure", "degrade", "restore"];

pub struct Story {
    /// In seconds.
    slack: f64,
    /// What must be the same.
    facts: BTreeSet<String>,
    /// What must be close, each with how far it may be off.
    figures: BTreeMap<String, (f64, f64)>,
}

fn seconds(row: &Value) -> f64 {
    (row["end_ns"].as_f64().unwrap() - row["start_ns"].as_f64().unwrap()) / 1e9
}

impl Story {
    pub fn of(run: &Running, exit_code: i32, slack: f64) -> Self {
        let mut story = Self { slack, facts: [format!("exit {exit_code}")].into(), figures: BTreeMap::new() };
        let events = run.table("events");
        let of_kind = |kind: &str| events.iter().filter(|row| row["kind"] == kind).cloned().collect::<Vec<_>>();
        story.count("test", &run.table("tests"), &["test_id", "verdict", "cause"]);
        story.count("step", &run.table("steps"), &["line", "members", "completed", "dropped"]);
        story.count("drop", &of_kind("dropped"), &["test_id", "component", "cause"]);
        for kind in ["returned", "prepared", "expect_failed"] {
            story.count(kind, &of_kind(kind), &["test_id", "component"]);
        }
        story.count("log", &of_kind("log"), &["test_id", "component", "message"]);
        // An action's two bodies call different things.
        let mut calls = run.table("actions");
        calls.retain(|row| row["depth"] == 0 && row["action"] != "sleep");
        // A short call is under way for longer on a real machine, so only there is it likely to be cut off.
        calls.retain(|row| row["outcome"] != "cancelled" || seconds(row) > slack);
        let names = story.count("call", &calls, &["test_id", "component", "action", "outcome"]);
        for (name, row) in names.iter().zip(&calls) {
            if !UNTIMED.iter().any(|&untimed| row["action"] == untimed) {
                story.time(name, row);
            }
        }
        let (mut transfers, drops) = (run.table("transfers"), of_kind("dropped"));
        // A drop may stop the step or the test too, and either can be the first to end that member's transfer.
        for row in transfers.iter_mut().filter(|row| row["outcome"] != "ok") {
            let is_dropped =
                |end| drops.iter().any(|drop| drop["test_id"] == row["test_id"] && drop["component"] == row[end]);
            if is_dropped("sender") || is_dropped("receiver") {
                row["outcome"] = "broken".into();
            }
        }
        let names = story.count("transfer", &transfers, &["test_id", "sender", "receiver", "kind", "outcome"]);
        names.iter().zip(&transfers).for_each(|(name, row)| story.transfer(name, row));
        let mut requests = run.table("requests");
        requests.retain(|row| row["outcome"] != "cancelled" || seconds(row) > slack);
        let names = story.count("request", &requests, &["test_id", "client", "server", "outcome", "refused"]);
        names.iter().zip(&requests).for_each(|(name, row)| story.time(name, row));
        story
    }

    /// Makes a fact of each row, and gives their names. Rows that are alike are numbered by their start.
    fn count(&mut self, table: &str, rows: &[Value], columns: &[&str]) -> Vec<String> {
        let key = |row: &Value| lines(std::slice::from_ref(row), columns, " ").remove(0);
        let order = |place: usize| (rows[place]["start_ns"].as_i64(), place);
        let name = |place: usize| {
            let earlier =
                (0..rows.len()).filter(|&other| key(&rows[other]) == key(&rows[place]) && order(other) < order(place));
            format!("{table} {} #{}", key(&rows[place]), earlier.count() + 1)
        };
        let names: Vec<_> = (0..rows.len()).map(name).collect();
        self.facts.extend(names.clone());
        names
    }

    fn time(&mut self, name: &str, row: &Value) {
        let seconds = seconds(row);
        self.figures.insert(format!("seconds of {name}"), (seconds, self.slack + TIME * seconds));
    }

    fn transfer(&mut self, name: &str, row: &Value) {
        let [asked, sent, received] =
            ["bytes_asked", "bytes_sent", "bytes_received"].map(|column| row[column].as_f64());
        if received.zip(sent).is_some_and(|(received, sent)| received > sent) {
            self.facts.insert(format!("more arrived than was sent in {name}"));
        }
        self.time(name, row);
        let share = received.unwrap_or(0.0) / asked.unwrap_or(0.0).max(1.0);
        let off = match row["kind"] == "tcp" {
            true if row["outcome"] == "ok" => 0.0,
            // What had got through when it broke off depends on each packet's luck.
            true => 1.0,
            false => {
                DELIVERY + 3.0 * (share * (1.0 - share) / row["packets_sent"].as_f64().unwrap_or(0.0).max(1.0)).sqrt()
            }
        };
        self.figures.insert(format!("delivery of {name}"), (share, off));
    }

    /// Nothing, if some of the `dry` runs have the same facts and each figure is within its bound of theirs.
    pub fn differences(&self, dry: &[Self]) -> Vec<String> {
        let alike: Vec<_> = dry.iter().filter(|other| other.facts == self.facts).collect();
        if alike.is_empty() {
            let closest = dry.iter().min_by_key(|other| other.facts.symmetric_difference(&self.facts).count()).unwrap();
            let only = |one: &Self, other: &Self, side: &str| -> Vec<_> {
                one.facts.difference(&other.facts).map(|fact| format!("only {side}: {fact}")).collect()
            };
            return [only(self, closest, "here"), only(closest, self, "in sim")].concat();
        }
        let stray = |(name, &(value, off)): (&String, &(f64, f64))| {
            let theirs = || alike.iter().map(|other| other.figures[name].0);
            let (least, most) = (theirs().fold(f64::MAX, f64::min), theirs().fold(f64::MIN, f64::max));
            (value < least - off || value > most + off)
                .then(|| format!("{name}: {value:.3}, and {least:.3} to {most:.3} in sim"))
        };
        self.figures.iter().filter_map(stray).collect()
    }
}
