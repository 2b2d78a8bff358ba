//! What standard error shows while runs go: news, the line that says where a run is, and the bar that counts runs.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use downbeat_conductor::Conductor;
use downbeat_core::{Lab, Nanos};
use downbeat_run::{Audience, Meter, News, ProgressLine};
use downbeat_store::text;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output;

const PERIOD: Duration = Duration::from_millis(100);

struct StatusLine<'a> {
    lab: &'a Lab,
    line: ProgressBar,
    shown_at: Instant,
}

impl<'a> StatusLine<'a> {
    fn on_terminal(lab: &'a Lab) -> Option<Self> {
        let style = ProgressStyle::with_template("{spinner} {wide_msg}").expect("a valid template");
        let line = || ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        std::io::stderr().is_terminal().then(|| Self { lab, line: line(), shown_at: Instant::now() })
    }

    fn show(&mut self, conductor: &Conductor, now: Nanos) {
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

pub struct Terminal;

impl Audience for Terminal {
    fn tell(&self, news: News) {
        let is_watched = std::io::stderr().is_terminal();
        output::note(match news {
            News::Waiting(why) => format!("waiting, since {why}"),
            News::Watchable(card) if is_watched => format!("Watch: {}", card.link()),
            // Others may read the file or the CI log that this goes to.
            News::Watchable(card) => format!("Watch: {}, by the link from `downbeat ctl link`", card.url),
            News::NoApi(why) => format!("warning: `ctl` cannot reach this run: {why}"),
            // cron would mail these.
            _ if !is_watched => return,
            News::Resuming(night) => text::one_line(&format!("resuming {}", night.display())),
            News::JobWaiting { job, why } => text::one_line(&format!("{job}: waiting, since {why}")),
            News::JobRunning { job, lab, tests } => {
                text::one_line(&format!("{job}: running {} on {lab}", text::counted(tests as u64, "test")))
            }
        });
    }

    fn progress_line<'a>(&self, lab: &'a Lab) -> Option<ProgressLine<'a>> {
        let mut progress = StatusLine::on_terminal(lab)?;
        Some(Box::new(move |conductor, now| progress.show(conductor, now)))
    }
}

/// It shows only on a terminal, and goes when it is dropped.
pub struct RunBar(ProgressBar);

impl RunBar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs, {eta} left  {wide_msg}");
        Self(ProgressBar::new(0).with_style(style.expect("a valid template")).with_finish(ProgressFinish::AndClear))
    }
}

impl Meter for RunBar {
    fn expect(&self, runs: usize) {
        self.0.inc_length(runs as u64);
    }

    fn made_one(&self) {
        self.0.inc(1);
    }

    fn trying(&self, values: &str) {
        self.0.set_message(values.to_owned());
    }
}
