//! The tally of calls.parquet: each call's values and what came of it, in a few bytes.

use std::collections::BTreeMap;

use downbeat_core::record::{CallClass, Origin};
use serde::{Deserialize, Serialize};

use crate::rows::CallRow;
use crate::{Names, Sym, text};

/// Calls beyond this many in a run are counted, but take no part in explaining failures.
const MOST_CALLS: usize = 2_000_000;
const MOST_MESSAGES: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct Trials {
    /// By `test_id` and action.
    pub trials: BTreeMap<(u32, Sym, Origin), Trial>,
    kept: usize,
}

/// The calls that one test made of one action.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// By [`CallClass`].
    pub classes: [u64; 5],
    pub failures: u64,
    pub assumed: u64,
    /// Each value that was tried, numbered as in `values`.
    pub arguments: Vec<Argument>,
    /// The values of all kept calls, end to end.
    values: Vec<u32>,
    calls: Vec<Kept>,
    spellings: Names,
    pub messages: Names,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    pub parameter: String,
    pub value: String,
    pub valid: bool,
}

#[derive(Clone, Debug)]
struct Kept {
    /// Where its values end.
    end: usize,
    ok: bool,
    failure: Option<Box<FailedCall>>,
}

#[derive(Clone, Debug)]
pub struct FailedCall {
    pub symptom: Symptom,
    pub call: Box<str>,
    pub message: Option<Sym>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symptom {
    pub class: CallClass,
    pub signal: Option<i32>,
    pub service_died: bool,
}

/// One call. If it is neither `ok` nor a failure, it rightly refused an invalid value.
#[derive(Clone, Copy)]
pub struct Tried<'a> {
    pub values: &'a [u32],
    pub ok: bool,
    pub failure: Option<&'a FailedCall>,
}

impl Trials {
    pub fn add(&mut self, row: &CallRow) {
        let trial = self.trials.entry((row.test_id, row.action, row.origin)).or_default();
        trial.classes[row.class as usize] += 1;
        trial.failures += u64::from(row.failure);
        trial.assumed += u64::from(row.assumed);
        if self.kept < MOST_CALLS {
            self.kept += 1;
            trial.keep(row);
        }
    }
}

impl Trial {
    fn keep(&mut self, row: &CallRow) {
        let arguments: BTreeMap<String, String> = serde_json::from_str(&row.arguments).unwrap_or_default();
        let invalid: Vec<String> = serde_json::from_str(&row.invalid).unwrap_or_default();
        for (parameter, value) in arguments {
            let valid = !invalid.contains(&parameter);
            let number = self.spellings.intern(&[&*parameter, if valid { "=" } else { "!" }, &value].concat());
            if number.index() == self.arguments.len() {
                self.arguments.push(Argument { parameter, value, valid });
            }
            self.values.push(number.0);
        }
        let failure = row.failure.then(|| {
            let message = row.message.as_ref().filter(|_| self.messages.all().len() < MOST_MESSAGES);
            Box::new(FailedCall {
                symptom: Symptom { class: row.class, signal: row.signal, service_died: row.service_died },
                call: row.call.as_str().into(),
                message: message.map(|message| self.messages.intern(&text::cut(message, 300))),
            })
        });
        self.calls.push(Kept { end: self.values.len(), ok: row.class == CallClass::Ok, failure });
    }

    pub fn calls(&self) -> impl Iterator<Item = Tried<'_>> + Clone {
        let starts = [0].into_iter().chain(self.calls.iter().map(|call| call.end));
        self.calls.iter().zip(starts).map(|(call, start)| Tried {
            values: &self.values[start..call.end],
            ok: call.ok,
            failure: call.failure.as_deref(),
        })
    }
}
