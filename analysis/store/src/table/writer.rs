//! Streams rows to a Parquet file, one row group at a time.

use std::fs::{self, File};
use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::column::Storage;
use super::{Column, Schema, Table};
use crate::checksums::Hashing;
use crate::{Checksum, Error, Names};

/// Fewer would make the footer, which stays in memory, grow noticeably over a three-day run.
const GROUP_ROWS: usize = 65_536;
const GROUP_TEXT_BYTES: usize = 4 << 20;
/// Names are spelt out this many at a time, so that they stay in the processor's cache.
const NAME_BATCH: usize = 1024;

/// The file has `.part` after its name until it is whole, so that a glob over many runs never meets half a table.
pub struct Writer<T> {
    path: PathBuf,
    /// `None` while a thread has it, and for good once a write has failed.
    encoder: Option<Encoder>,
    thread: Option<JoinHandle<ParquetResult<Encoder>>>,
    in_background: bool,
    columns: Vec<Column>,
    /// The positions of the columns that hold free text.
    texts: Vec<usize>,
    rows: usize,
    table: PhantomData<T>,
}

struct Encoder {
    file: SerializedFileWriter<Hashing<File>>,
    run_id: ByteArray,
    /// The run's names, as far as they have been needed.
    spellings: Vec<ByteArray>,
}

impl<T: Table> Writer<T> {
    pub fn create(dir: &Path, run_id: &str) -> Result<Self, Error> {
        let (path, columns) = (Schema::of::<T>().path(dir), T::columns());
        let file = File::create(path.with_extension("parquet.part")).map_err(Error::writing(&path))?;
        let file = start(file, &columns).map_err(Error::writing(&path))?;
        let texts = (0..columns.len()).filter(|&at| columns[at].storage == Storage::Text).collect();
        let encoder = Some(Encoder { file, run_id: run_id.into(), spellings: Vec::new() });
        Ok(Self { path, encoder, thread: None, in_background: false, columns, texts, rows: 0, table: PhantomData })
    }

    /// Encoding a group takes tens of milliseconds, which a run on the wall clock cannot wait for. From now on a thread
    /// does it, and an error comes with the next group or from [`Self::finish`].
    pub fn work_in_background(&mut self) {
        self.in_background = true;
    }

    #[inline]
    pub fn push(&mut self, row: &T, names: &Names) -> Result<(), Error> {
        row.put(&mut self.columns);
        self.rows += 1;
        if self.rows == GROUP_ROWS || self.texts.iter().any(|&at| self.columns[at].text_bytes > GROUP_TEXT_BYTES) {
            self.write_group(names).map_err(Error::writing(&self.path))?;
        }
        Ok(())
    }

    /// With `durable`, waits until the file is on the disk itself.
    pub fn finish(mut self, names: &Names, durable: bool) -> Result<Checksum, Error> {
        if self.rows > 0 {
            self.write_group(names).map_err(Error::writing(&self.path))?;
        }
        let file = self.take_encoder().and_then(|encoder| encoder.file.into_inner());
        let file = file.map_err(Error::writing(&self.path))?;
        if durable {
            file.inner.sync_all().map_err(Error::writing(&self.path))?;
        }
        let checksum = file.checksum(&self.path);
        drop(file);
        fs::rename(self.path.with_extension("parquet.part"), &self.path).map_err(Error::writing(&self.path))?;
        Ok(checksum)
    }

    /// Waits for the group before, so that no more than two are ever held.
    fn take_encoder(&mut self) -> ParquetResult<Encoder> {
        match self.thread.take() {
            Some(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            None => self.encoder.take().ok_or_else(|| ParquetError::General("an earlier write failed".into())),
        }
    }

    #[inline(never)]
    fn write_group(&mut self, names: &Names) -> ParquetResult<()> {
        let (mut encoder, rows) = (self.take_encoder()?, std::mem::take(&mut self.rows));
        let unspelt = &names.all()[encoder.spellings.len()..];
        encoder.spellings.extend(unspelt.iter().map(|name| ByteArray::from(&**name)));
        if self.in_background {
            let mut columns = std::mem::replace(&mut self.columns, T::columns());
            self.thread = Some(thread::Builder::new().spawn(move || encoder.write(&mut columns, rows))?);
        } else {
            self.encoder = Some(encoder.write(&mut self.columns, rows)?);
        }
        Ok(())
    }
}

/// Nothing goes on writing to a file that has been given up.
impl<T> Drop for Writer<T> {
    fn drop(&mut self) {
        self.thread.take().map(JoinHandle::join);
    }
}

impl Encoder {
    /// Empties the columns.
    fn write(mut self, columns: &mut [Column], rows: usize) -> ParquetResult<Self> {
        let mut group = self.file.next_row_group()?;
        let mut out = group.next_column()?.expect("run_id is in the schema");
        write_codes(&mut out, &vec![0; rows], None, std::slice::from_ref(&self.run_id))?;
        out.close()?;
        for column in columns {
            let mut out = group.next_column()?.expect("the schema was made from these columns");
            write_column(&mut out, column, &self.spellings)?;
            out.close()?;
            column.clear();
        }
        group.close()?;
        Ok(self)
    }
}

fn start(file: File, columns: &[Column]) -> ParquetResult<SerializedFileWriter<Hashing<File>>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_data_page_row_count_limit(GROUP_ROWS)
        .set_offset_index_disabled(true);
    let mut fields = Vec::new();
    for column in [&Column::of::<String>("run_id")].into_iter().chain(columns) {
        let (physical, logical) = match column.storage {
            Storage::Int => (Physical::INT64, None),
            Storage::Unsigned => (Physical::INT64, Some(LogicalType::integer(64, false))),
            Storage::Float => (Physical::DOUBLE, None),
            Storage::Flag => (Physical::BOOLEAN, None),
            Storage::Name | Storage::Word(_) | Storage::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        properties = properties.set_column_dictionary_enabled(column.name.into(), physical == Physical::BYTE_ARRAY);
        if column.storage == Storage::Int {
            properties = properties.set_column_encoding(column.name.into(), Encoding::DELTA_BINARY_PACKED);
        }
        let repetition = if column.nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        let field = Type::primitive_type_builder(column.name, physical).with_logical_type(logical);
        fields.push(Arc::new(field.with_repetition(repetition).build()?));
    }
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    SerializedFileWriter::new(Hashing::new(file), Arc::new(schema), Arc::new(properties.build()))
}

fn write_column(out: &mut SerializedColumnWriter, column: &mut Column, names: &[ByteArray]) -> ParquetResult<()> {
    let levels = column.nullable.then_some(&column.levels[..]);
    match column.storage {
        Storage::Int | Storage::Unsigned => out.typed::<Int64Type>().write_batch(&column.ints, levels, None).map(drop),
        Storage::Float => out.typed::<DoubleType>().write_batch(&column.floats, levels, None).map(drop),
        Storage::Flag => out.typed::<BoolType>().write_batch(&column.flags, levels, None).map(drop),
        Storage::Name => write_codes(out, &column.codes, levels, names),
        Storage::Word(words) => {
            write_codes(out, &column.codes, levels, &words.iter().map(|&word| word.into()).collect::<Vec<_>>())
        }
        Storage::Text => {
            let texts: Vec<ByteArray> = column.texts.drain(..).map(|text| text.into_bytes().into()).collect();
            out.typed::<ByteArrayType>().write_batch(&texts, levels, None).map(drop)
        }
    }
}

/// Writes `spellings[code]` for each code.
fn write_codes(
    out: &mut SerializedColumnWriter,
    mut codes: &[u32],
    levels: Option<&[i16]>,
    spellings: &[ByteArray],
) -> ParquetResult<()> {
    let rows = levels.map_or(codes.len(), <[i16]>::len);
    // Neighbouring rows mostly repeat each other, so a slot that is already right saves two atomic operations.
    let (mut batch, mut held) = (vec![ByteArray::new(); NAME_BATCH.min(rows)], [u32::MAX; NAME_BATCH]);
    for first in (0..rows).step_by(NAME_BATCH) {
        let range = first..rows.min(first + NAME_BATCH);
        let levels = levels.map(|levels| &levels[range.clone()]);
        let count = levels.map_or(range.len(), |levels| levels.iter().filter(|&&level| level == 1).count());
        for ((slot, held), &code) in batch.iter_mut().zip(&mut held).zip(&codes[..count]) {
            if *held != code {
                (*slot, *held) = (spellings[code as usize].clone(), code);
            }
        }
        codes = &codes[count..];
        out.typed::<ByteArrayType>().write_batch(&batch[..count], levels, None)?;
    }
    Ok(())
}
