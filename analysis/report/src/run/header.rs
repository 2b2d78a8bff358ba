//! The top of the page: the verdict, and the figures that sum up the run.

use downbeat_core::Coverage;
use downbeat_core::record::{Mode, Origin, TransferKind, Verdict};
use downbeat_store::Run;
use downbeat_store::tally::Mean;
use downbeat_store::text::{counted, duration, percent, whole};
use maud::{Markup, html};

use super::labels::Labels;
use crate::page::{self, badge, tile};

pub fn header(run: &Run) -> Markup {
    let (summary, manifest) = (&run.summary, &run.summary.run);
    let measured = run.tally.components.values().filter(|row| row.origin == Origin::Measured).count() as u64;
    let allowed = manifest.verdict == Verdict::Degraded && manifest.allow_losses;
    let lab_time = match manifest.mode {
        _ if run.in_progress => "so far",
        Mode::Simulated => "it would take in the lab",
        _ => "on the wall clock",
    };
    html! {
        h1 {
            (manifest.score) " "
            @if run.in_progress { (badge("in progress", Verdict::Interrupted)) }
            @else if allowed { (badge("degraded, losses allowed", Verdict::Degraded)) }
            @else { (page::verdict(manifest.verdict)) }
            @if summary.is_unchecked() { " " (badge("not checked at this load", Verdict::Degraded)) }
            @if !summary.bugs.is_empty() { (badge("bug in Downbeat", Verdict::Failed)) }
        }
        p.faint {
            (page::mode(manifest.mode)) " "
            @if measured > 0 && measured < summary.components { (whole(measured)) " real of " }
            (counted(summary.components, "component")) " in " (manifest.lab) " · seed " (manifest.seed) " · "
            (page::started(manifest)) " UTC"
        }
        div.tiles { (tests_tile(run)) (tile("Lab time", &duration(manifest.duration_ns), lab_time)) (other_tiles(run)) }
        (busiest(run))
    }
}

fn tests_tile(run: &Run) -> Markup {
    let count = |wanted: fn(Verdict) -> bool| run.summary.tests().filter(|test| wanted(test.verdict)).count();
    let value = format!("{} of {}", count(|v| v == Verdict::Passed), count(|v| v != Verdict::Skipped));
    let counts = run.summary.verdict_counts();
    let others: Vec<_> = counts.split(", ").filter(|count| !count.ends_with("passed")).collect();
    let counts = if others.is_empty() { "none failed".into() } else { others.join(", ") };
    tile("Tests passed", &value, &if run.in_progress { counts.replace("interrupted", "running") } else { counts })
}

fn other_tiles(run: &Run) -> Markup {
    let summary = &run.summary;
    let datagrams = run.tally.delivery.kinds.iter().filter(|((kind, _), _)| *kind != TransferKind::Tcp);
    let few_counts = datagrams.clone().map(|(_, traffic)| traffic.counted).sum::<Coverage>().caveat("transfers");
    let delivered = datagrams.map(|(_, traffic)| traffic.delivered.total()).sum::<Mean>().get();
    let planned = match summary.dropped - summary.lost {
        0 => format!("in {}", counted(summary.steps, "step")),
        planned => format!("{} of them planned", whole(planned)),
    };
    html! {
        (tile("Members dropped", &whole(summary.dropped), &planned))
        @match summary.utilization {
            Some(air) => {
                @let few = run.tally.air.wifi().map(|link| link.samples).sum::<Coverage>().caveat("samples");
                @let note = few.unwrap_or_else(|| format!("p95 {}, peak {}", percent(air.p95), percent(air.max)));
                (tile("Air busy", &percent(air.mean), &note))
            }
            None => (tile("Air busy", "–", "not measured")),
        }
        @if let Some(share) = delivered {
            (tile("Datagrams delivered", &percent(share), few_counts.as_deref().unwrap_or("UDP and multicast, by bytes")))
        }
    }
}

/// The step in which the air was busiest, among those long enough to matter.
fn busiest(run: &Run) -> Markup {
    let sites = run.tally.steps.sites.iter().filter(|site| site.total >= run.summary.run.duration_ns.scaled(0.005));
    let busiest = sites.filter_map(|site| Some((site, site.utilization.get()?))).max_by(|a, b| a.1.total_cmp(&b.1));
    html! {
        @if let Some((site, busy)) = busiest {
            p.lead {
                "The air was busiest during " b { (Labels::new(run).gist(&site.longest, 60)) }
                " (line " (site.longest.line) "): "
                b { (percent(busy)) } " for " (duration(site.total)) "."
            }
        }
    }
}
