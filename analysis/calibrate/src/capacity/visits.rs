//! Calls as a server would see them: when each came and went, in stretches during which it was never idle.

use std::collections::BTreeMap;

/// A stretch is read up to this many calls, and each class up to about as many. The work grows with its square.
const MOST_CALLS: usize = 256;

/// One call. Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    /// The caller's own number for it.
    pub id: usize,
    /// Calls of one class are taken to need alike service.
    pub class: usize,
    pub run: usize,
    pub arrived: f64,
    pub left: f64,
    /// How far `arrived` may be from when the server saw it, beside the others.
    pub jitter: f64,
    /// The part of its time that its client cannot account for. It may have begun that much later than it seems.
    pub lag: f64,
    /// Whether its caller gave up, so that nobody knows when the server was done with it.
    pub abandoned: bool,
}

/// A call's run, its start and its end.
pub type Span = (usize, f64, f64);

impl Visit {
    pub fn span(&self) -> Span {
        (self.run, self.arrived, self.left)
    }

    pub fn took(&self) -> f64 {
        self.left - self.arrived
    }
}

/// Calls that overlap, directly or through others, in the order that they left.
pub type BusyPeriod = Vec<Visit>;

pub fn busy_periods(visits: impl IntoIterator<Item = Visit>) -> Vec<BusyPeriod> {
    let mut visits: Vec<_> = visits.into_iter().collect();
    visits.sort_by(|a, b| a.run.cmp(&b.run).then(a.arrived.total_cmp(&b.arrived)));
    let (mut periods, mut until) = (Vec::<BusyPeriod>::new(), 0f64);
    for visit in visits {
        match periods.last_mut().filter(|period| period[0].run == visit.run && visit.arrived < until) {
            Some(period) => {
                period.push(visit);
                until = until.max(visit.left);
            }
            None => {
                periods.push(vec![visit]);
                until = visit.left;
            }
        }
    }
    periods.iter_mut().for_each(|period| period.sort_by(|a, b| a.left.total_cmp(&b.left)));
    periods
}

/// For each call, the most that were under way at once while it was.
pub fn loads(spans: impl IntoIterator<Item = Span>) -> Vec<usize> {
    let ends = |(at, (run, from, to)): (usize, Span)| [(run, from, true, at), (run, to.max(from.next_up()), false, at)];
    let mut changes: Vec<_> = spans.into_iter().enumerate().flat_map(ends).collect();
    changes.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2)));
    // Each peak that no later one has matched, with its place among the changes.
    let (mut loads, mut peaks, mut load) = (vec![0; changes.len() / 2], Vec::<(usize, usize)>::new(), 0);
    for (place, &(_, _, begins, at)) in changes.iter().enumerate() {
        if begins {
            load += 1;
            peaks.truncate(peaks.partition_point(|peak| peak.1 > load));
            peaks.push((place, load));
            loads[at] = place;
        } else {
            load -= 1;
            loads[at] = peaks[peaks.partition_point(|peak| peak.0 < loads[at])].1;
        }
    }
    loads
}

/// Each time in which no call came or went, as its start and its length. Those before the first call left do not
/// count: calls that are all slow were slowed by one another, or by what they were asked to do.
fn silences(period: &[Visit]) -> Vec<(f64, f64)> {
    let mut times: Vec<_> = period.iter().flat_map(|visit| [visit.arrived, visit.left]).collect();
    times.retain(|&time| time >= period[0].left);
    times.sort_by(f64::total_cmp);
    times.windows(2).map(|pair| (pair[0], pair[1] - pair[0])).collect()
}

/// A busy machine sometimes stands still. A silence far longer than any in the other runs is taken for that, and cut.
fn cut_stalls(periods: &mut [BusyPeriod]) {
    /// Than those, and than a call that did not wait, which is as long as workers that keep in step are silent.
    const FAR_LONGER: (f64, f64) = (2.0, 1.3);
    let mut longest = BTreeMap::<usize, f64>::new();
    for period in periods.iter() {
        let own = longest.entry(period[0].run).or_default();
        *own = silences(period).iter().fold(*own, |own, silence| own.max(silence.1));
    }
    let mut longest: Vec<_> = longest.into_values().collect();
    longest.sort_by(|a, b| b.total_cmp(a));
    let Some(&usual) = longest.get(1) else { return };
    for period in periods {
        let (mut all, longest) = (silences(period), (FAR_LONGER.0 * usual).max(FAR_LONGER.1 * period[0].took()));
        let stalls: Vec<_> = all.extract_if(.., |silence| silence.1 > longest).collect();
        // A stall is likelier to fall in a long silence than in a short one.
        let kept = all.iter().map(|it| it.1 * it.1).sum::<f64>() / all.iter().map(|it| it.1).sum::<f64>();
        for &(start, length) in stalls.iter().rev() {
            let times = period.iter_mut().flat_map(|visit| [&mut visit.arrived, &mut visit.left]);
            times.filter(|time| **time > start).for_each(|time| *time -= (length - kept).max(0.0));
        }
    }
}

/// As many of the visits as are worth reading, from busy and idle times alike. A call only waits for earlier ones, so
/// a period can be cut short. That is done where the first caller gave up.
pub fn sample(visits: impl IntoIterator<Item = Visit>) -> Vec<Visit> {
    let mut periods = busy_periods(visits);
    for period in &mut periods {
        period.truncate(period.iter().position(|visit| visit.abandoned).unwrap_or(usize::MAX).min(MOST_CALLS));
    }
    periods.retain(|period| !period.is_empty());
    cut_stalls(&mut periods);
    periods.sort_by_key(|period| std::cmp::Reverse(period.len()));
    // The longest, then the middle one, then the quartiles, and so on.
    let mut order: Vec<_> = (0..periods.len()).collect();
    order.sort_by_key(|at| at.reverse_bits());
    let (mut counts, mut kept) = (BTreeMap::<usize, usize>::new(), Vec::new());
    for (turn, period) in order.into_iter().map(|at| &periods[at]).enumerate() {
        if turn < 2 || period.iter().any(|visit| counts.get(&visit.class).is_none_or(|&count| count < MOST_CALLS)) {
            period.iter().for_each(|visit| *counts.entry(visit.class).or_default() += 1);
            kept.extend(period);
        }
        if kept.len() >= MOST_CALLS * (counts.len() + 1) {
            break;
        }
    }
    kept
}
