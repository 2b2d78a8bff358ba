//! Delivery, recorded values, the log, and how the run was set up.

use downbeat_core::Nanos;
use downbeat_core::record::Level;
use downbeat_store::Run;
use downbeat_store::text::{self, clock, cut, duration, percent, size, some_of, whole};
use maud::{Markup, html};

use super::share;
use crate::page::{self, number, table, trouble};

pub fn delivery(run: &Run) -> Markup {
    let rows = run.summary.delivery.iter().zip(run.tally.delivery.kinds.values()).map(|(kind, traffic)| {
        let worst = traffic.worst_served(&run.names);
        html! {
            td { (kind.kind.as_str()) } td { (page::origin(kind.origin)) }
            (number(whole(kind.transfers))) (trouble(kind.failed))
            @for bytes in [kind.bytes_asked, kind.bytes_sent, kind.bytes_received] { (number(bytes.map(|bytes| size(bytes as f64)))) }
            (share(kind.share, kind.counted, "transfers"))
            td { @if let Some((machine, share)) = worst { (run.names[machine]) " " span.faint { (percent(share)) } } }
            (number(traffic.latency.percentiles().map(|ns| duration(Nanos(ns.p50 as i64)))))
            (number(traffic.worst_latency.map(duration)))
        }
    });
    let headings = [
        "Kind",
        "Origin",
        "#Transfers",
        "#Failed",
        "#Asked for",
        "#Sent",
        "#Received",
        "#Delivered",
        "Worst served",
        "#Typical delay",
        "#Longest delay",
    ];
    table(&headings, usize::MAX, rows)
}

pub fn metrics(run: &Run) -> Markup {
    let mut metrics: Vec<_> = run.tally.metrics.iter().collect();
    metrics.sort_by_key(|((name, _), _)| &run.names[*name]);
    let rows = metrics.into_iter().map(|(&(name, unit), values)| {
        let show = match unit.map(|unit| &run.names[unit]) {
            Some("ns") => |ns| duration(Nanos(ns as i64)),
            Some("B") => size,
            Some("bps") => text::rate,
            Some("share") => percent,
            _ => text::number,
        };
        html! {
            td.text { (cut(&run.names[name], 200)) } (number(whole(values.mean.weight as u64)))
            (number(show(values.min))) (number(values.mean.get().map(show))) (number(show(values.max)))
        }
    });
    table(&["Name", "#Values", "#Least", "#Mean", "#Greatest"], usize::MAX, rows)
}

pub fn log(run: &Run) -> Markup {
    let (incidents, names) = (&run.tally.incidents, &run.names);
    let shown = incidents.log().count() as u64;
    let rows = incidents.log().map(|event| {
        html! {
            td.tight.faint { (clock(event.time_ns)) } td.tight { (names[event.component]) }
            td.tight.bad[event.level >= Level::Warning].faint[event.level < Level::Warning] {
                @if &names[event.kind] == downbeat_core::record::kinds::LOG { (event.level.as_str()) }
                @else { (names[event.kind].replace('_', " ")) }
            }
            td.text { (event.message) }
        }
    });
    html! {
        @if shown < incidents.total {
            p.faint {
                (whole(shown)) " of " (whole(incidents.total))
                " lines: the first, the last, and warnings between. events.parquet has them all."
            }
        }
        @if shown > 15 { input type="search" placeholder="Show only lines with…" aria-label="Filter the log"; }
        (table(&["Time", "Component", "Kind", "Message"], usize::MAX, rows))
    }
}

pub fn setup(run: &Run) -> Markup {
    let manifest = &run.summary.run;
    let mut rows = vec![("Run", format!("{}, by Downbeat {}", manifest.run_id, manifest.version))];
    rows.push(("Sampled every", duration(manifest.interval_ns)));
    rows.extend(manifest.parameters.iter().map(|(name, value)| ("Parameter", format!("{name} = {value}"))));
    rows.extend(manifest.groups.iter().map(|(name, members)| ("Group", format!("{name} = {}", some_of(members, 8)))));
    let clocks = run.tally.components.values().filter_map(|row| row.clock_error_ns).max();
    rows.extend(clocks.map(|error| ("Agents' clocks", format!("corrected to within {}", duration(error)))));
    let rows = rows.into_iter().map(|(what, value)| html! { td.tight.faint { (what) } td.text { (cut(&value, 500)) } });
    html! {
        (table(&[], 200, rows))
        @if let Some(command) = manifest.replay() {
            p { "To run it again from its folder: " code { (command) } }
        }
    }
}
