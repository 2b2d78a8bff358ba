//! Requests: how much of their time went on the network, on waiting and on service, and the queues that they met.

use std::cmp::Reverse;

use downbeat_core::Nanos;
use downbeat_core::record::Mode;
use downbeat_store::Run;
use downbeat_store::summary::QueueLength;
use downbeat_store::tally::{Backlog, Percentiles, Series};
use downbeat_store::text::{self, counted, cut, duration, percent, whole};
use maud::{Markup, html};
use plotters::style::{Color, RGBColor, WHITE};

use super::timeline::{time_plot, x};
use crate::page::{self, figure, number, table, trouble};
use crate::plot::{Axis, BLUE, GREY, INK, ORANGE, PALETTE, Plot, RED, Shape, stretches};

const MOST_BARS: usize = 20;
const MOST_QUEUES: usize = 4;
const SERVICE: RGBColor = PALETTE[2];
/// In the order of a timing's `parts`, and then what is left of it.
const PARTS: [(&str, RGBColor); 4] = [("network", BLUE), ("waiting", ORANGE), ("service", SERVICE), ("other", GREY)];

pub fn section(run: &Run) -> Markup {
    let plots = run.summary.queues.iter().filter_map(|queue| {
        let mut all = run.tally.requests.queues.iter();
        let (_, own) = all.find(|&(&(name, origin), _)| run.names[name] == queue.server && origin == queue.origin)?;
        Some(over_time(run, queue, own.over_time.as_ref()?))
    });
    html! {
        @if let Some(plot) = split(run) { (figure(&plot)) }
        (peers(run))
        @if !run.summary.queues.is_empty() {
            h3 { "Queues" }
            @for plot in plots.take(MOST_QUEUES).flatten() { (figure(&plot)) }
            (queues(run))
        }
    }
}

/// A bar for each action that made requests, and for each operation that did.
fn split(run: &Run) -> Option<Plot> {
    let timings = run.tally.calls.timings.iter().filter_map(|timing| Some((timing, timing.split.whole.get()?)));
    let mut timings: Vec<_> = timings.filter(|(_, mean)| *mean > 0.0).collect();
    timings.sort_by_key(|(timing, mean)| (timing.operation, Reverse(*mean as i64)));
    timings.truncate(MOST_BARS);
    let labels = timings.iter().map(|(timing, _)| match run.summary.run.mode {
        Mode::Mixed => format!("{} ({})", cut(&run.names[timing.name], 18), timing.origin),
        Mode::Simulated | Mode::Real => run.names[timing.name].to_owned(),
    });
    let (height, rows) = (26 * timings.len() as u32, Axis::rows(labels, 1));
    let mut plot =
        Plot::wide("Where the time went", height, Axis::shares(1.0), rows).noted("mean of the calls that ended ok");
    PARTS.iter().for_each(|&(label, colour)| plot.key(label, colour));
    for (row, (timing, mean)) in timings.iter().enumerate() {
        let [network, waiting, service] = timing.split.parts.map(|sum| sum / timing.split.whole.weight);
        // Requests that overlap within one call add up to more than it took.
        let all = mean.max(network + waiting + service);
        let (row, mut left) = (row as f64, 0.0);
        let parts = [network, waiting, service, all - network - waiting - service];
        for (time, (_, colour)) in parts.into_iter().zip(PARTS).filter(|(time, _)| time / all > 1e-4) {
            plot.add(Shape::Box((left, row - 0.4), (left + time / all, row + 0.4)), colour);
            if time / all > 0.08 {
                let ink = if colour == BLUE || colour == SERVICE { WHITE } else { INK };
                plot.add(Shape::Label((left, row), duration(Nanos(time as i64))), ink);
            }
            left += time / all;
        }
    }
    (!timings.is_empty()).then_some(plot)
}

fn peers(run: &Run) -> Markup {
    let rows = run.summary.requests.iter().map(|peer| {
        let time = |all: Option<Percentiles>, pick: fn(Percentiles) -> f64| {
            number(all.map(|all| duration(Nanos(pick(all) as i64))))
        };
        html! {
            td { (peer.peer()) } td.tight { (page::origin(peer.origin)) }
            (number(whole(peer.requests))) (number(whole(peer.connections)))
            (time(peer.duration_ns, |all| all.p50)) (time(peer.duration_ns, |all| all.p95))
            @for part in [peer.network_ns, peer.waiting_ns, peer.service_ns] { (time(part, |all| all.mean)) }
            (time(peer.waiting_ns, |all| all.p95))
            (trouble(peer.client_errors)) (trouble(peer.server_errors))
            (trouble(peer.failed)) (number(whole(peer.cancelled)))
        }
    });
    let headings = [
        "To",
        "Origin",
        "#Requests",
        "#Connections",
        "#p50",
        "#p95",
        "#Mean network",
        "#Mean waiting",
        "#Mean service",
        "#p95 waiting",
        "#4xx",
        "#5xx",
        "#Failed",
        "#Cancelled",
    ];
    table(&headings, 100, rows)
}

fn queues(run: &Run) -> Markup {
    let rows = run.summary.queues.iter().map(|queue| {
        html! {
            td { (queue.server) } td.tight { (page::origin(queue.origin)) }
            (number(whole(queue.workers.into()))) (number(percent(queue.busy))) (number(whole(queue.arrived)))
            (number(text::number(queue.mean))) (number(whole(queue.longest.into()))) (trouble(queue.refused))
        }
    });
    let headings =
        ["Server", "Origin", "#Workers", "#Busy while in use", "#Arrived", "#Mean queue", "#Longest queue", "#Refused"];
    table(&headings, 100, rows)
}

/// The queue's length, and below it the workers that were busy.
fn over_time(run: &Run, queue: &QueueLength, series: &Series<Backlog>) -> [Plot; 2] {
    let end = run.summary.run.duration_ns;
    let fill = |plot: &mut Plot, colour, value: fn(Backlog, f64) -> f64| {
        let spans = series.spans().filter(|(from, ..)| *from < end).map(|(from, to, backlog)| {
            (x(from), x(to.min(end)), Some(value(backlog, x(to.min(end) - from))).filter(|&value| value > 0.0))
        });
        stretches(spans).into_iter().for_each(|outline| plot.add(Shape::Area(outline), colour));
    };
    let note = format!("{} · {}", counted(queue.workers.into(), "worker"), queue.origin);
    let mut length =
        time_plot(run, format!("Queue at {}", queue.server), 120, Axis::counts(queue.longest.into())).noted(note);
    fill(&mut length, ORANGE.mix(0.3), |backlog, _| backlog.longest.into());
    fill(&mut length, ORANGE.mix(1.0), |backlog, ns| backlog.waiting / ns);
    length.key("waiting, on average", ORANGE);
    length.key("at most", ORANGE.mix(0.3));
    for (from, ..) in series.spans().filter(|(.., backlog)| backlog.refused > 0) {
        length.add(Shape::Marker((x(from), length.y.range.end)), RED);
    }
    if queue.refused > 0 {
        length.key("refused", RED);
    }
    let workers = f64::from(queue.workers);
    let axis = Axis::labelled(0.0..workers, [(0.0, "0".to_owned()), (workers, whole(queue.workers.into()))]);
    let mut busy = time_plot(run, format!("Busy workers at {}", queue.server), 48, axis);
    fill(&mut busy, SERVICE.mix(1.0), |backlog, ns| backlog.busy / ns);
    [length, busy]
}
