//! How far a dry run is from a real one.

use std::collections::BTreeMap;

use downbeat_core::Nanos;
use downbeat_store::Sym;
use serde::Serialize;

use crate::laws::nanos;
use crate::{Observed, median};

/// A quicker step is mostly noise.
pub const SHORTEST_STEP: Nanos = Nanos::millis(100);

#[derive(Debug, Serialize)]
pub struct Accuracy {
    pub run: String,
    pub total: Miss,
    /// By `file:line` and label: the median member's time, and its median over the times that the step ran.
    pub steps: BTreeMap<String, Miss>,
}

/// A real time, and what dry runs gave without the fit and with it. One that never got there gave zero.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Miss {
    pub real_ns: Nanos,
    pub before_ns: Nanos,
    pub after_ns: Nanos,
}

impl Miss {
    /// Before and after, as shares of the real time.
    pub fn errors(&self) -> [f64; 2] {
        [self.before_ns, self.after_ns].map(|time| time.0 as f64 / self.real_ns.0.max(1) as f64 - 1.0)
    }
}

pub fn step_medians(run: &Observed) -> BTreeMap<String, Nanos> {
    let mut sites: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for step in run.steps.values() {
        sites.entry((step.file, step.line, step.label)).or_default().extend(step.median_ns.map(|time| time.0 as f64));
    }
    let site = |((file, line, label), times): ((Sym, u32, Sym), Vec<f64>)| {
        Some((format!("{}:{line} {}", &run.names[file], &run.names[label]), nanos(median(times)?)))
    };
    sites.into_iter().filter_map(site).collect()
}

impl Accuracy {
    pub fn new(run: &str, real: &Observed, before: &Observed, after: &Observed) -> Self {
        let total = Miss { real_ns: real.duration, before_ns: before.duration, after_ns: after.duration };
        let dry = [before, after].map(step_medians);
        let steps = step_medians(real).into_iter().filter(|&(_, time)| time >= SHORTEST_STEP).map(|(site, real_ns)| {
            let [before_ns, after_ns] = dry.each_ref().map(|all| all.get(&site).copied().unwrap_or_default());
            (site, Miss { real_ns, before_ns, after_ns })
        });
        Self { run: run.into(), total, steps: steps.collect() }
    }

    /// The step that the fit is furthest from.
    pub fn worst_step(&self) -> Option<(&String, &Miss)> {
        self.steps.iter().max_by(|a, b| a.1.errors()[1].abs().total_cmp(&b.1.errors()[1].abs()))
    }
}
