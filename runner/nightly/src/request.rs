//! A night from its plan's file to its message. However it ends, no page or JUnit file is left with an older verdict.

use std::path::{Path, PathBuf};

use downbeat_diagnostic::Sources;
use downbeat_run::{Audience, Interrupts, add_file, mistakes};
use jiff::civil::Date;

use crate::error::plain;
use crate::folder::NightFolder;
use crate::ledger::Ledger;
use crate::night::Night;
use crate::notify::notify;
use crate::plan::Heading;
use crate::prepare::prepare;
use crate::{Error, NightOutcome, Plan, junit};

pub struct Request {
    pub plan: PathBuf,
    /// Each is `PART=VERSION`.
    pub versions: Vec<String>,
    /// Reuses nothing from other nights.
    pub all: bool,
    /// Gives the seed, if not today.
    pub date: Option<Date>,
    /// Where a copy of the night's JUnit file goes.
    pub junit: Option<PathBuf>,
}

/// A night that is over, whether or not it could be run.
pub struct PastNight {
    pub outcome: NightOutcome,
    /// What kept it from being run to its end.
    pub error: Option<Error>,
    heading: Option<Heading>,
    folder: Option<NightFolder>,
}

impl Request {
    /// Checks and dry-runs everything, and writes nothing. Gives notes on the dry runs that failed.
    pub fn check(&self) -> Result<Vec<String>, Error> {
        let plan = self.read(&mut None)?;
        Ok(prepare(&plan, self.seed(plan.seed))?.1)
    }

    pub fn perform(&self, audience: &dyn Audience) -> PastNight {
        let (mut heading, mut folder) = (None, None);
        let error = match self.run(&mut heading, &mut folder, audience) {
            Ok(outcome) => return PastNight { outcome, error: None, heading, folder },
            Err(error) => error,
        };
        // From here on, a file that cannot be written must not hide the first error.
        let was_begun = folder.is_some();
        let mut folder = folder.or_else(|| NightFolder::for_refusal(heading.as_ref()?).ok()?);
        let (name, seed) = (heading.as_ref().map_or("nightly", |heading| &heading.name), self.seed(None));
        let blank = folder.as_ref().map_or_else(|| NightOutcome::blank(name, seed), |folder| folder.blank(seed));
        let outcome = NightOutcome { exit_code: error.exit_code(), trouble: Some(plain(&error)), ..blank };
        // One that was begun stays open, to be resumed.
        folder.take_if(|folder| if was_begun { folder.show(&outcome) } else { folder.close(&outcome) }.is_err());
        let _ = self.copy_junit(&outcome);
        PastNight { outcome, error: Some(error), heading, folder }
    }

    /// Fills in `heading` and `folder` as soon as there are any.
    fn run(
        &self,
        heading: &mut Option<Heading>,
        folder: &mut Option<NightFolder>,
        audience: &dyn Audience,
    ) -> Result<NightOutcome, Error> {
        Interrupts::listen();
        let plan = &self.read(heading)?;
        let seed = self.seed(plan.seed);
        let (jobs, notes) = prepare(plan, seed)?;
        let ledger = &Ledger::open(&plan.heading.results)?;
        let folder = &*folder.insert(NightFolder::open(&plan.heading, ledger, self.all, audience)?);
        // This is what a night leaves that is killed.
        folder.show(&folder.blank(seed))?;
        self.copy_junit(&folder.blank(seed))?;
        let outcome = Night { plan, ledger, folder }.perform(&jobs, seed, notes, audience)?;
        folder.close(&outcome)?;
        self.copy_junit(&outcome)?;
        Ok(outcome)
    }

    fn read(&self, heading: &mut Option<Heading>) -> Result<Plan, Error> {
        let mut sources = Sources::default();
        let file = add_file(&mut sources, &self.plan, "plan")?;
        *heading = Some(Heading::salvage(&sources[file].text, &self.plan));
        let versions: Vec<_> = self.versions.iter().map(|text| sources.add_flag("--part", text)).collect();
        let plan = Plan::read(&sources, file, &self.plan, &versions).map_err(|errors| mistakes(&sources, &errors))?;
        *heading = Some(plan.heading.clone());
        Ok(plan)
    }

    /// Unless the plan fixes it, the seed is the date: 20270102 on 2 January 2027.
    fn seed(&self, fixed: Option<u64>) -> u64 {
        let date =
            self.date.unwrap_or_else(|| jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date());
        let digits = i64::from(date.year()) * 10_000 + i64::from(date.month()) * 100 + i64::from(date.day());
        fixed.unwrap_or(digits.unsigned_abs())
    }

    fn copy_junit(&self, outcome: &NightOutcome) -> Result<(), downbeat_store::Error> {
        let Some(copy) = &self.junit else { return Ok(()) };
        std::fs::create_dir_all(copy.parent().unwrap_or(Path::new("")))
            .map_err(downbeat_store::Error::writing(copy))?;
        junit::write(outcome, copy)
    }
}

impl PastNight {
    /// The night in words, with the path of its page.
    pub fn summary(&self) -> String {
        let report = self.folder.as_ref().map(|folder| format!("\nReport: {}", folder.index().display()));
        format!("{}{}", self.outcome, report.unwrap_or_default())
    }

    /// Runs the plan's `notify`, or says why that failed. A message that cannot be sent changes no verdict.
    pub fn notify(&self) -> Result<(), String> {
        let Self { outcome, heading: Some(heading), folder, .. } = self else { return Ok(()) };
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path).display().to_string();
        let mut variables = vec![
            ("DOWNBEAT_HEADLINE", outcome.headline()),
            ("DOWNBEAT_BUILD", outcome.build.to_string()),
            ("DOWNBEAT_EXIT_CODE", outcome.exit_code.to_string()),
        ];
        if let Some(folder) = folder {
            variables
                .extend([("DOWNBEAT_REPORT", absolute(folder.index())), ("DOWNBEAT_JUNIT", absolute(folder.junit()))]);
        }
        notify(heading, &self.summary(), &variables)
    }
}
