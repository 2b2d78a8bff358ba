//! The search finds the servers that were planted. The calls come from a queue of these tests' own.

use downbeat_core::random::Stream;

use super::search::{Server, servers};
use super::visits::Visit;

type Draw = fn(&mut Stream) -> f64;

const TIGHT: Draw = |stream| stream.lognormal(0.5, 0.1);
const CONSTANT: Draw = |_| 0.5;
const UNIFORM: Draw = |stream| 0.25 + 0.5 * stream.unit();
const SKEWED: Draw = |stream| stream.lognormal(0.46, 0.4);
const EXPONENTIAL: Draw = |stream| stream.exponential(0.5);
const TWO_KINDS: Draw = |stream| if stream.chance(0.2) { 1.5 } else { 0.25 } * stream.lognormal(1.0, 0.05);
const WIDE: Draw = |stream| 0.05 + 0.9 * stream.unit();
const UNLIMITED: usize = 10_000;

struct Lab {
    stream: Stream,
    visits: Vec<Visit>,
    overhead: f64,
    /// In the first run, the machine stands still from this time for this long.
    stall: (f64, f64),
}

impl Lab {
    fn new(seed: u64) -> Self {
        Self { stream: Stream::new(seed, "test", "lab"), visits: Vec::new(), overhead: 0.01, stall: (0.0, 0.0) }
    }

    /// Each call is an arrival, a class and a law. Commands take a few hundredths of a second to start and to end.
    fn serve(&mut self, run: usize, workers: usize, calls: impl IntoIterator<Item = (f64, usize, Draw)>) {
        let reach = |call: (f64, usize, Draw)| (call.0 + self.overhead + 0.04 * self.stream.unit(), call);
        let (mut calls, mut free): (Vec<_>, _) = (calls.into_iter().map(reach).collect(), vec![0f64; workers]);
        calls.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (reached, (arrived, class, draw)) in calls {
            let worker = free.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap();
            *worker = worker.max(reached) + draw(&mut self.stream);
            let stalled = if run == 0 && *worker > self.stall.0 { self.stall.1 } else { 0.0 };
            let (id, left) = (self.visits.len(), *worker + stalled + self.stream.exponential(0.003));
            self.visits.push(Visit { id, class, run, arrived, left, jitter: 0.02, lag: 0.0, abandoned: false });
        }
    }

    fn bursts(mut self, sizes: &[usize], workers: usize, draw: Draw) -> Self {
        sizes.iter().enumerate().for_each(|(run, &size)| self.serve(run, workers, vec![(0.0, 0, draw); size]));
        self
    }

    fn poisson(&mut self, count: usize, gap: f64, class: usize, draw: Draw) -> Vec<(f64, usize, Draw)> {
        let next = |time: &mut f64, _| {
            *time += self.stream.exponential(gap);
            Some((*time, class, draw))
        };
        (0..count).scan(0.0, next).collect()
    }

    fn found(&self) -> Vec<Server> {
        servers(&self.visits, &[None; 4])
    }
}

fn mean_service(server: &Server, class: usize) -> f64 {
    let own: Vec<_> = server.services.iter().filter(|it| it.visit.class == class).map(|it| it.expected).collect();
    own.iter().sum::<f64>() / own.len() as f64
}

/// Of 20 seeds: in how many a limit is found, its workers exactly, and its calls a second to within 15%. Every law
/// has a mean of half a second.
fn score(workers: usize, lab: impl Fn(Lab) -> Lab) -> [usize; 3] {
    let found: Vec<_> = (0..20).flat_map(|seed| lab(Lab::new(seed)).found()).collect();
    let is_near = |it: &&Server| (mean_service(it, 0) / it.workers as f64 * workers as f64 / 0.5 - 1.0).abs() < 0.15;
    [found.len(), found.iter().filter(|it| it.workers == workers).count(), found.iter().filter(is_near).count()]
}

fn shape(servers: &[Server]) -> Vec<(usize, Vec<usize>)> {
    let mut all: Vec<_> = servers.iter().map(|it| (it.workers, it.overheads.keys().copied().collect())).collect();
    all.sort();
    all
}

#[track_caller]
fn assert_at_least(found: [usize; 3], wanted: [usize; 3]) {
    assert!(found.iter().zip(wanted).all(|(&found, wanted)| found >= wanted), "{found:?} is short of {wanted:?}");
}

#[test]
fn three_small_bursts_give_the_workers_and_their_rate() {
    for (workers, draw, wanted) in [
        (1, TIGHT, [20, 20, 20]),
        (2, TIGHT, [20, 20, 20]),
        (12, TIGHT, [20, 20, 20]),
        (5, CONSTANT, [20, 20, 20]),
        (2, UNIFORM, [20, 19, 19]),
        (5, UNIFORM, [18, 8, 18]),
        (2, SKEWED, [19, 17, 17]),
    ] {
        assert_at_least(score(workers, |lab| lab.bursts(&[10, 10, 20], workers, draw)), wanted);
    }
    assert_at_least(score(3, |lab| lab.bursts(&[10, 10], 3, TIGHT)), [20, 20, 20]);
}

/// The calls of a burst as `http` records them: each was sent at a time that says little of its turn.
fn raced(mut lab: Lab) -> Lab {
    for visit in &mut lab.visits {
        (visit.arrived, visit.jitter) = (lab.stream.exponential(0.015), 0.002);
    }
    lab
}

#[test]
fn calls_that_race_for_the_workers_show_them_and_make_none_up() {
    for draw in [CONSTANT, TIGHT] {
        for sizes in [[8, 8, 8], [10, 10, 20]] {
            assert_at_least(score(2, |lab| raced(lab.bursts(&sizes, 2, draw))), [19; 3]);
        }
    }
    let laws = [CONSTANT, TIGHT, UNIFORM, SKEWED, EXPONENTIAL, TWO_KINDS, WIDE];
    let found = laws.map(|draw| score(1, |lab| raced(lab.bursts(&[8, 8, 8], UNLIMITED, draw)))[0]);
    assert!(found.iter().sum::<usize>() <= 3, "{found:?} of 20 each");
}

/// Measured on a busy machine, against two workers that take a second. In the last, that varies by a tenth.
#[test]
fn real_bursts_give_their_two_workers() {
    // The milliseconds until each call was sent, had its first byte, and was heard to have ended.
    let measured: [[&[[u32; 3]]; 3]; 4] = [
        [
            &[
                [99, 1121, 1352],
                [0, 1094, 1436],
                [0, 2113, 2349],
                [187, 2337, 2536],
                [103, 3203, 3487],
                [0, 3236, 3487],
                [0, 4283, 4745],
                [0, 4431, 4745],
            ],
            &[
                [27, 1100, 1141],
                [14, 1098, 1163],
                [16, 2076, 2175],
                [3, 2053, 2179],
                [4, 3073, 3206],
                [0, 3079, 3216],
                [67, 4115, 4215],
                [0, 4101, 4238],
            ],
            &[
                [0, 1055, 1099],
                [0, 1042, 1099],
                [0, 2034, 2095],
                [0, 2014, 2095],
                [0, 3011, 3109],
                [10, 3034, 3117],
                [0, 4019, 4126],
                [0, 4058, 4166],
            ],
        ],
        [
            &[
                [0, 1041, 1215],
                [0, 1020, 1215],
                [0, 2029, 2235],
                [0, 1999, 2235],
                [173, 3129, 3295],
                [155, 3139, 3295],
                [0, 4027, 4268],
                [67, 4077, 4402],
            ],
            &[
                [0, 1049, 1227],
                [0, 1027, 1227],
                [0, 1990, 2219],
                [0, 2015, 2234],
                [0, 2968, 3232],
                [0, 2971, 3258],
                [0, 3943, 4232],
                [0, 3957, 4264],
            ],
            &[
                [0, 1074, 1160],
                [0, 1057, 1203],
                [0, 2059, 2251],
                [0, 2114, 2251],
                [142, 3123, 3285],
                [95, 3175, 3285],
                [0, 4063, 4209],
                [63, 4124, 4271],
            ],
        ],
        [
            &[
                [16, 1059, 1718],
                [0, 1070, 1740],
                [0, 2100, 2805],
                [0, 2118, 2834],
                [96, 3147, 3764],
                [19, 3119, 3844],
                [68, 4100, 4772],
                [0, 4155, 4886],
                [0, 5060, 5818],
                [0, 5138, 5901],
            ],
            &[
                [14, 1030, 1121],
                [0, 1139, 1279],
                [14, 2002, 2133],
                [7, 2156, 2267],
                [17, 3045, 3160],
                [42, 3156, 3265],
                [0, 3998, 4158],
                [0, 4114, 4306],
                [0, 5017, 5150],
                [0, 5107, 5266],
            ],
            &[
                [0, 1078, 1191],
                [0, 1023, 1367],
                [0, 2024, 2247],
                [67, 2045, 2394],
                [0, 3007, 3292],
                [63, 3109, 3372],
                [0, 4067, 4306],
                [0, 4106, 4345],
                [0, 5111, 5377],
                [0, 5196, 5471],
                [0, 6159, 6525],
                [0, 6226, 6535],
                [0, 7106, 7420],
                [0, 7189, 7541],
                [77, 8068, 8425],
                [0, 8170, 8547],
                [0, 9050, 9428],
                [0, 9155, 9552],
                [0, 10043, 10438],
                [0, 10148, 10553],
            ],
        ],
        [
            &[
                [0, 983, 1184],
                [0, 1003, 1219],
                [0, 1872, 2119],
                [48, 2097, 2316],
                [0, 2906, 3162],
                [47, 3007, 3262],
                [0, 3878, 4246],
                [0, 4040, 4323],
            ],
            &[
                [0, 817, 935],
                [79, 1190, 1272],
                [0, 1680, 1850],
                [0, 1977, 2180],
                [21, 2864, 3026],
                [17, 3116, 3279],
                [0, 3923, 4146],
                [13, 4198, 4399],
            ],
            &[
                [0, 1005, 1031],
                [0, 1050, 1112],
                [0, 1987, 2024],
                [111, 2165, 2216],
                [0, 2908, 2970],
                [0, 3160, 3239],
                [0, 4028, 4111],
                [0, 4031, 4119],
            ],
        ],
    ];
    let found = measured.map(|runs| {
        let calls = (0..).zip(runs).flat_map(|(run, calls)| calls.iter().map(move |call| (run, call)));
        let visit = |(id, (run, call)): (usize, (usize, &[u32; 3]))| {
            let [arrived, first_byte, left] = call.map(|time| f64::from(time) / 1e3);
            Visit { id, class: 0, run, arrived, left, jitter: 0.002, lag: left - first_byte, abandoned: false }
        };
        let found = servers(&Vec::from_iter(calls.enumerate().map(visit)), &[None]);
        Vec::from_iter(found.iter().map(|server| (server.workers, mean_service(server, 0))))
    });
    assert!(found.iter().all(|it| matches!(it[..], [(2, 0.9..1.15)])), "{found:?}");
}

#[test]
fn so_do_calls_that_come_at_random() {
    for (workers, draw, wanted) in [(1, EXPONENTIAL, 18), (3, SKEWED, 18), (2, WIDE, 18), (2, TWO_KINDS, 12)] {
        let lab = |mut lab: Lab| {
            for run in 0..2 {
                let calls = lab.poisson(80, 0.6 / workers as f64, 0, draw);
                lab.serve(run, workers, calls);
            }
            lab
        };
        assert_at_least(score(workers, lab), [wanted; 3]);
    }
}

#[test]
fn no_limit_is_made_up() {
    let laws = [CONSTANT, TIGHT, UNIFORM, SKEWED, EXPONENTIAL, TWO_KINDS, WIDE];
    let found = |draw| [&[10, 10, 20][..], &[20, 20]].map(|all| score(1, |lab| lab.bursts(all, UNLIMITED, draw))[0]);
    let found = laws.map(found);
    assert!(found.iter().flatten().sum::<usize>() <= 3, "{found:?} of 20 each");
}

#[test]
fn a_machine_that_stalls_neither_hides_a_limit_nor_makes_one() {
    for stall in [(0.7, 1.5), (1.2, 0.6), (1.7, 5.0)] {
        let stalled = |workers, draw| score(workers, |lab| Lab { stall, ..lab }.bursts(&[20, 10, 10], workers, draw));
        assert_at_least(stalled(2, TIGHT), [20, 20, 19]);
        assert_at_least(stalled(5, TIGHT), [18, 17, 17]);
        assert!(stalled(UNLIMITED, WIDE)[0] <= 2);
    }
}

#[test]
fn time_that_needs_no_worker_is_told_from_service() {
    let lab = |lab| Lab { overhead: 1.0, ..lab }.bursts(&[10, 10, 20], 2, TIGHT);
    assert_at_least(score(2, lab), [20, 20, 20]);
    assert!((lab(Lab::new(1)).found()[0].overheads[&0] - 1.02).abs() < 0.1);
}

#[test]
fn calls_that_all_slow_down_together_are_no_queue() {
    let mut lab = Lab::new(1);
    let [few, many]: [Draw; 2] = [|stream| stream.normal(2.5, 0.02), |stream| stream.normal(5.0, 0.02)];
    for (run, (size, draw)) in [(10, few), (10, few), (20, many)].into_iter().enumerate() {
        lab.serve(run, UNLIMITED, vec![(0.0, 0, draw); size]);
    }
    assert_eq!(shape(&lab.found()), []);
}

#[test]
fn calls_that_a_deadline_cut_off_do_not_spoil_it() {
    let mut lab = Lab::new(1).bursts(&[10, 10, 20], 2, TIGHT);
    lab.visits.iter_mut().filter(|visit| visit.left > 2.2).for_each(|it| (it.left, it.abandoned) = (2.2, true));
    let found = lab.found();
    assert!(shape(&found) == [(2, vec![0])] && (mean_service(&found[0], 0) - 0.5).abs() < 0.04);
}

#[test]
fn classes_that_wait_for_one_another_share_a_server_and_the_others_do_not() {
    const QUICK: Draw = |stream| stream.lognormal(0.1, 0.1);
    for seed in 0..5 {
        let mut lab = Lab::new(seed);
        for (run, size) in [10, 10, 20].into_iter().enumerate() {
            let saves = lab.poisson(size, 0.3, 1, QUICK);
            lab.serve(run, 2, saves.into_iter().chain(vec![(0.5, 0, TIGHT); size]));
            lab.serve(run, 3, vec![(0.5, 2, TIGHT); size]);
            let downloads = lab.poisson(size, 0.3, 3, TIGHT);
            lab.serve(run, UNLIMITED, downloads);
        }
        let found = lab.found();
        assert_eq!(shape(&found), [(2, vec![0, 1]), (3, vec![2])], "seed {seed}");
        let shared = found.iter().find(|server| server.workers == 2).unwrap();
        assert!((mean_service(shared, 0) - 0.5).abs() < 0.04 && (mean_service(shared, 1) - 0.1).abs() < 0.03);
    }
}

#[test]
fn classes_that_never_met_share_the_server_that_they_name() {
    let mut lab = Lab::new(1).bursts(&[10, 10, 20], 2, TIGHT);
    for run in 0..3 {
        lab.serve(run, 2, (0..10).map(|nth| (20.0 + f64::from(nth), 1, TIGHT)));
        lab.serve(run, 2, vec![(40.0, 2, TIGHT); 10]);
    }
    assert_eq!(shape(&servers(&lab.visits, &[Some(7), Some(7), Some(8)])), [(2, vec![0, 1]), (2, vec![2])]);
    // Of commands nothing is known but their times. Those that show the same limit are taken to share it.
    assert_eq!(shape(&lab.found()), [(2, vec![0, 2])]);
}

#[test]
fn a_large_run_is_read_in_part() {
    let found = Lab::new(1).bursts(&[2000, 50], 40, TIGHT).found();
    assert!(shape(&found) == [(40, vec![0])] && (mean_service(&found[0], 0) - 0.5).abs() < 0.02);
}
