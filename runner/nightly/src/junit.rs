//! A night's junit.xml: a suite for each job.

use std::path::Path;

use downbeat_core::Nanos;
use downbeat_store::junit::{Case, Junit};
use downbeat_store::{Error, write_whole};

use crate::NightOutcome;
use crate::outcome::TestOutcome;

/// The name of a case that stands for trouble, and for no test.
const TROUBLE: &str = "Downbeat";

pub fn write(night: &NightOutcome, path: &Path) -> Result<(), Error> {
    let mut junit = Junit::new(&night.plan, &night.started_at, night.allow_losses);
    if let Some(trouble) = &night.trouble {
        junit.suite(&night.plan, [("build", night.build.as_str())]);
        junit.error(&[&night.plan], TROUBLE, trouble);
    }
    for job in &night.jobs {
        let (seed, build) = (night.seed.to_string(), night.judge(&job.tests));
        junit.suite(&job.name, [("mode", job.mode.as_str()), ("seed", &seed), ("build", build.as_str())]);
        job.tests.iter().for_each(|test| add(&mut junit, &job.name, test));
        job.trouble.iter().for_each(|trouble| junit.error(&[&job.name], TROUBLE, trouble));
    }
    write_whole(path, junit.to_string().map_err(Error::writing(path))?.as_bytes())
}

fn add(junit: &mut Junit, job: &str, test: &TestOutcome) {
    let source = test.source.as_ref();
    junit.case(&Case {
        class: &Vec::from_iter([Some(job), test.suite.as_deref(), test.usecase.as_deref()].into_iter().flatten()),
        name: &test.name,
        verdict: test.verdict,
        message: test.message.as_deref().or(Some(test.word()).filter(|_| source.is_none())),
        details: &test.details,
        time: if test.surrounds { Nanos::ZERO } else { test.duration_ns },
        dropped: &test.dropped,
        properties: &[
            ("requirement", test.requirement.as_deref()),
            ("lab", source.map(|source| &*source.lab)),
            (if test.reused { "reused_from" } else { "run" }, source.map(|source| &*source.run)),
            ("fingerprint", source.and_then(|source| source.fingerprint.as_deref())),
        ],
    });
}
