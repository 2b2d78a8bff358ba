//! `utilization`, `durations`, `delivery` and `recorded`: the test's results so far, as a score reads them.

use std::collections::BTreeSet;

use downbeat_core::record::{Ending, Level, LinkKind, Record, Sample, Transfer, kinds};
use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{ComponentId, Coverage, Kind, Name, TestId};
use downbeat_diagnostic::Span;
use downbeat_operations::Presence;
use downbeat_score::library::{Arguments, Builtin};
use downbeat_score::{Doubt, Group, Misuse, Value};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::distribution::Distribution;
use crate::run::Run;

/// Only what the score's summaries could ask for is kept.
#[derive(Default)]
pub struct Samples {
    /// By link, and whether it is an access point's channel.
    utilization: FxHashMap<Key, Series>,
    /// By member, and whether it was the receiver.
    delivery: FxHashMap<Key, Series>,
    durations: FxHashMap<Name, Series>,
    recorded: FxHashMap<Name, Series>,
    /// Of every recorded series, where the name of one in doubt is not known.
    recorded_doubt: Doubt,
}

#[derive(Clone, Default)]
struct Series {
    samples: Distribution,
    /// Counts the samples that have no value too.
    coverage: Coverage,
    dimension: Option<Dimension>,
    doubt: Doubt,
}

impl Series {
    fn add_share(&mut self, share: Option<f64>, weight: f64) {
        self.coverage.add(share.is_some());
        share.into_iter().for_each(|share| self.samples.add(share, weight));
    }

    fn add(&mut self, value: Quantity, doubt: Doubt) -> Result<(), Dimension> {
        let dimension = *self.dimension.get_or_insert(value.dimension);
        self.samples.add(value.as_dimension(dimension).ok_or(dimension)?, 1.0);
        self.doubt = self.doubt.max(doubt);
        Ok(())
    }
}

impl Samples {
    fn add_sample(&mut self, sample: &Sample) {
        let link = (sample.link, sample.kind == LinkKind::Wifi);
        self.utilization.entry(link).or_default().add_share(sample.utilization, sample.interval.0 as f64);
    }

    fn add_transfer(&mut self, transfer: &Transfer) {
        for end in [(transfer.receiver, true), (transfer.sender, false)] {
            self.delivery.entry(end).or_default().add_share(transfer.delivery(), 1.0);
        }
    }
}

impl Run<'_> {
    fn uses(&self, summary: Builtin) -> bool {
        self.program.uses.contains(&summary)
    }

    /// The file's test spans the run, so it sees the rows of every other.
    fn sample(&self, test: TestId, mut add: impl FnMut(&mut Samples)) {
        add(&mut self.tests.file.samples.borrow_mut());
        if let Some(current) = self.tests.inner().filter(|current| current.head.id == test) {
            add(&mut current.samples.borrow_mut());
        }
    }

    pub fn summarise(&self, record: &Record) {
        match record {
            Record::Sample(sample) if self.uses(Builtin::Utilization) => {
                self.sample(sample.test, |samples| samples.add_sample(sample))
            }
            Record::Transfers(place, transfers) if self.uses(Builtin::Delivery) => {
                self.sample(place.test, |samples| transfers.iter().for_each(|transfer| samples.add_transfer(transfer)));
            }
            Record::Action(action) if action.outcome == Ending::Ok && self.uses(Builtin::Durations) => {
                let doubt = if action.assumed {
                    Doubt::Guessed
                } else {
                    self.loads.doubt_since(action.component, action.start)
                };
                self.sample(action.place.test, |samples| {
                    let _ = samples
                        .durations
                        .entry(action.name.clone())
                        .or_default()
                        .add((action.end - action.start).into(), doubt);
                });
            }
            _ => {}
        }
    }
}

impl Context<'_> {
    /// Adds to `recorded(name)`.
    pub fn sample_metric(&self, name: &Name, value: Quantity) -> Result<(), Misuse> {
        let mut result = Ok(());
        if self.run.uses(Builtin::Recorded) {
            let doubt = self.strand.doubt.get();
            self.run.sample(self.test.head.id, |samples| {
                result = samples.recorded.entry(name.clone()).or_default().add(value, doubt)
            });
        }
        result.map_err(|before| {
            Misuse::of_value(format!("`{name}` was {} before, and is {} now", before.noun(), value.dimension.noun()))
        })
    }

    /// For a series that might have had other samples. `None` stands for any series.
    pub fn doubt_metric(&self, name: Option<&Name>, doubt: Doubt) {
        self.run.sample(self.test.head.id, |samples| {
            let own = match name {
                Some(name) => &mut samples.recorded.entry(name.clone()).or_default().doubt,
                None => &mut samples.recorded_doubt,
            };
            *own = doubt.max(*own);
        });
    }

    pub async fn summary(&self, arguments: &Arguments, span: Span) -> Value {
        let named = |all: &FxHashMap<Name, Series>| all.get(&*arguments.at(0).to_string()).cloned().unwrap_or_default();
        let series = match (arguments.builtin, arguments.group()) {
            (Builtin::Utilization, Some(group)) => self.utilization(group).await,
            (Builtin::Delivery, Some(group)) => self.delivery(group).await,
            (Builtin::Durations, _) => {
                Series { dimension: Some(Dimension::Duration), ..named(&self.test.samples.borrow().durations) }
            }
            _ => {
                let samples = self.test.samples.borrow();
                let series = named(&samples.recorded);
                Series { doubt: series.doubt.max(samples.recorded_doubt), ..series }
            }
        };
        if let Some(few) = series.coverage.caveat("samples") {
            let message = format!("{} has {few}", self.run.sources.text(span));
            self.incident(kinds::FEW_SAMPLES, Level::Warning, self.located(&message, span));
        }
        let dimension = series.dimension.unwrap_or(Dimension::Number);
        downbeat_score::Record::summary(series.samples.count, series.samples.figures(), dimension, series.doubt).into()
    }

    /// An access point stands for its channel, a wireless laptop for its access point's, and the rest for their wires.
    async fn utilization(&self, group: &Group) -> Series {
        let (lab, mut open) = (self.run.lab, Samples::default());
        self.run.peek().await.0.iter().for_each(|sample| open.add_sample(sample));
        let link = |&id: &ComponentId| {
            lab[id].station().map_or((id, lab[id].kind == Kind::AccessPoint), |own| (own.access_point, true))
        };
        let links: BTreeSet<_> = group.members.iter().map(link).collect();
        let series = merged([&self.test.samples.borrow().utilization, &open.utilization], links.iter().copied());
        let presence = &self.run.config.presence;
        // Real traffic goes around simulated air, and simulated traffic around real air.
        let is_simulated = |id: ComponentId| matches!(presence[id.index()], Presence::Simulated | Presence::Emulated);
        let bypassed = |id: ComponentId| {
            lab.ids().any(|other| {
                is_simulated(other) != is_simulated(id)
                    && lab[other].station().is_some_and(|own| own.access_point == id)
            })
        };
        let doubtful = links.iter().any(|&(id, _)| presence[id.index()] == Presence::Assumed || bypassed(id));
        Series { doubt: if doubtful { Doubt::Guessed } else { Doubt::None }, ..series }
    }

    /// One sample for each transfer to a member, or, if there is none, from one.
    async fn delivery(&self, group: &Group) -> Series {
        self.run.traffic_settled().await;
        let mut open = Samples::default();
        self.run.peek().await.1.iter().for_each(|transfer| open.add_transfer(transfer));
        let so_far = self.test.samples.borrow();
        let side =
            |received| merged([&so_far.delivery, &open.delivery], group.members.iter().map(|&id| (id, received)));
        Some(side(true)).filter(|received| received.coverage.total > 0).unwrap_or_else(|| side(false))
    }
}

type Key = (ComponentId, bool);

fn merged(maps: [&FxHashMap<Key, Series>; 2], keys: impl Iterator<Item = Key>) -> Series {
    let mut all = Series { dimension: Some(Dimension::Share), ..Series::default() };
    for one in keys.flat_map(|key| maps.map(|map| map.get(&key))).flatten() {
        all.samples.merge(&one.samples);
        all.coverage = [all.coverage, one.coverage].into_iter().sum();
    }
    all
}
