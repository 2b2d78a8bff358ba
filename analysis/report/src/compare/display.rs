//! A comparison in words, for the terminal and the page.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Formatter, Result};

use downbeat_core::Nanos;
use downbeat_core::record::Verdict;
use downbeat_store::text::{counted, cut, duration, number, one_line, percent, some_of, whole};

use super::change::Change;
use super::gate::{Doubt, Ruling, Standing};
use super::interval::{ENOUGH_RUNS, MOST_RUNS};
use super::profile::Topic;
use super::settings::Setting;
use super::verdicts::TestChange;
use super::{Comparison, Judgement, Side};

/// Of tests and of settings, in a terminal. The page and `--json` have more.
const MOST_ROWS: usize = 30;

impl TestChange {
    /// The verdicts of A and of B.
    pub(super) fn cells(&self) -> [String; 2] {
        [&self.a, &self.b].map(|counts: &BTreeMap<Verdict, usize>| match Vec::from_iter(counts)[..] {
            [] => "not run".into(),
            [(verdict, 1)] => verdict.to_string(),
            ref each => each.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect::<Vec<_>>().join(", "),
        })
    }
}

impl Setting {
    /// The values in A and in B.
    pub(super) fn cells(&self) -> [String; 2] {
        [&self.a, &self.b].map(|values: &BTreeSet<Option<String>>| {
            some_of(values.iter().map(|value| cut(value.as_deref().unwrap_or("not set"), 60)), 3)
        })
    }
}

impl Ruling {
    fn doubt(&self, doubt: &Doubt) -> String {
        let why = match doubt {
            Doubt::TooFewRuns { figure, runs_needed: Some(runs) } => {
                format!("{figure} could be on either side of it. About {runs} runs a side would tell")
            }
            Doubt::TooFewRuns { figure, runs_needed: None } => {
                format!("{figure} is so close to it that {} runs a side would not tell", whole(MOST_RUNS as u64))
            }
            Doubt::NoBaseline { figure } => format!("A has no time for {figure}"),
            Doubt::Assumed { figure } => format!("{figure} is assumed in some runs and measured in others"),
            Doubt::FailedCalls { figure } => {
                format!("so many calls failed in B that {figure} says nothing of its speed")
            }
            Doubt::NotRun { tests } => format!("B did not run {}", some_of(tests, 5)),
            Doubt::NotCompared => "it covers tests whose times are not compared".into(),
            Doubt::Unfinished => "a run of B did not finish".into(),
        };
        format!("--fail-on {} is inconclusive: {why}.", self.limit)
    }
}

impl Change {
    /// A, B, the change and its interval.
    pub(super) fn cells(&self) -> [String; 4] {
        let value = |value: f64| match self.topic {
            Topic::Time | Topic::Actions => duration(Nanos(value as i64)),
            Topic::Utilization | Topic::Delivery => percent(value),
            Topic::Drops | Topic::Errors => number(value),
        };
        let (scale, unit) = match self.topic {
            Topic::Time | Topic::Actions => (100.0, "%"),
            Topic::Utilization | Topic::Delivery => (100.0, " pt"),
            Topic::Drops | Topic::Errors => (1.0, ""),
        };
        let signed = |by: f64| match (by * scale * 10.0).round() / 10.0 + 0.0 {
            1e4.. if self.topic.is_relative() => "over +9999".into(),
            by => format!("{by:+.1}"),
        };
        let change = self.change.map(|by| signed(by) + unit);
        let interval = self.interval.map(|[low, high]| format!("{} to {}{unit}", signed(low), signed(high)));
        [self.a.map(value), self.b.map(value), change, interval].map(|cell| cell.unwrap_or("-".into()))
    }
}

impl Display for Side {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let modes: Vec<_> = self.modes.iter().map(|mode| mode.as_str()).collect();
        let scores = some_of(&self.scores, 3);
        write!(f, "{}: {} of {scores}, {}", self.name, counted(self.run_ids.len() as u64, "run"), modes.join(" and "))
    }
}

impl Comparison {
    fn named(&self, wanted: &[Judgement]) -> Vec<String> {
        self.changes
            .iter()
            .filter(|change| wanted.contains(&change.judgement))
            .map(|change| change.name.clone())
            .collect()
    }

    /// The figures of a whole run that differ, where too few runs leave them without an interval.
    pub(super) fn unsure(&self) -> impl Iterator<Item = &Change> {
        let unknown = self.changes.iter().filter(|change| change.judgement == Judgement::Unknown);
        unknown.filter(|change| matches!(change.topic, Topic::Time | Topic::Drops | Topic::Errors))
    }

    pub(super) fn missed(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().filter(|test| test.is_missed()).map(|test| &*test.name)
    }

    /// Verdicts come first, and no figure makes up for one.
    pub(super) fn judgement(&self) -> Judgement {
        let of_figures = self.changes.iter().map(|change| change.judgement);
        let all = self.tests.iter().map(|test| test.judgement).chain(of_figures);
        match all.min() {
            Some(Judgement::Better) if self.b.interrupted > 0 || self.missed().next().is_some() => Judgement::Unclear,
            worst => worst.unwrap_or(Judgement::Unclear),
        }
    }

    pub(super) fn conclusion(&self) -> String {
        let tests = |wanted: Judgement| {
            let tests = self.tests.iter().filter(|test| test.judgement == wanted);
            Vec::from_iter(tests.map(|test| format!("{} ({})", test.name, test.cells()[1])))
        };
        let (worse, figures) = (tests(Judgement::Worse), |wanted| self.named(wanted).join("; "));
        let lists = [
            ("B has worse verdicts", some_of(&worse, 5)),
            ("B has better verdicts", some_of(tests(Judgement::Better), 5)),
            ("B did not run", some_of(self.missed().collect::<Vec<_>>(), 5)),
            ("B is worse in", figures(&[Judgement::Worse, Judgement::NeverOk])),
            ("Too many of B's calls failed to judge", figures(&[Judgement::FailsMore])),
            ("Assumed in some runs and measured in others, so not judged", figures(&[Judgement::Assumed])),
            (
                if worse.is_empty() { "B is better in" } else { "In the other tests it gains in" },
                figures(&[Judgement::Better]),
            ),
        ];
        let said = lists.iter().filter(|(_, names)| !names.is_empty()).map(|(how, names)| format!("{how}: {names}."));
        let said = match said.collect::<Vec<_>>().join(" ") {
            said if !said.is_empty() => said,
            _ if self.b.interrupted > 0 => "B was interrupted, so this does not show what changed.".into(),
            _ if self.compared.shares_no_test() => "No test ran to its end on both sides.".into(),
            _ if !self.compared.cut_short.is_empty() => {
                "Some tests were cut short. The rest show no clear change.".into()
            }
            _ => "Nothing clearly changed.".into(),
        };
        let unsure: Vec<_> = self
            .unsure()
            .map(|change| {
                let [a, b, ..] = change.cells();
                format!("{} from {a} to {b}", change.name)
            })
            .collect();
        if unsure.is_empty() {
            said
        } else {
            format!("{said} Changed, with too few runs to rule out luck: {}.", unsure.join("; "))
        }
    }

    pub(super) fn cautions(&self) -> Vec<String> {
        let mut cautions = Vec::new();
        if self.a.scores.union(&self.b.scores).count() > 1 {
            cautions.push("These are runs of different scores.".into());
        }
        cautions.extend(self.a.left_out.iter().chain(&self.b.left_out).map(|why| format!("Left out: {why}.")));
        for (letter, side) in [("A", &self.a), ("B", &self.b)] {
            cautions.extend(side.not_checked.iter().take(MOST_ROWS).map(|what| format!("{letter}: {what}")));
        }
        let left_out =
            [("were cut short", &self.compared.cut_short), ("some runs did not play", &self.compared.unmatched)];
        for (why, tests) in left_out.into_iter().filter(|(_, tests)| !tests.is_empty()) {
            cautions.push(format!("The times leave out the tests that {why}: {}.", some_of(tests, 5)));
        }
        for ((letter, side), used) in [("A", &self.a), ("B", &self.b)].into_iter().zip(self.compared.runs) {
            if (1..side.runs.len()).contains(&used) {
                let of = side.runs.len();
                cautions.push(format!(
                    "The times of {letter} are from the {used} of its {of} runs that played those tests whole."
                ));
            }
        }
        if !self.between_runs && self.changes.iter().any(|change| change.interval.is_some()) {
            cautions.push(format!(
                "The intervals come from the spread between machines and over time, which cannot show luck that \
                 lasts a whole run. With {ENOUGH_RUNS} runs or more in all, they allow for that too."
            ));
        }
        cautions
    }

    /// Each thing that keeps `--fail-on` from passing.
    pub(super) fn objections(&self) -> Vec<String> {
        let tests = Vec::from_iter(self.tests.iter().filter(|test| test.breaks).map(|test| test.name.clone()));
        let verdicts = (!tests.is_empty()).then(|| format!("A worse verdict breaks --fail-on: {}", some_of(&tests, 5)));
        let broken = self.changes.iter().filter(|change| !change.breaks.is_empty());
        let broken = broken.map(|change| format!("{} breaks --fail-on {}", change.name, change.breaks.join(" and ")));
        let open = self.limits.iter().filter(|_| self.result == Some(Standing::Inconclusive));
        let doubts = open.flat_map(|ruling| ruling.doubts.iter().map(|doubt| ruling.doubt(doubt)));
        verdicts.into_iter().chain(broken).chain(doubts).collect()
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "A  {}\nB  {}\n", one_line(&self.a.to_string()), one_line(&self.b.to_string()))?;
        let tests = self.tests.iter().map(|test| {
            let why = test.message.as_deref().map_or(String::new(), |why| format!(": {}", cut(why, 200)));
            (&*test.name, test.cells(), why)
        });
        from_to(f, "Verdicts", tests)?;
        from_to(f, "Settings that differ", self.settings.iter().map(|it| (&*it.name, it.cells(), String::new())))?;
        let name = |change: &Change| cut(&one_line(&change.name), 40);
        let width = self.changes.iter().map(|change| name(change).chars().count()).max().unwrap_or(0);
        writeln!(f, "{:width$} {:>12} {:>12} {:>10} {:>22}", "", "A", "B", "change", "99% interval")?;
        for change in &self.changes {
            let [a, b, by, interval] = change.cells();
            let judgement = if change.judgement == Judgement::Unclear { "" } else { change.judgement.as_str() };
            let line = format!("{:width$} {a:>12} {b:>12} {by:>10} {interval:>22}  {judgement}", name(change));
            writeln!(f, "{}", line.trim_end())?;
        }
        self.cautions().iter().try_for_each(|caution| write!(f, "\n{}\n", one_line(caution)))?;
        write!(f, "\n{}", one_line(&self.conclusion()))?;
        self.objections().iter().try_for_each(|objection| write!(f, "\n{}", one_line(objection)))
    }
}

/// Each row is a name, what it is in A and in B, and a remark.
fn from_to<'a>(
    f: &mut Formatter,
    title: &str,
    rows: impl ExactSizeIterator<Item = (&'a str, [String; 2], String)>,
) -> Result {
    let count = rows.len();
    if count == 0 {
        return Ok(());
    }
    writeln!(f, "{title}")?;
    for (name, [a, b], remark) in rows.take(MOST_ROWS) {
        writeln!(f, "  {}", one_line(&format!("{}: {a} in A, {b} in B{remark}", cut(name, 80))))?;
    }
    if count > MOST_ROWS {
        writeln!(f, "  --json gives {} more", count - MOST_ROWS)?;
    }
    writeln!(f)
}
