//! Holding one real run of a score against its dry runs.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::harness::Desk;
use crate::score::Score;
use crate::story::Story;

/// A real run is compared with up to this many dry ones. All but the first lag at random.
const DRY_RUNS: usize = 200;
const TRIES: usize = 3;

pub struct Trial<'a> {
    pub desk: &'a Desk,
    /// The commands that play a score for real, and dry.
    pub real: &'a str,
    pub dry: &'a str,
    pub assert_clean: &'a dyn Fn(),
}

pub fn seeds(sample: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("DIFFERENTIAL_SEEDS") else { return sample };
    let (start, end) = text.split_once("..").expect("seeds are written as 0..300");
    start.parse().unwrap()..end.parse().unwrap()
}

impl Trial<'_> {
    fn play(&self, command: &str, score: &Score, lag: Option<&str>) -> Story {
        static IMAGES: AtomicU32 = AtomicU32::new(0);
        let text = score.text(lag);
        self.desk.write("s.score", &text);
        let image = IMAGES.fetch_add(1, Ordering::Relaxed);
        let mut run = self.desk.play(&format!("{command} --set image=v{}.{image}", std::process::id()), "s.score");
        let code = run.exit_code();
        assert!([0, 1, 3].contains(&code), "`{command}` exits {code} on\n{text}\n{}", run.said());
        let story = Story::of(&run, code, score.medium.slack());
        std::fs::remove_dir_all(&run.folder).unwrap();
        story
    }

    /// Plays a score, and says how that differs from its `dry` runs, of which it makes more as they are needed.
    fn differences(&self, score: &Score, dry: &mut Vec<Story>) -> Vec<String> {
        let (story, lags) = (self.play(self.real, score, None), score.medium.lags());
        (self.assert_clean)();
        loop {
            if !dry.is_empty() && (story.differences(dry).is_empty() || dry.len() == DRY_RUNS) {
                return story.differences(dry);
            }
            let lag = (!dry.is_empty()).then(|| lags[dry.len() % lags.len()]);
            dry.push(self.play(&format!("{} --seed {}", self.dry, dry.len() + 1), score, lag));
        }
    }

    /// How many tries it took to agree, or how the last one differed.
    pub fn compare(&self, score: &Score, dry: &mut Vec<Story>) -> Result<usize, Vec<String>> {
        let mut differences = Vec::new();
        for tries in 1..=TRIES {
            differences = self.differences(score, dry);
            if differences.is_empty() {
                return Ok(tries);
            }
        }
        Err(differences)
    }
}
