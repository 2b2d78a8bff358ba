//! How likely some calls' times are, if a server with so many workers took them in turn.
//!
//! The workers fix when each turn began: the first ones on arrival, and each later one when a call left. Which of the
//! calls that came together had which turn is unknown, so the likelihood is summed over all the ways. The service
//! times' distribution and those chances are estimated in turn.

use std::collections::BTreeMap;
use std::f64::consts::{E, TAU};

use statrs::statistics::Statistics;

use super::matching::{Cell, balance, log_permanent};
use super::visits::{BusyPeriod, Visit, busy_periods};
use crate::median;

const ROUNDS: usize = 5;
/// The least and the greatest share of calls that are unlike the rest, by noise or by nature. Guesses.
const STRAYS: (f64, f64) = (0.02, 0.4);
/// How likely a call is to be served out of turn, and how many rounds of the workers it may outlast. Guesses.
const OUT_OF_TURN: f64 = 1e-3;
const LONGEST_SERVICE: usize = 8;
/// Calls that come within this share of the quickest one's time race for the workers, and any may win. A guess.
const TOGETHER: f64 = 0.1;

/// What the calls are held against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Queue {
    pub workers: usize,
    /// What each call takes with no worker, as in starting a program, as a share of the quickest of its class.
    pub overhead: f64,
}

pub struct Evidence {
    pub periods: Vec<BusyPeriod>,
    /// For each period, its arrivals in order.
    arrivals: Vec<Vec<f64>>,
    /// The logarithm of how many orders the calls might have reached the server in.
    orders: f64,
    pub classes: BTreeMap<usize, Class>,
}

pub struct Class {
    /// In ascending order.
    pub times: Vec<f64>,
    /// What is below this is not measured.
    grain: f64,
}

/// Student's t with 4 degrees of freedom on the cube root of a time, which is nearly normal for anything from a
/// constant to an exponential, and is not swayed by a few strays.
#[derive(Clone, Copy)]
struct Shape {
    centre: f64,
    spread: f64,
    /// The share of calls that it does not hold for.
    strays: f64,
}

impl Shape {
    /// What its density falls with.
    fn distance(&self, root: f64) -> f64 {
        1.0 + ((root - self.centre) / self.spread).powi(2) / 4.0
    }

    /// A Lomax distribution, whose median is a few times the usual time.
    fn stray_density(&self, root: f64) -> f64 {
        let median = 4.0 * self.centre.powi(3);
        self.strays * median / (median + root.powi(3)).powi(2)
    }

    fn density(&self, root: f64) -> f64 {
        let distance = self.distance(root);
        (1.0 - self.strays) * 0.375 / (distance * distance * distance.sqrt() * self.spread * 3.0 * root * root)
    }
}

/// A turn that a call may have had.
struct Turn {
    /// The call's place among the classes.
    class: usize,
    service: f64,
    root: f64,
    /// By its arrival alone.
    plausibility: f64,
}

/// What one [`Queue`] makes of the calls.
pub struct Reading {
    pub queue: Queue,
    pub log_likelihood: f64,
    /// For each period.
    turns: Vec<(Vec<Turn>, Vec<Cell>)>,
}

impl Class {
    /// How well a call's own arrival goes with the turn of one that came at `arrival`.
    fn plausibility(&self, visit: &Visit, arrival: f64) -> f64 {
        let together = visit.jitter.max(visit.lag).max(TOGETHER * self.times[0]);
        (-((visit.arrived - arrival) / together).abs()).exp()
    }

    /// In seconds.
    pub fn overhead(&self, queue: Queue) -> f64 {
        queue.overhead * self.times[0]
    }

    fn shape(&self, centre: f64, spread: f64, strays: f64) -> Shape {
        let spread = spread.max((self.grain / centre.powi(2)).max(0.01 * centre) / 3.0);
        Shape { centre, spread, strays: strays.clamp(STRAYS.0, STRAYS.1) }
    }

    /// The likelihood of the times if they are independent, with whatever distribution: each is predicted from the rest.
    pub fn shapeless_log_likelihood(&self) -> f64 {
        let roots: Vec<_> = self.times.iter().map(|time| (time + self.grain).cbrt()).collect();
        let (count, others) = (roots.len() as f64, (roots.len() as f64 - 1.0).max(1.0));
        let smoothed = |width: f64| -> f64 {
            let density = |(at, &root): (usize, &f64)| {
                let near = roots.iter().enumerate().filter(|&(other, _)| other != at);
                let sum: f64 = near.map(|(_, &centre)| self.shape(centre, width * centre, 0.0).density(root)).sum();
                (sum / others + STRAYS.0 / roots[roots.len() - 1].powi(3)).ln()
            };
            roots.iter().enumerate().map(density).sum()
        };
        let range = (self.times[roots.len() - 1] - self.times[0] + 4.0 * self.grain) * (count + 1.0) / others;
        let logs = || roots.iter().map(|root| 3.0 * root.ln());
        let lognormal = -count * ((TAU * E * logs().population_variance().max(1e-4)).ln() / 2.0 + logs().mean());
        let exponential = -count * (E * (self.times.iter().mean() - self.times[0] + self.grain)).ln() - 1.0;
        let plain = lognormal.max(exponential).max(-count * range.ln());
        [0.005, 0.015, 0.04, 0.1].map(smoothed).into_iter().fold(plain, f64::max)
    }
}

impl Evidence {
    pub fn new(visits: &[Visit]) -> Self {
        let (periods, mut classes) = (busy_periods(visits.iter().copied()), BTreeMap::<_, Class>::new());
        for visit in visits {
            let class = classes.entry(visit.class).or_insert(Class { times: Vec::new(), grain: visit.jitter / 8.0 });
            class.times.push(visit.took());
        }
        classes.values_mut().for_each(|class| class.times.sort_by(f64::total_cmp));
        let (mut arrivals, mut orders) = (Vec::new(), 0.0);
        for period in &periods {
            let mut own: Vec<_> = period.iter().map(|visit| visit.arrived).collect();
            own.sort_by(f64::total_cmp);
            let all = (0..).zip(period).flat_map(|(row, visit)| {
                let class = &classes[&visit.class];
                (0..).zip(&own).map(move |(column, &at)| Cell { row, column, weight: class.plausibility(visit, at) })
            });
            let mut cells: Vec<_> = all.filter(|cell| cell.weight > OUT_OF_TURN).collect();
            orders += balance(&mut cells, period.len()) + log_permanent(&cells, period.len());
            arrivals.push(own);
        }
        Self { periods, arrivals, orders, classes }
    }

    /// As if no two of the calls had met.
    pub fn apart<'a>(visits: impl Iterator<Item = &'a Visit>) -> Self {
        Self::new(&visits.enumerate().map(|(run, visit)| Visit { run, ..*visit }).collect::<Vec<_>>())
    }

    /// The overhead by which the calls that found a worker free took longer than the gaps between the others.
    pub fn first_overhead(&self, workers: usize) -> Option<f64> {
        let mut times: BTreeMap<usize, [Vec<f64>; 2]> = BTreeMap::new();
        for (period, (at, visit)) in self.periods.iter().flat_map(|all| all.iter().enumerate().map(move |it| (all, it)))
        {
            let free = at.checked_sub(workers).map(|before| period[before].left).filter(|&free| free > visit.arrived);
            times.entry(visit.class).or_default()[usize::from(free.is_some())]
                .push(visit.left - free.unwrap_or(visit.arrived));
        }
        let (class, [first, later]) =
            times.into_iter().max_by_key(|(_, [first, later])| first.len().min(later.len()))?;
        let share = (median(first)? - median(later)?) / self.classes[&class].times[0];
        (share > 0.0).then_some(share.min(0.98))
    }

    fn turns(&self, period: &[Visit], arrivals: &[f64], queue: Queue) -> (Vec<Turn>, Vec<Cell>) {
        let (mut turns, mut cells, others) = (Vec::new(), Vec::new(), queue.workers - 1);
        for (row, visit) in period.iter().enumerate() {
            let (class, own) = (self.classes.range(..visit.class).count(), &self.classes[&visit.class]);
            let earliest = row.saturating_sub(LONGEST_SERVICE * others);
            for (column, &arrival) in arrivals.iter().enumerate().take(row + others + 1).skip(earliest) {
                let plausibility = own.plausibility(visit, arrival);
                if plausibility > OUT_OF_TURN || column == row {
                    let free = column.checked_sub(queue.workers).map_or(0.0, |before| period[before].left);
                    let service = visit.left - free.max(visit.arrived + own.overhead(queue));
                    let (root, plausibility) = ((service + own.grain).cbrt(), plausibility.max(OUT_OF_TURN));
                    turns.push(Turn { class, service, root, plausibility });
                    cells.push(Cell { row: row as u32, column: column as u32, weight: f64::from(column == row) });
                }
            }
        }
        (turns, cells)
    }

    pub fn read(&self, queue: Queue) -> Reading {
        let periods = self.periods.iter().zip(&self.arrivals);
        let turns = periods.map(|(period, arrivals)| self.turns(period, arrivals, queue)).collect();
        let (mut reading, classes) =
            (Reading { queue, log_likelihood: 0.0, turns }, Vec::from_iter(self.classes.values()));
        let mut shapes = reading.first_shapes(&classes);
        for round in 1..=ROUNDS {
            reading.log_likelihood = -self.orders;
            for ((turns, cells), period) in reading.turns.iter_mut().zip(&self.periods) {
                for (turn, cell) in turns.iter().zip(cells.iter_mut()) {
                    let shape = shapes[turn.class];
                    cell.weight = turn.plausibility * (shape.density(turn.root) + shape.stray_density(turn.root));
                }
                reading.log_likelihood += balance(cells, period.len());
                if round == ROUNDS && period.len() > 1 {
                    reading.log_likelihood += log_permanent(cells, period.len());
                }
            }
            if round < ROUNDS {
                shapes = reading.next_shapes(&classes, &shapes);
            }
        }
        reading
    }
}

impl Reading {
    fn chances(&self) -> impl Iterator<Item = (&Turn, f64)> {
        self.turns.iter().flat_map(|(turns, cells)| turns.iter().zip(cells.iter().map(|cell| cell.weight)))
    }

    /// From the calls taken in the order that they left, which makes them more alike than they were.
    fn first_shapes(&self, classes: &[&Class]) -> Vec<Shape> {
        let mut roots = vec![Vec::new(); classes.len()];
        self.chances().filter(|it| it.1 > 0.0).for_each(|(turn, _)| roots[turn.class].push(turn.root));
        let shape = |(mut roots, class): (Vec<f64>, &&Class)| {
            roots.sort_by(f64::total_cmp);
            let at = |quarter: usize| roots[(roots.len() * quarter / 4).min(roots.len() - 1)];
            class.shape(at(2), (at(3) - at(1)) / 1.5, 0.1)
        };
        roots.into_iter().zip(classes).map(shape).collect()
    }

    fn next_shapes(&self, classes: &[&Class], shapes: &[Shape]) -> Vec<Shape> {
        let mut sums = vec![[1e-9, 1e-9, 0.0, 0.0]; shapes.len()];
        for (turn, chance) in self.chances() {
            let (shape, [count, weights, first, second]) = (shapes[turn.class], &mut sums[turn.class]);
            let density = shape.density(turn.root);
            let chance = chance * density / (density + shape.stray_density(turn.root));
            let (weight, off) = (chance * 1.25 / shape.distance(turn.root), turn.root - shape.centre);
            (*count, *weights) = (*count + chance, *weights + weight);
            (*first, *second) = (*first + weight * off, *second + weight * off * off);
        }
        let next = |((shape, class), [count, weights, first, second]): ((&Shape, &&Class), [f64; 4])| {
            let spread = ((second - first * first / weights).max(0.0) / count).sqrt();
            class.shape(shape.centre + first / weights, spread, 1.0 - count / class.times.len() as f64)
        };
        shapes.iter().zip(classes).zip(sums).map(next).collect()
    }

    /// For each period and each of its calls, the service times that it may have had, with their chances.
    pub fn services(&self) -> impl Iterator<Item = Vec<(f64, f64)>> {
        self.turns.iter().flat_map(|(turns, cells)| {
            let mut turns = turns.iter();
            let rows = cells.chunk_by(|a, b| a.row == b.row);
            rows.map(move |row| row.iter().zip(&mut turns).map(|(cell, turn)| (turn.service, cell.weight)).collect())
        })
    }
}
