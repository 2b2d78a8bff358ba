//! A lane for each member, coloured by the action that it spent most time in.

use std::collections::BTreeMap;

use downbeat_store::text::counted;
use downbeat_store::{Run, Sym};
use plotters::style::{Color, RGBColor};

use super::timeline::{slot, time_plot, x};
use crate::plot::{Axis, GREY, PALETTE, Plot, Point, RED, Shape, colour, push_strip};

const BACKGROUND: RGBColor = RGBColor(0xe9, 0xed, 0xf2);
const MOST_DOTS: usize = 2000;

type Strips = Vec<(Point, f64)>;

/// Where one action is the one that shows.
#[derive(Default)]
struct Cover {
    strips: Strips,
    /// Nanoseconds of lanes that it colours, and of those, that members were in any action.
    coloured: f64,
    busy: f64,
}

pub fn plot(run: &Run) -> Option<Plot> {
    let (calls, names, losses) = (&run.tally.calls, &run.names, &run.tally.incidents.losses);
    let lane_of = |member: Sym| member.index() / calls.members_per_lane;
    let mut used: Vec<_> = calls.lanes.iter().map(|lane| !lane.buckets.is_empty()).collect();
    losses.iter().for_each(|loss| used.get_mut(lane_of(loss.component)).into_iter().for_each(|used| *used = true));
    let lanes: Vec<_> = (0..used.len()).filter(|&lane| used[lane]).collect();
    let height = 420usize.checked_div(lanes.len())?.clamp(2, 16) / 2 * 2;
    let last_in = |lane: usize| Sym(((lane + 1) * calls.members_per_lane).min(run.tally.components.len()) as u32 - 1);
    let labels = lanes.iter().map(|&lane| names[last_in(lane)].to_owned());
    let rows = Axis::rows(labels, if height >= 12 { 1 } else { 20usize.div_ceil(height) });
    let mut plot = time_plot(run, "What each member was doing", (height * lanes.len()) as u32 + 1, rows);
    plot.note = format!("{} a lane; brief actions are widened", counted(calls.members_per_lane as u64, "member"));

    let (mut covers, failures) = covers(run, &lanes);
    let thickness = if height >= 8 { height - 2 } else { height } as u32;
    // Something like a heartbeat is everywhere though it takes no time, and would drown the rest.
    let area = plot.x.range.end * lanes.len() as f64;
    let is_background = |cover: &Cover| cover.coloured > area / 4.0 && cover.busy < cover.coloured / 20.0;
    let background = (covers.len() > 1 && is_background(&covers[0].1)).then(|| covers.remove(0));
    for (rank, (action, cover)) in covers.into_iter().enumerate() {
        plot.add(Shape::Strips(cover.strips, thickness), colour(rank));
        if rank <= PALETTE.len() {
            plot.key(if rank < PALETTE.len() { &names[action] } else { "other" }, colour(rank));
        }
    }
    if let Some((action, cover)) = background {
        plot.add(Shape::Strips(cover.strips, thickness), BACKGROUND);
        plot.key(&names[action], GREY.mix(0.3));
    }
    if !failures.is_empty() || !losses.is_empty() {
        plot.key("failed or dropped", RED);
    }
    plot.add(Shape::Strips(failures, thickness), RED);
    let rows = losses.iter().filter_map(|loss| Some((lanes.binary_search(&lane_of(loss.component)).ok()?, loss.time)));
    let dots: BTreeMap<_, _> = rows.map(|(row, time)| ((slot(run, time), row), time)).collect();
    for (&(_, row), &time) in dots.iter().step_by(dots.len().div_ceil(MOST_DOTS).max(1)) {
        plot.add(Shape::Dot((x(time), row as f64), 3), RED);
    }
    Some(plot)
}

/// The actions, from the one that shows most, and where calls failed.
fn covers(run: &Run, lanes: &[usize]) -> (Vec<(Sym, Cover)>, Strips) {
    let (calls, mut covers, mut failures) = (&run.tally.calls, BTreeMap::<Sym, Cover>::new(), Vec::new());
    for (row, &lane) in lanes.iter().enumerate() {
        for (start, end, activity) in calls.lanes[lane].spans() {
            if activity.failed {
                push_strip(&mut failures, (x(start), row as f64), x(end));
            } else if activity.busy > 0.0 {
                let cover = covers.entry(activity.action).or_default();
                cover.coloured += x(end - start);
                cover.busy += f64::from(activity.busy) / calls.members_per_lane as f64;
                push_strip(&mut cover.strips, (x(start), row as f64), x(end));
            }
        }
    }
    let mut covers: Vec<_> = covers.into_iter().collect();
    covers.sort_by(|a, b| b.1.coloured.total_cmp(&a.1.coloured).then_with(|| run.names[a.0].cmp(&run.names[b.0])));
    (covers, failures)
}
