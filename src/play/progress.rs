//! The line that says where a run is, and who a step is waiting for.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use downbeat_conductor::Conductor;
use downbeat_core::{Lab, Nanos};
use downbeat_store::text;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const PERIOD: Duration = Duration::from_millis(100);

pub struct Progress<'a> {
    lab: &'a Lab,
    line: ProgressBar,
    shown_at: Instant,
}

impl<'a> Progress<'a> {
    pub fn on_terminal(lab: &'a Lab) -> Option<Self> {
        let style = ProgressStyle::with_template("{spinner} {wide_msg}").expect("a valid template");
        let line = || ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        std::io::stderr().is_terminal().then(|| Self { lab, line: line(), shown_at: Instant::now() })
    }

    pub fn show(&mut self, conductor: &Conductor, now: Nanos) {
        if self.shown_at.elapsed() < PERIOD {
            return;
        }
        self.shown_at = Instant::now();
        let progress = conductor.progress();
        let step = progress.step.map_or(String::new(), |step| {
            let (done, missing) = (step.members - step.waiting_for.len(), self.lab.some_names(&step.waiting_for));
            format!("  line {}: {done}/{} done, waiting for {missing}  {}", step.line, step.members, step.label)
        });
        self.line.set_message(text::one_line(&format!("{}  {}{step}", text::clock(now), progress.test)));
        self.line.tick();
    }
}
