//! CSV, as spreadsheets save it and people type it. Every cell stays text. No message shows a cell, which may be secret.

use downbeat_core::Name;

use crate::bulk::MAX_ITEMS;
use crate::misuse::Misuse;
use crate::value::Value;

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];
/// Put after the text, it is a row of its own unless a quote is still open.
const LAST_ROW: &str = "\0";

#[derive(Debug)]
pub struct Table {
    separator: char,
    pub columns: Vec<Name>,
    /// Each with the line on which it starts.
    pub rows: Vec<(usize, Vec<Name>)>,
}

fn refusal(message: String, hint: impl Into<String>) -> Misuse {
    Misuse::of_value(message).hint(hint)
}

impl Table {
    /// Without a `separator`, it is the one that the file states in a `sep=` line, or else that the header has.
    pub fn read(text: &str, separator: Option<char>) -> Result<Self, Misuse> {
        let mut text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        if text.contains('\0') {
            return Err(refusal("it is not plain text".into(), "save it as \"CSV UTF-8\""));
        }
        let first = text.lines().next().unwrap_or_default();
        let stated =
            SEPARATORS.into_iter().find(|it| first.trim_matches('"').eq_ignore_ascii_case(&format!("sep={it}")));
        if stated.is_some() {
            text.drain(..first.len());
        }
        match separator.or(stated) {
            Some(separator) => Self::with(&text, separator),
            None => Self::by_header(&text),
        }
    }

    fn by_header(text: &str) -> Result<Self, Misuse> {
        let unquoted = text.split('"').step_by(2).collect::<Vec<_>>().join("\"");
        let header = unquoted.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let within = |text: &str| Vec::from_iter(SEPARATORS.into_iter().filter(|&separator| text.contains(separator)));
        let mut candidates = within(header);
        if candidates.is_empty() {
            // A later row that has a separator is then refused, rather than read as one cell.
            return within(&unquoted).into_iter().try_fold(Self::with(text, ',')?, |_, other| Self::with(text, other));
        }
        candidates.sort_by_key(|&separator| std::cmp::Reverse(header.matches(separator).count()));
        let mut readings: Vec<_> = candidates.into_iter().map(|separator| Self::with(text, separator)).collect();
        readings.sort_by_key(Result::is_err);
        if let [Ok(one), Ok(other), ..] = &readings[..] {
            let message =
                format!("either {:?} or {:?} could be what separates its cells", one.separator, other.separator);
            return Err(refusal(
                message,
                format!("say which, as in separator = \"{}\"", one.separator.escape_default()),
            ));
        }
        readings.remove(0)
    }

    fn with(text: &str, separator: char) -> Result<Self, Misuse> {
        let mut rows = filled_rows(text, separator)?.into_iter();
        let (header_line, header) =
            rows.next().ok_or_else(|| refusal("it is empty".into(), "its first row must name the columns"))?;
        let named: Vec<_> = (0..header.len()).filter(|&at| !header[at].is_empty()).collect();
        let columns: Vec<Name> = named.iter().map(|&at| downbeat_diagnostic::composed(&header[at]).into()).collect();
        let mut seen = std::collections::HashMap::new();
        if let Some((one, other)) = columns.iter().zip(&named).find_map(|(name, at)| Some((seen.insert(name, at)?, at)))
        {
            let message = format!("columns {} and {} of line {header_line} have the same name", one + 1, other + 1);
            return Err(refusal(message, "the first row must give each column a name of its own"));
        }
        let row = |(line, cells): (usize, Vec<Name>)| {
            let is_nameless = |at: usize| header.get(at).is_none_or(|name| name.is_empty());
            if let Some(at) = (0..cells.len()).find(|&at| !cells[at].is_empty() && is_nameless(at)) {
                let message =
                    format!("line {line} has a cell in column {}, which line {header_line} does not name", at + 1);
                let hint = format!(
                    "the first row must name every column, with no title above it, and a cell with {separator:?} in it \
                     needs double quotes"
                );
                return Err(refusal(message, hint));
            }
            let Some(cells) = named.iter().map(|&at| cells.get(at).cloned()).collect::<Option<Vec<_>>>() else {
                let message = format!("line {line} ends after column {} of {}", cells.len(), header.len());
                return Err(refusal(
                    message,
                    format!("remove it if it is a note, or add a {separator:?} for each empty cell"),
                ));
            };
            if cells == columns {
                return Err(refusal(format!("line {line} names the columns again"), "remove it"));
            }
            Ok((line, cells))
        };
        Ok(Self { separator, rows: rows.map(row).collect::<Result<_, _>>()?, columns })
    }

    /// A list with a map for each row.
    pub fn value(&self) -> Result<Value, Misuse> {
        let row = |(_, cells): &(_, Vec<Name>)| {
            Value::map(self.columns.iter().cloned().zip(cells.iter().cloned().map(Value::Text)))
        };
        Value::list(self.rows.iter().map(row).collect::<Result<_, _>>()?)
    }

    /// What is read as it stands, but is probably not what was meant.
    pub fn doubts(&self) -> impl Iterator<Item = Misuse> {
        [self.units_row(), self.total_row(), self.rounded_id()].into_iter().flatten()
    }

    fn units_row(&self) -> Option<Misuse> {
        let ((line, first), rest) = self.rows.split_first()?;
        let stands_out = first[0].is_empty() && rest.len() > 1 && rest.iter().all(|(_, cells)| !cells[0].is_empty());
        let message = || format!("line {line} is read as a row, though it alone has no `{}`", self.columns[0]);
        stands_out.then(|| refusal(message(), "remove it if it holds units or more of the header"))
    }

    fn total_row(&self) -> Option<Misuse> {
        let (line, last) = self.rows.last()?;
        let word = last.iter().find(|cell| !cell.is_empty())?.trim_end_matches([':', 's', 'S']).to_lowercase();
        let message = || format!("line {line} is read as a row, though it looks like a total");
        ["total", "grand total", "sum"].contains(&&*word).then(|| refusal(message(), "remove it if it is one"))
    }

    /// A spreadsheet shows and saves a long number as `1.23457E+15`.
    fn rounded_id(&self) -> Option<Misuse> {
        let is_rounded = |cell: &Name| {
            cell.split_once("E+").is_some_and(|(digits, exponent)| {
                digits.replace(',', ".").parse::<f64>().is_ok() && exponent.parse().is_ok_and(|power: u32| power >= 11)
            })
        };
        let (line, at) = self.rows.iter().find_map(|(line, cells)| Some((line, cells.iter().position(is_rounded)?)))?;
        let message = format!("a spreadsheet may have rounded the `{}` on line {line}", self.columns[at]);
        Some(refusal(message, "it is written as 1.2E+15; if it is an id, format the column as text and enter it again"))
    }

    /// As CSV again, with no secret in any cell.
    pub fn masked(&self) -> String {
        let mut writer = csv::WriterBuilder::new()
            .delimiter(self.separator as u8)
            .quote_style(csv::QuoteStyle::Always)
            .from_writer(Vec::new());
        let written = writer.write_record(self.columns.iter().map(|name| name.as_bytes())).and_then(|()| {
            let masked = |cell: &Name| downbeat_secret::mask(cell).into_owned();
            self.rows.iter().try_for_each(|(_, cells)| writer.write_record(cells.iter().map(masked)))
        });
        let bytes = written.ok().and_then(|()| writer.into_inner().ok()).expect("rows of one length go into memory");
        String::from_utf8(bytes).expect("the cells are text")
    }
}

/// The rows that are not blank, each with its line.
fn filled_rows(text: &str, separator: char) -> Result<Vec<(usize, Vec<Name>)>, Misuse> {
    let text = format!("{text}\n{LAST_ROW}");
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator as u8)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut rows, mut record, mut count) = (Vec::new(), csv::StringRecord::new(), 0);
    loop {
        let before = reader.position().clone();
        reader.read_record(&mut record).expect("text in memory can be read");
        let written = &text[before.byte() as usize..reader.position().byte() as usize];
        let line = before.line() as usize + written.len() - written.trim_start_matches('\n').len();
        if record.iter().eq([LAST_ROW]) {
            return Ok(rows);
        }
        if written.ends_with(LAST_ROW) {
            return Err(refusal(
                format!("a quote on line {line} is never closed"),
                "a quote within a cell is written \"\"",
            ));
        }
        let cells = cells(&record, written).ok_or_else(|| {
            let hint = "put the whole cell in quotes, with no space before them, and write a quote within it as \"\"";
            refusal(format!("line {line} has a cell that is only partly in quotes"), hint)
        })?;
        if cells.iter().any(|cell| !cell.is_empty()) {
            count += cells.len() + 1;
            rows.push((line, cells));
        }
        if count > MAX_ITEMS {
            return Err(refusal(format!("it passes the limit of {MAX_ITEMS} rows and cells"), "split it"));
        }
    }
}

/// Sets the cells of a row against how they were `written`. Spaces around a cell count only within its quotes.
fn cells(record: &csv::StringRecord, written: &str) -> Option<Vec<Name>> {
    let mut rest = written.trim_start_matches('\n');
    let cell = |cell: &str| {
        let (text, length) = if let Some(inside) = rest.strip_prefix('"') {
            // The reader adds what follows the closing quote to the cell.
            let mut ends = (cell.trim_end().len()..=cell.len()).rev().filter(|&end| cell.is_char_boundary(end));
            let quotes = cell.matches('"').count();
            let end = ends.find(|&end| inside.as_bytes().get(end + quotes) == Some(&b'"'))?;
            inside.starts_with(&cell[..end].replace('"', "\"\"")).then_some((&cell[..end], cell.len() + quotes + 2))?
        } else {
            Some((cell.trim(), cell.len())).filter(|(text, _)| !text.starts_with('"'))?
        };
        rest = rest.get(length + 1..).unwrap_or_default();
        // This formula is how a spreadsheet is made to keep leading zeros.
        Some(text.strip_prefix("=\"").and_then(|text| text.strip_suffix('"')).unwrap_or(text).into())
    };
    record.iter().map(cell).collect()
}
