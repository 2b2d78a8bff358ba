//! A run's tables in formats that other tools read.

mod hdr;
mod rows;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use downbeat_core::words;
use downbeat_store::table::Schema;
use downbeat_store::{Error, Run};

words! {
    pub enum Format {
        Csv = "csv",
        JsonLines = "jsonl",
        Hdr = "hdr",
    }
}

impl Format {
    /// Only action times and utilization make histograms.
    pub fn suits(self, table: Schema) -> bool {
        self != Self::Hdr || ["actions", "network"].contains(&table.name)
    }
}

/// Writes a file in `out` for each of `tables`, which must all suit `format`, and gives their paths.
pub fn export(dir: &Path, tables: &[Schema], format: Format, out: &Path) -> Result<Vec<PathBuf>, Error> {
    use rayon::prelude::*;

    let run = Run::settle(dir)?;
    fs::create_dir_all(out).map_err(Error::writing(out))?;
    let write = |&table: &Schema| {
        let path = out.join(table.name).with_extension(if format == Format::Hdr { "hlog" } else { format.as_str() });
        let part = path.with_added_extension(format!("{}.part", std::process::id()));
        let mut file = BufWriter::with_capacity(1 << 16, File::create(&part).map_err(Error::writing(&path))?);
        let written = match format {
            Format::Csv => rows::csv(dir, &run, table, &mut file, &path),
            Format::JsonLines => rows::json_lines(dir, &run, table, &mut file, &path),
            Format::Hdr => hdr::log(dir, &run, table, &mut file, &path),
        };
        let written = written.and_then(|()| file.flush().map_err(Error::writing(&path)));
        drop(file);
        if let Err(error) = written.and_then(|()| fs::rename(&part, &path).map_err(Error::writing(&path))) {
            let _ = fs::remove_file(&part);
            return Err(error);
        }
        Ok(path)
    };
    tables.par_iter().map(write).collect()
}
