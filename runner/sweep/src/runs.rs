//! Makes the runs that a sweep's folder lacks, and reads them back.

use downbeat_core::ExitCode;
use downbeat_core::record::Verdict;
use downbeat_report::{REPORT, many};
use downbeat_run::{Folder, Inputs, Interrupts, Meter, dry};
use downbeat_store::{RunInfo, Summary, read_summary, write_whole};
use rayon::prelude::*;

use crate::folder::SweepFolder;
use crate::request::Variant;
use crate::{Conclusion, Error, Estimate, Request, Shard, Swept};

pub struct Sweep<'a> {
    request: &'a Request,
    folder: SweepFolder,
    meter: &'a dyn Meter,
    pub interrupts: Interrupts,
}

impl<'a> Sweep<'a> {
    pub fn open(request: &'a Request, variants: &[Variant], meter: &'a dyn Meter) -> Result<Self, Error> {
        let first = &variants[0];
        request.conduct.selection.check(&first.checked, 1)?;
        let fresh = request.out.is_none().then(|| Folder::claim(None, &first.checked.name)).transpose()?;
        let dir = request.out.as_deref().or(fresh.as_ref().map(Folder::path)).expect("one or the other");
        let folder = SweepFolder::open(dir, request.identity(variants))?;
        Ok(Self { request, folder, meter, interrupts: Interrupts::listen() })
    }

    pub fn runs<'v>(&self, variants: &'v [Variant]) -> impl Iterator<Item = (&'v Variant, u64)> + use<'v> {
        let seeds = self.request.seeds;
        variants.iter().flat_map(move |variant| (1..=seeds).map(move |seed| (variant, seed)))
    }

    /// A run is whole when it is put there, so one that lacks a file is damaged, and reading it says so.
    pub fn has(&self, variant: &Variant, seed: u64) -> bool {
        self.folder.run(&variant.point, seed).exists()
    }

    /// Makes those of the shard's runs that the folder lacks, and gives the exit code of all of the shard's.
    pub fn fill(&self, variants: &[Variant], shard: Shard) -> Result<ExitCode, Error> {
        let own = self.runs(variants).enumerate().filter(|(at, _)| shard.has(*at)).map(|(_, run)| run);
        let (done, mut missing): (Vec<_>, Vec<_>) = own.partition(|(variant, seed)| self.has(variant, *seed));
        // Large labs go first, so that no core is left with one at the end.
        missing.sort_by_key(|(variant, _)| std::cmp::Reverse(variant.checked.lab.components.len()));
        self.meter.expect(missing.len());
        let made = missing.into_iter().par_bridge().map(|(variant, seed)| self.make(variant, seed));
        let stored = |(variant, seed): (&Variant, u64)| read_summary(&self.folder.run(&variant.point, seed));
        let done = done.into_par_iter().map(|run| Ok(stored(run)?.exit_code()));
        Ok(ExitCode::worst(made.chain(done).collect::<Result<Vec<_>, _>>()?))
    }

    fn make(&self, Variant { point, checked, .. }: &Variant, seed: u64) -> Result<ExitCode, Error> {
        if self.interrupts.came() {
            return Ok(ExitCode::Interrupted);
        }
        let (conduct, folder) = (&self.request.conduct, &self.folder);
        let config = conduct.config(checked, seed);
        let name =
            |info| RunInfo { run_id: Some(folder.run_id(point, seed)), started_at: Some(folder.started_at), ..info };
        let (summary, _) = dry::quietly(checked, conduct, config, Some(&folder.draft(point, seed)), name)?;
        if summary.run.verdict != Verdict::Interrupted {
            folder.keep(point, seed)?;
            self.meter.made_one();
        }
        Ok(summary.exit_code())
    }

    pub fn read(&self, variant: &Variant) -> Result<Vec<Summary>, Error> {
        let each =
            (1..=self.request.seeds).into_par_iter().map(|seed| read_summary(&self.folder.run(&variant.point, seed)));
        Ok(each.collect::<Result<_, _>>()?)
    }

    pub fn estimate(&self, variant: &Variant, runs: &[Summary]) -> Estimate {
        let (Inputs { score, lab, group, fit, .. }, set) = (&variant.checked.inputs, &variant.set);
        let mut words = vec!["downbeat".into(), "sim".into(), score.display().to_string()];
        let flag = |name: &str, value: &String| [format!("--{name}"), value.clone()];
        words.extend(lab.iter().flat_map(|lab| flag("lab", &lab.display().to_string())));
        words.extend(fit.iter().flat_map(|fit| flag("fit", &fit.display().to_string())));
        words.extend(set.iter().flat_map(|set| flag("set", set)).chain(group.iter().flat_map(|it| flag("group", it))));
        words.extend(self.request.conduct.arguments());
        let command = shlex::try_join(words.iter().map(String::as_str)).expect("an argument has no NUL");
        Estimate::new(&variant.point, runs, |seed| format!("{command} --seed {seed}"))
    }

    pub fn report(&self, runs: &[Summary]) -> Result<(), Error> {
        let Request { vary, find_max, .. } = self.request;
        let mut varied: Vec<_> = vary.iter().map(|axis| &*axis.name).collect();
        varied.extend(find_max.as_deref().map(str::trim).filter(|name| !varied.contains(name)));
        Ok(write_whole(&self.folder.path().join(REPORT), many::sweep_report(runs, &varied).as_bytes())?)
    }

    pub fn end(self, found: Conclusion, exit_code: ExitCode) -> Swept {
        Swept { folder: self.folder.path().into(), found, exit_code }
    }
}
