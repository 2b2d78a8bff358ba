//! A fit as the text of its file.

use std::fmt::{self, Display};

use downbeat_config::Value;
use downbeat_core::units::{Dimension, Quantity};
use downbeat_core::{BitRate, Nanos};

use crate::law::{rounded, rounded_time};
use crate::{Fit, Law, MachineFit, ServerFit, Timing};

const PAIRS_IN_A_LINE: usize = 5;

fn key(f: &mut fmt::Formatter, name: &str, value: Option<impl Display>) -> fmt::Result {
    value.map_or(Ok(()), |value| writeln!(f, "{name} = {value}"))
}

fn quoted(text: impl Display) -> Value {
    text.to_string().into()
}

fn percent(share: f64) -> Value {
    quoted(Quantity::new(rounded(share), Dimension::Share))
}

fn law(law: &Law) -> String {
    let Law::Percentiles(points) = law else { return quoted(law).to_string() };
    let pair = |&(share, time): &_| format!(" [{}, {}],", percent(share), quoted(rounded_time(time)));
    let lines =
        points.chunks(PAIRS_IN_A_LINE).map(|pairs| format!(" {}\n", pairs.iter().map(pair).collect::<String>()));
    format!("[\n{}]", lines.collect::<String>())
}

impl Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        key(f, "start_delay", Some(quoted(rounded_time(self.start_delay))))?;
        key(f, "transfer_delay", Some(quoted(rounded_time(self.transfer_delay))))?;
        for ServerFit { name, workers } in &self.servers {
            writeln!(f, "\n[[server]]")?;
            key(f, "name", Some(quoted(name)))?;
            key(f, "workers", Some(workers))?;
        }
        for (action, timings) in &self.timings {
            for timing in timings {
                let Timing { part, duration, overhead, load, failure_rate, fails_after, uses_speed, sleeps, .. } =
                    timing;
                writeln!(f)?;
                timing.basis.lines().try_for_each(|line| writeln!(f, "# {line}"))?;
                writeln!(f, "[[action]]")?;
                key(f, "name", (!action.is_empty()).then(|| quoted(action)))?;
                key(f, "operation", part.operation.as_ref().map(quoted))?;
                key(f, "nth", part.nth)?;
                key(f, "step", part.step.as_ref().map(quoted))?;
                key(f, "duration", Some(law(duration)))?;
                key(f, "server", timing.server.as_ref().map(quoted))?;
                key(f, "overhead", (*overhead > Nanos::ZERO).then(|| quoted(rounded_time(*overhead))))?;
                key(f, "load", load.map(|load| load.calls))?;
                key(f, "slows", load.and_then(|load| load.slows.then_some(true)))?;
                key(f, "up", timing.up.as_ref())?;
                key(f, "down", timing.down.as_ref())?;
                key(f, "failure_rate", Some(percent(*failure_rate)))?;
                key(f, "fails_after", fails_after.as_ref().map(law))?;
                key(f, "uses_speed", (!uses_speed).then_some(false))?;
                key(f, "sleeps", *sleeps)?;
            }
        }
        for MachineFit { name, speed, speed_sigma, link_rate, background } in &self.machines {
            writeln!(f, "\n[[machine]]")?;
            key(f, "name", Some(quoted(name)))?;
            key(f, "speed", speed.map(rounded))?;
            key(f, "speed_sigma", speed_sigma.map(rounded))?;
            key(f, "link_rate", link_rate.map(|rate| quoted(BitRate(rounded(rate.0 as f64) as u64))))?;
            key(f, "background", background.map(percent))?;
        }
        Ok(())
    }
}
