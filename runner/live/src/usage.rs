//! The latest samples of each link.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use downbeat_core::record::{LinkKind, Origin, Sample};
use downbeat_core::{ComponentId, Kind, Lab};
use serde::Serialize;

use crate::log::keep_last;

const POINTS: usize = 300;
/// As many as have colours that can be told apart.
const CHANNELS: usize = 7;
const FEWEST_LINKS: usize = 4;

#[derive(Default)]
pub struct Usage(BTreeMap<(ComponentId, LinkKind), (Origin, VecDeque<Point>)>);

/// The end of the interval in seconds, its utilization, and the bits a second sent and received.
#[derive(Clone, Copy, Serialize)]
struct Point(f64, Option<f32>, Option<f32>);

#[derive(Serialize)]
pub struct Series {
    link: String,
    kind: LinkKind,
    origin: Origin,
    points: VecDeque<Point>,
}

impl Usage {
    pub fn add(&mut self, sample: &Sample) {
        let bytes = sample.tx_bytes.into_iter().chain(sample.rx_bytes).reduce(u64::saturating_add);
        let rate = bytes.map(|bytes| (bytes as f64 * 8.0 / sample.interval.as_secs_f64()) as f32);
        let point = Point((sample.start + sample.interval).as_secs_f64(), sample.utilization.map(|u| u as f32), rate);
        let (_, points) = self.0.entry((sample.link, sample.kind)).or_insert((sample.origin, VecDeque::new()));
        keep_last(points, point, POINTS);
    }

    /// The busiest channels and then the busiest other links, servers first, in the lab's order.
    pub fn busiest(&self, lab: &Lab) -> Vec<Series> {
        let mut links: Vec<_> = self.0.iter().collect();
        links.sort_by_cached_key(|((id, _), (_, points))| {
            (lab[*id].kind != Kind::Server, Reverse(points.iter().filter_map(|point| point.2).sum::<f32>() as u64))
        });
        let (mut shown, others): (Vec<_>, Vec<_>) = links.into_iter().partition(|(key, _)| key.1 == LinkKind::Wifi);
        shown.truncate(CHANNELS);
        shown.extend(others.into_iter().take(FEWEST_LINKS.saturating_sub(shown.len()).max(1)));
        shown.sort_by_key(|((id, kind), _)| (*kind, *id));
        let series = shown.into_iter().map(|(&(id, kind), (origin, points))| Series {
            link: lab[id].name.to_string(),
            kind,
            origin: *origin,
            points: points.clone(),
        });
        series.collect()
    }
}
