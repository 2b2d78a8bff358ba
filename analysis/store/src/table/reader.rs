//! Streams rows from a Parquet file.

use std::fs::File;
use std::path::Path;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::column::Storage;
use super::guard::decoding;
use super::{Column, Schema, Table};
use crate::{Error, Names, checksums};

const BATCH_ROWS: usize = 4096;

/// Calls `each` with every row of `T` in `dir`. A nullable column that is in `skip`, or not in the file, reads as null.
/// A folder of a format that had no such table has no rows of it.
pub fn read<T: Table>(
    dir: &Path,
    skip: &[&str],
    names: &mut Names,
    mut each: impl FnMut(T, &Names),
) -> Result<(), Error> {
    scan(dir, Schema::of::<T>(), skip, names, |columns, rows, names| {
        (0..rows).for_each(|_| each(T::take(columns), names));
        Ok(())
    })
}

/// As [`read`], but gives `each` the columns of some rows at a time, and the number of those rows.
pub fn scan(
    dir: &Path,
    schema: Schema,
    skip: &[&str],
    names: &mut Names,
    mut each: impl FnMut(&mut [Column], usize, &Names) -> Result<(), Error>,
) -> Result<(), Error> {
    let path = schema.path(dir);
    if !path.exists() && crate::run::is_older_than(dir, schema.name) {
        return Ok(());
    }
    let file = checksums::open(&path)?;
    read_batches(file, (schema.columns)(), skip, names, &mut each).map_err(Error::damaged(&path))?
}

type Each<'a> = dyn FnMut(&mut [Column], usize, &Names) -> Result<(), Error> + 'a;

/// The outer error is the file's, and the inner one is from `each`.
fn read_batches(
    file: File,
    mut columns: Vec<Column>,
    skip: &[&str],
    names: &mut Names,
    each: &mut Each,
) -> ParquetResult<Result<(), Error>> {
    let file = decoding(|| SerializedFileReader::new(file))?;
    let schema = file.metadata().file_metadata().schema_descr();
    let mut sources = Vec::new();
    for (at, column) in columns.iter().enumerate().filter(|(_, column)| !skip.contains(&column.name)) {
        match schema.columns().iter().position(|found| found.name() == column.name) {
            Some(source) => sources.push((at, source)),
            None if column.nullable => {}
            None => return Err(damaged(column, "is missing")),
        }
    }
    let mut texts = Vec::new();
    for group in 0..file.num_row_groups() {
        let group = decoding(|| file.get_row_group(group))?;
        let readers = sources.iter().map(|&(at, source)| Ok((at, group.get_column_reader(source)?)));
        let mut readers = decoding(|| readers.collect::<ParquetResult<Vec<_>>>())?;
        let mut left = group.metadata().num_rows().max(0) as usize;
        while left > 0 {
            let rows = left.min(BATCH_ROWS);
            for (at, reader) in &mut readers {
                fill(&mut columns[*at], reader, rows, names, &mut texts)?;
            }
            if let Err(error) = each(&mut columns, rows, names) {
                return Ok(Err(error));
            }
            columns.iter_mut().for_each(Column::clear);
            left -= rows;
        }
    }
    Ok(Ok(()))
}

fn damaged(column: &Column, how: &str) -> ParquetError {
    ParquetError::General(format!("column `{}` {how}", column.name))
}

fn fill(
    column: &mut Column,
    reader: &mut ColumnReader,
    rows: usize,
    names: &mut Names,
    texts: &mut Vec<ByteArray>,
) -> ParquetResult<()> {
    fn batch<T: DataType>(
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        levels: &mut Vec<i16>,
        values: &mut Vec<T::T>,
    ) -> ParquetResult<(usize, usize, usize)> {
        decoding(|| reader.read_records(rows, Some(levels), None, values))
    }

    texts.clear();
    let levels = &mut column.levels;
    let (read, values, _) = match (column.storage, reader) {
        (Storage::Int | Storage::Unsigned, ColumnReader::Int64ColumnReader(reader)) => {
            batch(reader, rows, levels, &mut column.ints)?
        }
        (Storage::Float, ColumnReader::DoubleColumnReader(reader)) => batch(reader, rows, levels, &mut column.floats)?,
        (Storage::Flag, ColumnReader::BoolColumnReader(reader)) => batch(reader, rows, levels, &mut column.flags)?,
        (Storage::Name | Storage::Word(_) | Storage::Text, ColumnReader::ByteArrayColumnReader(reader)) => {
            batch(reader, rows, levels, texts)?
        }
        _ => return Err(damaged(column, "has the wrong type")),
    };
    if read < rows || (values < rows && !column.nullable) {
        return Err(damaged(column, "lacks values"));
    }
    if column.nullable && column.levels.is_empty() {
        column.levels.resize(rows, 1);
    }
    if column.levels.iter().any(|level| !(0..=1).contains(level)) {
        return Err(damaged(column, "has nulls that cannot be"));
    }
    if !column.ints.iter().all(|value| column.range.contains(value)) {
        return Err(damaged(column, "holds a number that is out of range"));
    }
    decode(column, texts, names)
}

fn decode(column: &mut Column, texts: &[ByteArray], names: &mut Names) -> ParquetResult<()> {
    // Values from one dictionary entry share an address, which is far quicker to look up than the text.
    let mut seen: [(&[u8], u32); 509] = [(&[], u32::MAX); 509];
    for text in texts {
        if column.storage == Storage::Text {
            column.texts.push(text.as_utf8()?.into());
            continue;
        }
        let bytes = text.data();
        let slot = &mut seen[bytes.as_ptr().addr() % 509];
        if slot.1 == u32::MAX || !std::ptr::eq(slot.0, bytes) {
            let text = text.as_utf8()?;
            let code = match column.storage {
                Storage::Word(words) => words.iter().position(|&word| word == text).map(|at| at as u32),
                _ => Some(names.intern(text).0),
            };
            *slot = (bytes, code.ok_or_else(|| damaged(column, &format!("holds the unknown word `{text}`")))?);
        }
        column.codes.push(slot.1);
    }
    Ok(())
}
