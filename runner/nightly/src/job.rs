//! One job of a night: what can be reused, and the lab for the rest.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use downbeat_conductor::Candidate;
use downbeat_core::record::Verdict;
use downbeat_core::text::some_of;
use downbeat_core::{ExitCode, Nanos};
use downbeat_run::files::digest_contents;
use downbeat_run::{Audience, Interrupts, News, Selection};
use downbeat_store::{Error, Summary};

use crate::attempt::{Attempt, lab_failure};
use crate::error::plain;
use crate::fingerprint::{Path, Unit, path_of, setting, units};
use crate::ledger::Entry;
use crate::outcome::{JobOutcome, LabAttempt, TestOutcome};
use crate::prospect::{Prospect, Survey};
use crate::{Night, NightlyJob, Plan, cost, foresight};

/// How often busy labs are asked again.
const POLL: Duration = Duration::from_secs(2);

/// A job that is ready for any of its labs.
pub struct ReadyJob<'a> {
    job: &'a NightlyJob,
    labs: Vec<(Prospect<'a>, Vec<Unit>)>,
}

/// One of those labs as it is now.
struct Look<'a> {
    prospect: &'a Prospect<'a>,
    units: &'a [Unit],
    survey: Survey,
    setting: String,
}

type Results = Vec<(Path, TestOutcome)>;

/// What came of one run.
struct Played {
    run: String,
    summary: Summary,
    exit_code: ExitCode,
    results: Results,
    /// The foreseen tests that it had others in the place of.
    replaced: BTreeSet<Path>,
}

impl<'a> ReadyJob<'a> {
    pub(crate) fn new(plan: &Plan, job: &'a NightlyJob, prospects: Vec<Prospect<'a>>) -> Result<Self, crate::Error> {
        let labs =
            prospects.into_iter().map(|prospect| units(job, &prospect, &plan.build).map(|units| (prospect, units)));
        Ok(Self { job, labs: labs.collect::<Result<_, _>>()? })
    }

    pub(crate) fn covers(&self, part: &str) -> bool {
        self.labs.iter().flat_map(|(_, units)| units).any(|unit| unit.parts.contains_key(part))
    }

    pub(crate) fn perform(&self, night: &Night, audience: &dyn Audience) -> Result<JobOutcome, Error> {
        let (name, mode) = (self.job.name.clone(), self.job.labs[0].mode);
        let mut job = JobOutcome {
            name,
            mode,
            exit_code: ExitCode::Interrupted,
            trouble: None,
            attempts: Vec::new(),
            tests: Vec::new(),
        };
        job.tests = in_order(&self.labs[0].1, Vec::new(), BTreeMap::new(), &job.name);
        let (mut patience, mut told, mut has_run) = (night.plan.wait.to_std(), None, false);
        while !Interrupts::listen().came() {
            let began = Instant::now();
            let (looks, mut obstacles) = self.look(night);
            let mut passes = night.passes(&looks);
            if let Some(look) = looks.iter().find(|look| look.units.iter().all(|unit| passes.contains_key(&unit.path)))
            {
                let tests = in_order(look.units, Vec::new(), passes, &job.name);
                return Ok(JobOutcome { exit_code: ExitCode::Success, trouble: None, tests, ..job });
            }
            let untried = |look: &&Look| job.attempts.iter().all(|attempt| attempt.lab != look.prospect.lab.name);
            let mut busy = looks.iter().filter(untried).find_map(|look| {
                Some(format!("{} is held by {}", look.prospect.lab.name, look.survey.holder.as_ref()?))
            });
            if let Some(look) = looks.iter().filter(untried).find(|look| look.survey.holder.is_none()) {
                let lab = look.prospect.lab.name.clone();
                match night.play(self.job, look, &mut passes, audience)? {
                    Ok(Played { run, summary, exit_code, results, replaced }) => {
                        let (failure, duration_ns) = (lab_failure(&summary), summary.run.duration_ns);
                        let moves_on = failure.is_some() && summary.exit_code() == ExitCode::Failed;
                        job.attempts.push(LabAttempt { lab, run: Some(run), duration_ns, failure });
                        let due = look.units.iter().filter(|unit| !replaced.contains(&unit.path));
                        job.tests = in_order(due, results, passes, &job.name);
                        job.trouble = summary.bugs.first().map(|bug| format!("a bug in Downbeat: {}", bug.message));
                        (job.exit_code, has_run) = (exit_code, true);
                        job.refuse_gaps();
                        if moves_on { continue } else { return Ok(job.noting_interruption()) }
                    }
                    Err(downbeat_run::Error::Proxy(why @ downbeat_proxy::Error::Busy(_))) => {
                        busy = Some(format!("{lab}: {why}"))
                    }
                    Err(why) => {
                        job.attempts.push(LabAttempt {
                            lab,
                            run: None,
                            duration_ns: Nanos::ZERO,
                            failure: Some(plain(&why)),
                        });
                        continue;
                    }
                }
            }
            if let Some(busy) = busy.as_ref().filter(|_| !patience.is_zero()) {
                told.get_or_insert_with(|| audience.tell(News::JobWaiting { job: &job.name, why: busy }));
                std::thread::sleep(POLL.min(patience));
                patience = patience.saturating_sub(began.elapsed());
                continue;
            }
            if has_run {
                return Ok(job);
            }
            let failures = job.attempts.iter().filter_map(|it| Some(format!("{}: {}", it.lab, it.failure.as_ref()?)));
            obstacles.extend(failures.chain(busy));
            let tests = in_order(&self.labs[0].1, Vec::new(), passes, &job.name);
            let trouble = Some(format!("no lab could run it: {}", obstacles.join("; ")));
            return Ok(JobOutcome { exit_code: ExitCode::Unavailable, trouble, tests, ..job });
        }
        Ok(JobOutcome { exit_code: ExitCode::Interrupted, ..job }.noting_interruption())
    }

    /// The labs that answer, whole ones first and then by cost, and why the others do not.
    fn look(&self, night: &Night) -> (Vec<Look<'_>>, Vec<String>) {
        let (mut looks, mut obstacles) = (Vec::new(), Vec::new());
        for (prospect, units) in &self.labs {
            let survey =
                prospect.survey().map_err(|why| plain(&why)).and_then(|survey| match survey.machines.iter().next() {
                    Some((name, Err(why))) if survey.machines.values().all(Result::is_err) => {
                        Err(format!("none of its agents answers ({name}: {why})"))
                    }
                    _ => Ok(survey),
                });
            match survey {
                Ok(survey) => {
                    let rank =
                        (survey.machines.values().any(Result::is_err), cost::of(prospect.lab, &night.folder.history));
                    let setting = setting(night.plan, prospect, &survey);
                    looks.push((rank, Look { prospect, units, survey, setting }));
                }
                Err(why) => obstacles.push(format!("{}: {why}", prospect.lab.name)),
            }
        }
        looks.sort_by(|(a, _), (b, _)| a.partial_cmp(b).expect("a cost is a number"));
        (looks.into_iter().map(|(_, look)| look).collect(), obstacles)
    }
}

impl JobOutcome {
    /// `allow_losses` excuses a member that a test loses, but not a member or a test that was never tried.
    fn refuse_gaps(&mut self) {
        let absent: BTreeSet<_> = self.tests.iter().flat_map(|test| &test.absent).collect();
        let not_run: Vec<_> = self.tests.iter().filter(|test| test.source.is_none()).map(TestOutcome::title).collect();
        let gaps = [
            (!absent.is_empty()).then(|| format!("tests ran short of {}", some_of(absent, 5))),
            (!not_run.is_empty()).then(|| format!("the dry run had tests that did not run: {}", some_of(not_run, 5))),
        ];
        let gaps: Vec<_> = gaps.into_iter().flatten().collect();
        if self.exit_code.is_success() && !gaps.is_empty() {
            self.trouble = Some(gaps.join("; "));
            self.exit_code = ExitCode::Degraded;
        }
    }

    fn noting_interruption(self) -> Self {
        if self.exit_code == ExitCode::Interrupted {
            Self { trouble: Some("interrupted".into()), ..self }
        } else {
            self
        }
    }
}

impl Night<'_> {
    /// The tests whose newest result, on any of these labs as they are now, is a pass that still holds.
    fn passes(&self, looks: &[Look]) -> BTreeMap<Path, Vec<TestOutcome>> {
        let mut newest = BTreeMap::<&Path, (Entry, &Look)>::new();
        for (look, unit) in looks.iter().flat_map(|look| look.units.iter().map(move |unit| (look, unit))) {
            let is_newer =
                |entry: &Entry| newest.get(&unit.path).is_none_or(|(old, _)| old.started_at < entry.started_at);
            if let Some(entry) = self.ledger.get(&unit.fingerprint(&look.setting)).filter(is_newer) {
                newest.insert(&unit.path, (entry, look));
            }
        }
        // A test that failed is run again after those that it failed after, for what they may have left on the machines.
        for look in looks {
            let mut failed_at: Option<String> = None;
            for unit in look.units.iter().rev() {
                let Some((entry, _)) = newest.get_mut(&unit.path) else { continue };
                entry.reusable &= failed_at.as_ref().is_none_or(|time| entry.started_at < *time);
                failed_at = failed_at.into_iter().chain(entry.failed_at.clone()).min();
            }
        }
        let mut digests = BTreeMap::new();
        newest.retain(|_, (entry, look)| {
            let is_unchanged = |(file, digest): (&String, &Option<String>)| {
                let now = digests.entry(look.prospect.folder.join(file));
                now.or_insert_with_key(|path| digest_contents(path).ok()) == digest
            };
            entry.reusable
                && (!self.folder.start.all || entry.night == self.folder.name)
                && entry.copied.iter().all(is_unchanged)
        });
        // A test that runs again may leave other values in its variables.
        for Look { prospect, .. } in looks {
            let mut unsettled = BTreeSet::new();
            for test in &prospect.tests {
                let (path, usage) = (path_of(&test.head), prospect.sharing.of(test));
                if !newest.contains_key(&path) || !usage.reads.is_disjoint(&unsettled) {
                    newest.remove(&path);
                    unsettled.extend(&usage.writes);
                }
            }
        }
        let each = newest.into_iter().map(|(path, (entry, _))| {
            let reused = entry.night != self.folder.name;
            (path.clone(), entry.tests.into_iter().map(|test| TestOutcome { reused, ..test }).collect())
        });
        each.collect()
    }

    /// Runs what is not among `passes`, and takes out of those the tests that it needs.
    fn play(
        &self,
        job: &NightlyJob,
        look: &Look,
        passes: &mut BTreeMap<Path, Vec<TestOutcome>>,
        audience: &dyn Audience,
    ) -> Result<Result<Played, downbeat_run::Error>, Error> {
        let Look { prospect, units, setting, .. } = look;
        let paths = || units.iter().map(|unit| unit.path.clone());
        let mut chosen: BTreeSet<_> = paths().filter(|path| !passes.contains_key(path)).collect();
        let needed = Selection::needed(&prospect.tests, &prospect.sharing, |test| chosen.contains(&path_of(test)));
        chosen.extend(
            prospect.tests.iter().filter(|test| needed.contains(&*test.head.name)).map(|test| path_of(&test.head)),
        );
        let skipped: BTreeSet<_> = paths().filter(|path| !chosen.contains(path)).collect();
        let (lab, run) = (prospect.lab.name.clone(), self.folder.new_run(job));
        audience.tell(News::JobRunning { job: &job.name, lab: &lab, tests: chosen.len() });

        let foreseen = units.iter().map(|unit| (unit.path.clone(), (unit.fingerprint(setting), unit.count))).collect();
        let attempt = Attempt {
            night: self.folder.name.clone(),
            run: run.clone(),
            lab,
            foreseen,
            chosen,
            copied: BTreeMap::new(),
        };
        attempt.save(self.ledger)?;
        let attempt = RefCell::new(attempt);
        let copying = |file: &std::path::Path| {
            let name = file.strip_prefix(&prospect.folder).unwrap_or(file).to_string_lossy();
            let mut attempt = attempt.borrow_mut();
            if !attempt.copied.contains_key(&*name) && !self.plan.build.holds(file) {
                attempt.copied.insert(name.into(), digest_contents(file).ok());
                // Without a true note, a run that is killed must leave nothing to reuse.
                attempt.save(self.ledger).unwrap_or_else(|_| attempt.forget(self.ledger));
            }
        };
        let met = Arc::new(Mutex::new(Vec::new()));
        let noting = met.clone();
        let selection = Arc::new(move |test: &Candidate| {
            noting.lock().expect("only the conductor locks it").push(test.clone());
            !skipped.contains(&path_of(&test.head))
        });
        let played = prospect.play(selection, &self.ledger.results.join(&run), audience, &copying);
        let attempt = attempt.into_inner();
        match played {
            Ok(summary) => {
                passes.retain(|path, _| !attempt.chosen.contains(path));
                let results = attempt.conclude(&summary, self.ledger)?;
                let replaced = foresight::replaced(&prospect.tests, &met.lock().expect("the run is over"), &summary);
                passes.retain(|path, _| !replaced.contains(path));
                Ok(Ok(Played { run, exit_code: attempt.exit_code(&summary), summary, results, replaced }))
            }
            Err(setback) => {
                attempt.forget(self.ledger);
                Ok(Err(setback))
            }
        }
    }
}

/// Each unit as it ran, as it was reused or as not run, and then what no dry run foresaw.
fn in_order<'a>(
    units: impl IntoIterator<Item = &'a Unit>,
    results: Results,
    mut known: BTreeMap<Path, Vec<TestOutcome>>,
    job: &str,
) -> Vec<TestOutcome> {
    results.into_iter().for_each(|(path, test)| known.entry(path).or_default().push(test));
    let not_run = |unit: &Unit| {
        let spell = |name: fn(&downbeat_core::record::TestHead) -> Option<&str>| {
            unit.head.as_ref().and_then(name).map(Into::into)
        };
        TestOutcome {
            suite: spell(|head| head.suite.as_deref()),
            usecase: spell(|head| head.usecase.as_deref()),
            requirement: spell(|head| head.requirement.as_deref()),
            name: spell(|head| Some(&head.name)).unwrap_or_else(|| job.to_owned()),
            surrounds: false,
            verdict: Verdict::Skipped,
            message: None,
            duration_ns: Nanos::ZERO,
            dropped: Vec::new(),
            absent: Vec::new(),
            details: Vec::new(),
            not_checked: Vec::new(),
            reused: false,
            source: None,
        }
    };
    let each = units.into_iter().flat_map(|unit| {
        let mut tests = known.remove(&unit.path).unwrap_or_default();
        tests.resize(tests.len().max(unit.count), not_run(unit));
        tests
    });
    let foreseen: Vec<_> = each.collect();
    foreseen.into_iter().chain(known.into_values().flatten()).collect()
}
