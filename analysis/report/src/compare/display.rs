//! A comparison in words, for the terminal and the page.

use std::fmt::{Display, Formatter, Result};

use downbeat_core::Nanos;
use downbeat_store::text::{counted, cut, duration, number, one_line, percent, some_of};

use super::interval::ENOUGH_RUNS;
use super::{Change, Comparison, Judgement, Side, Topic};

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
        let scores = some_of(&Vec::from_iter(self.scores.iter().cloned()), 3);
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

    pub(super) fn conclusion(&self) -> String {
        let lists = [("worse", &[Judgement::Worse, Judgement::NeverOk][..]), ("better", &[Judgement::Better])];
        let lists = lists.map(|(how, wanted)| (how, self.named(wanted)));
        let said = lists.iter().filter(|(_, names)| !names.is_empty());
        let said: Vec<_> = said.map(|(how, names)| format!("B is {how} in: {}.", names.join("; "))).collect();
        let said = if said.is_empty() { "Nothing clearly changed.".into() } else { said.join(" ") };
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
        if self.a.interrupted + self.b.interrupted > 0 {
            cautions.push("Some of these runs were interrupted, and cover only a part of their score.".into());
        }
        if !self.between_runs {
            cautions.push(format!(
                "The intervals come from the spread between machines and over time, which cannot show luck that \
                 lasts a whole run. With {ENOUGH_RUNS} runs or more in all, they allow for that too."
            ));
        }
        cautions
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "A  {}\nB  {}\n", one_line(&self.a.to_string()), one_line(&self.b.to_string()))?;
        let name = |change: &Change| cut(&one_line(&change.name), 40);
        let width = self.changes.iter().map(|change| name(change).chars().count()).max().unwrap_or(0);
        writeln!(f, "{:width$} {:>12} {:>12} {:>10} {:>22}", "", "A", "B", "change", "99% interval")?;
        for change in &self.changes {
            let [a, b, by, interval] = change.cells();
            let judgement = if change.judgement == Judgement::Unclear { "" } else { change.judgement.as_str() };
            let line = format!("{:width$} {a:>12} {b:>12} {by:>10} {interval:>22}  {judgement}", name(change));
            writeln!(f, "{}", line.trim_end())?;
        }
        self.cautions().iter().try_for_each(|caution| write!(f, "\n{caution}\n"))?;
        write!(f, "\n{}", one_line(&self.conclusion()))?;
        let mut broken = self.changes.iter().filter(|change| !change.breaks.is_empty());
        broken.try_for_each(|change| write!(f, "\n{} breaks --fail-on {}", name(change), change.breaks.join(" and ")))
    }
}
