//! The analysis commands.

mod compare;
mod export;
mod report;

use downbeat_core::ExitCode;

use crate::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Writes one HTML page on a run, or on the trends of many. Recovers a real run that was killed.
    Report(report::Args),
    /// Shows what changed between two runs, or two sets of runs.
    Compare(compare::Args),
    /// Writes a run's tables as CSV, JSON Lines or HdrHistogram logs.
    Export(export::Args),
}

impl Command {
    pub fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Report(args) => args.run(),
            Self::Compare(args) => args.run(),
            Self::Export(args) => args.run(),
        }
    }
}

/// For `--out`: a slip there must not replace a score or a table with a page.
fn html_path(text: &str) -> Result<std::path::PathBuf, String> {
    let path = std::path::PathBuf::from(text);
    let is_html =
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm"));
    if is_html { Ok(path) } else { Err("name a file that ends in .html".into()) }
}

fn write_page(path: &std::path::Path, page: &str) -> Result<(), Failure> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).map_err(downbeat_store::Error::writing(folder))?;
    Ok(downbeat_store::write_whole(path, page.as_bytes())?)
}
