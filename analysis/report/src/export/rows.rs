//! CSV and JSON Lines: every row and column, as in the Parquet.

use std::io::Write;
use std::path::Path;

use downbeat_store::table::{Schema, Value, scan};
use downbeat_store::{Error, Manifest, Names};

fn headings(table: Schema) -> Vec<&'static str> {
    ["run_id"].into_iter().chain((table.columns)().iter().map(|column| column.name)).collect()
}

/// A spreadsheet takes text that starts with one of these for a formula, unless an apostrophe comes first.
fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

pub fn csv(dir: &Path, run: &Manifest, table: Schema, out: impl Write, path: &Path) -> Result<(), Error> {
    let mut out = csv::Writer::from_writer(out);
    out.write_record(headings(table)).map_err(Error::writing(path))?;
    let mut number = Vec::new();
    let mut field = |out: &mut csv::Writer<_>, value: Value| match value {
        Value::Null => out.write_field(""),
        Value::Text(text) if is_formula(text) => out.write_field(format!("'{text}")),
        Value::Text(text) => out.write_field(text),
        Value::Float(odd) if !odd.is_finite() => out.write_field(odd.to_string()),
        _ => {
            number.clear();
            serde_json::to_writer(&mut number, &value).map_err(std::io::Error::from)?;
            out.write_field(&number)
        }
    };
    scan(dir, table, &[], &mut Names::default(), |columns, rows, names| {
        let written = (0..rows).try_for_each(|_| {
            field(&mut out, Value::Text(&run.run_id))?;
            columns.iter_mut().try_for_each(|column| field(&mut out, column.value(names)))?;
            out.write_record(None::<&[u8]>)
        });
        written.map_err(Error::writing(path))
    })?;
    out.flush().map_err(Error::writing(path))
}

pub fn json_lines(dir: &Path, run: &Manifest, table: Schema, mut out: impl Write, path: &Path) -> Result<(), Error> {
    let opening = format!("{{\"run_id\":{}", serde_json::json!(run.run_id));
    let keys: Vec<_> = headings(table)[1..].iter().map(|name| format!(",\"{name}\":")).collect();
    scan(dir, table, &[], &mut Names::default(), |columns, rows, names| {
        let written = (0..rows).try_for_each(|_| {
            out.write_all(opening.as_bytes())?;
            for (key, column) in keys.iter().zip(&mut *columns) {
                out.write_all(key.as_bytes())?;
                serde_json::to_writer(&mut out, &column.value(names))?;
            }
            out.write_all(b"}\n")
        });
        written.map_err(Error::writing(path))
    })
}
