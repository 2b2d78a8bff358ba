//! Lab time, failures and utilization against the values that were varied.

use downbeat_store::summary::NotChecked;
use downbeat_store::text::{cut, duration, percent, whole};
use maud::{Markup, html};

use super::groups::{Chance, Group, by_value};
use crate::page::{figures, number, table};
use crate::plot::{Axis, HALF, PALETTE, Plot, Shape, colour};

pub fn section(varied: &[&str], groups: &[Group]) -> Markup {
    let chance = |chance: Chance| {
        let (low, high) = chance.interval();
        html! {
            td.n { @if let Some(share) = chance.share() {
                span.bad[share > 0.0] { (percent(share)) } " "
                span.faint { (format!("({:.0} to {:.0}%)", low * 100.0, high * 100.0)) }
            } }
        }
    };
    let rows = groups.iter().map(|group| {
        let (times, failures) = (group.lab_time(), group.test_failures().into_iter());
        let failures =
            failures.flat_map(|(name, failed, degraded)| [(name, "fails", failed), (name, "degraded", degraded)]);
        let not_checked = NotChecked::among(group.runs.iter().copied());
        html! {
            @for value in &group.values { td { b { (cut(value, 60)) } } }
            (number(whole(group.runs.len() as u64)))
            (number(whole(group.whole().len() as u64)))
            (number(times.map(|times| duration(times.0)))) (number(times.map(|times| duration(times.1))))
            (number(group.utilization(|air| air.mean).map(percent)))
            (number(group.utilization(|air| air.p95).map(percent)))
            (chance(group.failure()))
            td {
                @for (name, how, chance) in failures.filter(|(.., chance)| chance.times > 0).take(4) {
                    div { "“" (cut(name, 60)) "” " (how) " in " (chance.times) " of " (chance.of) }
                }
                @for what in not_checked.iter().take(4) { div { (cut(&what.to_string(), 300)) } }
                @if not_checked.len() > 4 { div { "and " (not_checked.len() - 4) " more not checked" } }
                @if let Some(run) = group.first_failure() { div.faint { "for example with seed " (run.run.seed) } }
            }
        }
    });
    let names = varied.iter().map(|name| name.trim_start_matches('#'));
    let rest = ["#Runs", "#Whole", "#Median time", "#p95 time", "#Air busy", "#Air p95", "#Chance of failure", "Tests"];
    html! {
        (figures(plots(varied, groups)))
        (table(&names.chain(rest).collect::<Vec<_>>(), 300, rows))
        p.faint {
            "Times and utilization are of the whole runs: those that played every test to its end. "
            "A failure is a run whose exit code is not 0. In brackets is the 95% interval of that chance."
        }
    }
}

/// The parameter with the most values runs along the x axis, and each combination of the others has a line.
fn plots(varied: &[&str], groups: &[Group]) -> Vec<Plot> {
    let values_of = |parameter: usize| {
        let mut values: Vec<_> = groups.iter().map(|group| group.values[parameter]).collect();
        values.sort_by(|a, b| by_value(a, b));
        values.dedup();
        values
    };
    let Some(along) = (0..varied.len()).max_by_key(|&parameter| values_of(parameter).len()) else { return Vec::new() };
    let values = values_of(along);
    let numbers: Option<Vec<f64>> = values.iter().map(|it| it.parse().ok().filter(|n: &f64| n.is_finite())).collect();
    let x = match &numbers {
        Some(numbers) => Axis::covering(numbers[0], numbers[numbers.len() - 1], 8.0, downbeat_store::text::number),
        None => Axis::columns(values.iter().map(|value| cut(value, 10)), 7),
    };
    let mut lines = Vec::<(String, Vec<(f64, &Group)>)>::new();
    for group in groups {
        let column = values.binary_search_by(|value| by_value(value, group.values[along])).unwrap_or_default();
        let point = (numbers.as_ref().map_or(column as f64, |numbers| numbers[column]), group);
        let label = line_label(varied, group, along);
        match lines.iter_mut().find(|line| line.0 == label) {
            Some((_, points)) => points.push(point),
            None => lines.push((label, vec![point])),
        }
    }

    let plot = |title: &str, y: fn(f64) -> Axis, figure: fn(&Group) -> Option<f64>| {
        let most = groups.iter().filter_map(figure).reduce(f64::max)?;
        let mut plot =
            Plot::new(title, (HALF, 170), x.clone(), y(most)).noted(format!("against {}", cut(varied[along], 30)));
        for (n, (label, line)) in lines.iter().enumerate().take(50) {
            let points: Vec<_> = line.iter().filter_map(|&(at, group)| Some((at, figure(group)?))).collect();
            points.iter().take(100).for_each(|&point| plot.add(Shape::Dot(point, 3), colour(n)));
            plot.add(Shape::Line(points, 2), colour(n));
            if lines.len() > 1 && n < PALETTE.len() {
                plot.key(label, colour(n));
            }
        }
        Some(plot)
    };
    let plots = [
        plot("Lab time to book (p95)", Axis::durations, |group| Some(group.lab_time()?.1.0 as f64)),
        plot("Chance of failure", |_| Axis::shares(1.0), |group| group.failure().share()),
        plot("Air busy, mean", Axis::shares, |group| group.utilization(|air| air.mean)),
        plot("Air busy, p95", Axis::shares, |group| group.utilization(|air| air.p95)),
    ];
    plots.into_iter().flatten().collect()
}

/// The values that set a line apart, with their names if a legend has room for those.
fn line_label(varied: &[&str], group: &Group, along: usize) -> String {
    let others = || varied.iter().zip(&group.values).enumerate().filter(|(at, _)| *at != along).map(|(_, pair)| pair);
    let named = others().map(|(name, value)| format!("{}={value}", name.trim_start_matches("lab.")));
    let named = named.collect::<Vec<_>>().join(", ");
    if named.len() <= 32 { named } else { others().map(|(_, value)| *value).collect::<Vec<_>>().join(", ") }
}
