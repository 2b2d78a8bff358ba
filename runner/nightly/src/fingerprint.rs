//! What a test's result depends on.

use std::collections::BTreeMap;

use downbeat_core::record::{Host, TestHead};
use downbeat_diagnostic::suggestion;
use downbeat_run::Carrier;
use downbeat_run::files::digest;

use crate::build::Build;
use crate::prospect::{Prospect, Survey};
use crate::{Error, NightlyJob, Plan};

/// The memory that a kernel leaves free differs a little from boot to boot.
const MEMORY_STEP: u64 = 256 << 20;

/// A test's suite, use case and name. The statements outside any test have none.
pub type Path = String;

pub fn path(suite: Option<&str>, usecase: Option<&str>, name: &str) -> Path {
    format!("{}/{}/{name}", suite.unwrap_or_default(), usecase.unwrap_or_default())
}

pub fn path_of(head: &TestHead) -> Path {
    path(head.suite.as_deref(), head.usecase.as_deref(), &head.name)
}

/// The tests of one path, which run or are reused together.
#[derive(Default)]
pub struct Unit {
    pub path: Path,
    /// `None` for a score without tests.
    pub head: Option<TestHead>,
    pub count: usize,
    /// The identity of each part that can change its result.
    pub parts: BTreeMap<String, String>,
}

/// In the order that they run.
pub fn units(job: &NightlyJob, prospect: &Prospect, build: &Build) -> Result<Vec<Unit>, Error> {
    if prospect.tests.is_empty() {
        return Ok(vec![Unit { count: 1, parts: build.reach(build.names()), ..Unit::default() }]);
    }
    let (mut units, mut places) = (Vec::new(), BTreeMap::new());
    let mut carried = BTreeMap::<Carrier, BTreeMap<String, String>>::new();
    for test in &prospect.tests {
        let (head, path) = (&test.head, path_of(&test.head));
        if let Some(part) = test.covers.iter().find(|part| !build.0.contains_key(*part)) {
            let (test, hint) = (head.name.to_string(), suggestion(part, build.names()).unwrap_or_default());
            return Err(Error::UnknownPart { test, job: job.name.clone(), part: part.clone(), hint });
        }
        let names: Vec<_> =
            [&head.suite, &head.usecase].into_iter().flatten().chain([&head.name]).map(|it| &**it).collect();
        let whole = names.join("/");
        let mut covers = job.coverage.of(names.into_iter().chain([&*whole]));
        covers.extend(test.covers.iter().map(String::as_str));
        let place = *places.entry(path.clone()).or_insert_with(|| {
            units.push(Unit { path, head: Some(head.clone()), ..Unit::default() });
            units.len() - 1
        });
        units[place].count += 1;
        units[place].parts.extend(if covers.is_empty() { build.reach(build.names()) } else { build.reach(covers) });
        // What can change a variable can change the tests that read it.
        let (usage, parts) = (prospect.sharing.of(test), &mut units[place].parts);
        parts.extend(
            usage
                .reads
                .iter()
                .filter_map(|carrier| carried.get(carrier))
                .flatten()
                .map(|(a, b)| (a.clone(), b.clone())),
        );
        usage.writes.iter().for_each(|carrier| carried.entry(*carrier).or_default().extend(parts.clone()));
    }
    Ok(units)
}

/// What all of a job's tests on one lab have in common. Every machine counts, since the seed moves the roles around.
pub fn setting(plan: &Plan, prospect: &Prospect, survey: &Survey) -> String {
    let machines = survey.machines.iter().map(|(name, host)| (name, host.as_ref().ok().map(lasting)));
    let machines: Vec<_> = machines.collect();
    // A pass of an older format was judged by older rules. In format 1 it may have been short of a machine.
    digest(&(
        env!("CARGO_PKG_VERSION"),
        downbeat_store::FORMAT,
        &prospect.inputs,
        prospect.lab.mode,
        plan.seed,
        machines,
    ))
}

/// Hardware and system, without the name or the clock.
fn lasting(host: &Host) -> Host {
    let memory_bytes = host.memory_bytes.map(|bytes| bytes.div_ceil(MEMORY_STEP));
    Host { hostname: None, memory_bytes, clock_offset: None, clock_drift_ppm: None, clock_error: None, ..host.clone() }
}

impl Unit {
    pub fn fingerprint(&self, setting: &str) -> String {
        digest(&(setting, &self.path, self.count, &self.parts))
    }
}
