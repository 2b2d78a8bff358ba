//! `downbeat export`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use downbeat_core::ExitCode;
use downbeat_report::export::{Format, export};
use downbeat_store::rows::TABLES;

use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder
    run: PathBuf,
    /// hdr writes HdrHistogram logs of action times and Wi-Fi utilization
    #[arg(long, default_value = "csv", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Format::WORDS).try_map(format))]
    format: Format,
    /// Only these tables
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(TABLES.iter().map(|table| table.name)))]
    table: Vec<String>,
    /// The folder to write in [default: RUN/export]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn format(word: String) -> Result<Format, &'static str> {
    Format::parse(&word).ok_or("no such format")
}

impl Args {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let named = |name: &str| self.table.iter().any(|table| table.eq_ignore_ascii_case(name));
        let mut tables = TABLES.to_vec();
        tables.retain(|&table| named(table.name) || (self.table.is_empty() && self.format.suits(table)));
        if let Some(table) = tables.iter().find(|&&table| !self.format.suits(table)) {
            return Err(Failure::Input(format!("`{}` has no histograms; only `actions` and `network` do", table.name)));
        }
        let out = self.out.unwrap_or_else(|| self.run.join("export"));
        export(&self.run, &tables, self.format, &out)?.iter().for_each(|path| output::line(path.display()));
        Ok(ExitCode::Success)
    }
}
