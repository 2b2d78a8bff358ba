//! `downbeat ctl logs`: one query, put to a live run or to a folder.

use std::io::{BufWriter, Write};
use std::path::Path;

use downbeat_core::record::Level;
use downbeat_http::{Client, Unanswered};
use downbeat_live::log::{Line, Page, Query};
use downbeat_live::stored;

use super::{show, target};
use crate::Failure;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Only this level and worse.
    #[arg(long, value_parser = super::level)]
    level: Option<Level>,
    /// Only these members or groups of the lab's, in which * matches anything.
    #[arg(long, value_name = "NAME")]
    member: Vec<String>,
    /// Only these kinds of event, such as log or dropped [default: all but status].
    #[arg(long)]
    kind: Vec<String>,
    /// From this time after the run's start, such as 90s or 1:30:00.
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Up to this time after the run's start.
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only the last N lines.
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    /// Goes on as lines come, until the run ends.
    #[arg(long, short)]
    follow: bool,
}

struct Printer {
    out: BufWriter<std::io::Stdout>,
    json: bool,
}

impl Printer {
    fn print(&mut self, line: &Line) {
        let text = if self.json { serde_json::to_string(line).expect("plain data") } else { show::line(line) };
        let _ = writeln!(self.out, "{text}");
    }
}

pub fn run(flags: Flags, folder: Option<&Path>, json: bool) -> Result<(), Failure> {
    let Flags { level, member, kind, since, until, last, follow } = flags;
    let [member, kind] = [member, kind].map(|list| (!list.is_empty()).then(|| list.join(",")));
    let mut query = Query { level, member, kind, since, until, last, from: 0, wait: follow };
    let printer = &mut Printer { out: BufWriter::new(std::io::stdout()), json };
    let card = match folder {
        None => target::card(None)?,
        Some(folder) => match target::find(Some(folder))? {
            Some(card) => card,
            None => return from_folder(folder, &query, printer),
        },
    };
    match from_live(&target::connect(&card)?, &mut query, printer) {
        // It ended, or was killed, between two pages.
        Err(Unanswered::Unreachable(_)) if !card.folder.is_empty() => {
            from_folder(card.folder.as_ref(), &query, printer)
        }
        done => Ok(done?),
    }
}

/// Leaves `query` asking for what has yet to be printed.
fn from_live(client: &Client, query: &mut Query, printer: &mut Printer) -> Result<(), Unanswered> {
    loop {
        let Page { lines, next, more, ended } = client.get(&query.to_path())?;
        lines.iter().for_each(|line| printer.print(line));
        (query.from, query.last) = (next, None);
        if printer.out.flush().is_err() || !more && (ended || !query.wait) {
            return Ok(());
        }
    }
}

fn from_folder(dir: &Path, query: &Query, printer: &mut Printer) -> Result<(), Failure> {
    Ok(stored::read_log(dir, query, |line| printer.print(line))?)
}
