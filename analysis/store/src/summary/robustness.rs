//! What came of each robustness test.

use std::fmt::{self, Display, Formatter};

use downbeat_core::record::{CallClass, Origin};
use serde::{Deserialize, Serialize};

use super::faults::explain;
use crate::tally::{Argument, Symptom};
use crate::text::{cut, whole};
use crate::{Manifest, Names, Tally};

/// The calls that one test made of one action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Robustness {
    pub test: Option<String>,
    pub action: String,
    pub origin: Origin,
    pub ok: u64,
    pub errors: u64,
    pub crashes: u64,
    pub timeouts: u64,
    #[serde(default)]
    pub untested: u64,
    /// The crashes, timeouts and untested calls, and the errors on valid values.
    pub failures: u64,
    /// Calls that only pretended, and so tested nothing.
    pub assumed: u64,
    pub faults: Vec<Fault>,
}

/// Failures with the same symptom, and the values that they have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    #[serde(flatten)]
    pub symptom: Symptom,
    pub values: Vec<Argument>,
    pub failures: u64,
    /// All calls that had those values.
    pub calls: u64,
    /// The id and message of one of the failures, and the command that makes only that call, from the run's folder.
    pub call: String,
    pub message: Option<String>,
    pub replay: Option<String>,
}

pub fn summarise(run: &Manifest, tally: &Tally, names: &Names) -> Vec<Robustness> {
    let trials = tally.trials.trials.iter().map(|(&(test_id, action, origin), trial)| {
        let test = tally.tests.get(&test_id);
        let path = test.filter(|_| test_id > 0).map(|test| {
            let parts = [test.suite, test.usecase, Some(test.test)].into_iter().flatten();
            parts.map(|part| &names[part]).collect::<Vec<_>>().join("/")
        });
        let faults = explain(trial).into_iter().map(|found| Fault {
            symptom: found.example.symptom,
            values: found.values.iter().map(|&value| trial.arguments[value as usize].clone()).collect(),
            failures: found.failures,
            calls: found.calls,
            call: found.example.call.to_string(),
            message: found.example.message.map(|message| trial.messages[message].into()),
            replay: run.replay_call(path.as_deref(), &found.example.call),
        });
        let [ok, errors, crashes, timeouts, untested] = trial.classes;
        let (test, action) = (test.map(|test| names[test.test].into()), names[action].into());
        let (failures, assumed, faults) = (trial.failures, trial.assumed, faults.collect());
        Robustness { test, action, origin, ok, errors, crashes, timeouts, untested, failures, assumed, faults }
    });
    trials.collect()
}

impl Robustness {
    pub fn calls(&self) -> u64 {
        self.ok + self.errors + self.crashes + self.timeouts + self.untested
    }
}

impl Fault {
    /// Such as `when size = "-1" (invalid) and mode = "fast"`.
    pub fn condition(&self) -> String {
        let values = self.values.iter().map(|Argument { parameter, value, valid }| {
            format!("{parameter} = {:?}{}", cut(value, 60), if *valid { "" } else { " (invalid)" })
        });
        match values.collect::<Vec<_>>().join(" and ") {
            values if !values.is_empty() => format!("when {values}"),
            _ if self.failures == self.calls => "whatever the values".into(),
            _ => "with no values in common".into(),
        }
    }

    /// Such as `6 of 8 such calls`.
    pub fn frequency(&self) -> String {
        format!(
            "{} of {}{} calls",
            whole(self.failures),
            whole(self.calls),
            if self.values.is_empty() { "" } else { " such" }
        )
    }
}

impl Display for Symptom {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.class {
            _ if self.service_died => f.write_str("the service died"),
            CallClass::Error => f.write_str("error on valid values"),
            class => class.fmt(f),
        }?;
        self.signal.map_or(Ok(()), |signal| write!(f, " (signal {signal})"))
    }
}
