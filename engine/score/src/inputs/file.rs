//! The files of `read` and `csv`, and the copies that a run's folder keeps of them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use downbeat_diagnostic::{Diagnostic, Span};
use downbeat_secret::{is_secret_column, mask};

use super::Reader;
use super::table::Table;
use crate::imports::identity;
use crate::library::{Arguments, Builtin};
use crate::misuse::Misuse;
use crate::secrets::named_secrets;
use crate::value::Value;

const MOST_FILES: usize = 1000;
const MOST_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub struct DataFile {
    /// Absolute, and without `.` or `..`.
    pub path: PathBuf,
    /// Whether the score names it by a relative path, so that a copy beside the score's copy would be found.
    pub is_beside: bool,
    pub text: String,
    form: Form,
    has_secrets: bool,
    masked: OnceLock<String>,
}

/// What a masked copy must still be.
#[derive(Debug)]
enum Form {
    Text,
    Json(Value),
    Table(Table),
}

impl DataFile {
    /// As a run's folder keeps it. Call it only once the params have been worked out, since they may be secret.
    pub fn masked_text(&self) -> &str {
        self.masked.get_or_init(|| match (&self.form, mask(&self.text)) {
            (_, masked) if masked == self.text && !self.has_secrets => self.text.clone(),
            (Form::Table(table), _) => table.masked(),
            (Form::Json(value), masked) => masked_within(value).and_then(|it| it.to_json()).unwrap_or(masked.into()),
            (Form::Text, masked) => masked.into(),
        })
    }
}

fn masked_within(value: &Value) -> Result<Value, Misuse> {
    match value {
        Value::List(list) => Value::list(list.items.iter().map(masked_within).collect::<Result<_, _>>()?),
        Value::Map(map) => {
            let entries = map.iter().map(|(key, value)| Ok((key.clone(), masked_within(value)?)));
            Value::map(entries.collect::<Result<Vec<_>, Misuse>>()?)
        }
        _ => Ok(match mask(&value.to_string()) {
            std::borrow::Cow::Owned(masked) => masked.into(),
            _ => value.clone(),
        }),
    }
}

impl Reader<'_> {
    pub(super) fn file(&mut self, call: &Arguments, span: Span) -> Result<Value, Misuse> {
        let name = call.at(0).to_string().replace('\\', "/");
        let unreadable = |why: Misuse| Misuse { message: format!("cannot read `{name}`: {}", why.message), ..why };
        let at = self.open(&name, span).map_err(unreadable)?;
        let text = self.inputs.files[at].text.trim_start_matches('\u{feff}');
        let (value, form, secrets) = if call.builtin == Builtin::Csv {
            let table = Table::read(text, separator(call)?).map_err(unreadable)?;
            self.diagnostics.extend(table.doubts().map(|Misuse { message, hint, .. }| Diagnostic {
                hint,
                ..Diagnostic::warning(span, format!("in `{name}`, {message}"))
            }));
            let secrets = secret_cells(&table, &call.strings("secret"), &name)?;
            (table.value().map_err(unreadable)?, Form::Table(table), secrets)
        } else if call.flag("secret") == Some(true) {
            (text.into(), Form::Text, vec![text.to_owned()])
        } else {
            let is_json = Path::new(&name).extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
            let json = is_json.then(|| Value::from_json(text).ok()).flatten();
            let secrets = json.as_ref().map(|json| named_secrets("", json, false)).unwrap_or_default();
            (text.into(), json.map_or(Form::Text, Form::Json), secrets)
        };
        let file = &mut self.inputs.files[at];
        file.has_secrets |= !secrets.is_empty();
        if !matches!(form, Form::Text) {
            file.form = form;
        }
        self.conceal(&name, secrets).map(|()| value)
    }

    /// The place among the files of the one that the call at `span` names. Each is read once.
    fn open(&mut self, name: &str, span: Span) -> Result<usize, Misuse> {
        let (score, _) = self.scores.iter().find(|(_, id)| *id == span.source).unwrap_or(&self.scores[0]);
        let (path, files) = (identity(&score.with_file_name(name)), &mut self.inputs.files);
        let at = files.iter().position(|file| file.path == path).unwrap_or(files.len());
        if at == files.len() {
            let text =
                (self.read)(&path).map_err(|why| Misuse::of_value(why).hint(format!("it is {}", path.display())))?;
            if at >= MOST_FILES || files.iter().map(|file| file.text.len()).sum::<usize>() + text.len() > MOST_BYTES {
                let limit = format!("a score may read {MOST_FILES} files and {} MiB at most", MOST_BYTES >> 20);
                return Err(Misuse::of_value(limit).hint("send large files with `copy`"));
            }
            let (form, masked) = (Form::Text, OnceLock::new());
            files.push(DataFile { path, is_beside: false, text, form, has_secrets: false, masked });
        }
        files[at].is_beside |= Path::new(name).is_relative();
        Ok(at)
    }
}

fn separator(call: &Arguments) -> Result<Option<char>, Misuse> {
    match call.text("separator").map(|text| text.as_bytes()) {
        None => Ok(None),
        Some(&[one]) if !b"\"\r\n\0".contains(&one) => Ok(Some(one.into())),
        Some(_) => Err(Misuse::of_value("`separator` is one plain character").hint("write, say, \";\" or \"\\t\"")),
    }
}

/// Those of the `chosen` columns, and of the columns whose names say that they are secret.
fn secret_cells(table: &Table, chosen: &[String], file: &str) -> Result<Vec<String>, Misuse> {
    let columns = || table.columns.iter().map(|name| &**name);
    if let Some(unknown) = chosen.iter().find(|name| columns().all(|own| own != *name)) {
        return Err(Misuse::of_value(format!("`{file}` has no column `{unknown}`")).suggest(unknown, columns()));
    }
    let secret = columns().enumerate().filter(|(_, name)| is_secret_column(name) || chosen.iter().any(|it| it == name));
    Ok(secret.flat_map(|(at, _)| table.rows.iter().map(move |(_, cells)| cells[at].to_string())).collect())
}
