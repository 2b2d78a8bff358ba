//! A calibration as people read it, and as its file.

use std::fmt::{self, Display, Write};

use downbeat_fit::{Load, MachineFit, TimedCalls, Timing};
use downbeat_store::text::{counted, duration, number, one_line, percent, rate, size, some_of};

use crate::accuracy::SHORTEST_STEP;
use crate::{Calibration, Miss};

const MOST_MACHINES: usize = 12;

pub fn title(action: &str, TimedCalls { operation, nth, step }: &TimedCalls) -> String {
    let words = [
        (!action.is_empty()).then(|| action.to_owned()),
        operation.as_ref().map(|operation| operation.to_string()),
        nth.map(|nth| format!("#{nth}")),
        step.as_ref().map(|step| format!("in `{step}`")),
    ];
    one_line(&words.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

impl Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [before, after] = self.errors().map(|error| error * 100.0);
        write!(f, "{:>11} {before:>+9.1}% {after:>+8.1}%", duration(self.real_ns))
    }
}

fn describe_timing(Timing { duration: law, server, overhead, load, down, basis, .. }: &Timing) -> String {
    let limit = |Load { calls, slows }| match slows {
        true => format!(", perhaps near a limit with {calls} at once"),
        false => format!(", no limit seen with {calls} at once"),
    };
    let parts = [
        server.as_ref().map(|server| format!(" on a worker of {}", one_line(server))),
        (overhead.0 > 0).then(|| format!(" and {} besides", duration(*overhead))),
        down.as_ref().map(|down| format!(", a reply of {}", size(down.mean()))),
        load.filter(|_| server.is_none()).map(limit),
    ];
    format!("{law}{} ({basis})", parts.into_iter().flatten().collect::<String>())
}

fn describe(MachineFit { name, speed, speed_sigma, link_rate, background }: &MachineFit) -> String {
    let parts = [
        speed.map(|speed| format!("speed {}", number(speed))),
        speed_sigma.map(|sigma| format!("spread by {}", percent(sigma))),
        link_rate.map(|link| format!("link {}", rate(link.0 as f64))),
        background.map(|share| format!("background {}", percent(share))),
    ];
    format!("{}: {}", one_line(name), parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

impl Calibration {
    /// What is missing from the fit, and its error.
    fn limits(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        if !self.not_fitted.is_empty() {
            writeln!(text, "\nNot fitted:")?;
            self.not_fitted.iter().try_for_each(|why| writeln!(text, "  {}", one_line(why)))?;
        }
        if self.accuracy.is_empty() {
            return Ok(text + "\nThe error is unknown: no run was wholly real and ran to its end.\n");
        }
        writeln!(
            text,
            "\nError on runs that were left out in turn, and on their worst step of {SHORTEST_STEP} or more:"
        )?;
        writeln!(text, "  {:>11} {:>10} {:>9}", "real", "unfitted", "fitted")?;
        for accuracy in &self.accuracy {
            writeln!(text, "  {}  {}", accuracy.total, one_line(&accuracy.run))?;
            accuracy
                .worst_step()
                .iter()
                .try_for_each(|(site, miss)| writeln!(text, "  {miss}    {}", one_line(site)))?;
        }
        Ok(text)
    }

    pub fn file(&self) -> String {
        let runs = one_line(&some_of(&self.runs, 10));
        let header = format!("Made by `downbeat calibrate` from {runs}.\n{}", self.limits().expect("it is a String"));
        let comments: String = header.lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect();
        format!("{comments}\n{}", self.fit)
    }
}

impl Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fit = &self.fit;
        writeln!(f, "Fitted to {}:", counted(self.runs.len() as u64, "run"))?;
        for (action, timing) in fit.timings.iter().flat_map(|(action, all)| all.iter().map(move |it| (action, it))) {
            writeln!(f, "  {}: {}", title(action, &timing.part), describe_timing(timing))?;
        }
        for server in &fit.servers {
            writeln!(f, "  {}: {}", one_line(&server.name), counted(server.workers.into(), "worker"))?;
        }
        let machines: Vec<_> = fit.machines.iter().map(describe).collect();
        machines.iter().take(MOST_MACHINES).try_for_each(|machine| writeln!(f, "  {machine}"))?;
        if let Some(more @ 1..) = machines.len().checked_sub(MOST_MACHINES) {
            writeln!(f, "  and {}", counted(more as u64, "more machine"))?;
        }
        let [start, transfer] = [fit.start_delay, fit.transfer_delay].map(duration);
        writeln!(f, "  delays: {start} for each member that starts a step, {transfer} for each transfer")?;
        f.write_str(&self.limits()?)
    }
}
