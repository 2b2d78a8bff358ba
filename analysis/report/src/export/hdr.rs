//! HdrHistogram interval logs: a tag for each action or link, and a histogram for each tag and interval.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::time::UNIX_EPOCH;

use downbeat_core::Nanos;
use downbeat_core::record::{Ending, LinkKind};
use downbeat_store::rows::{ActionRow, NetworkRow};
use downbeat_store::table::{Column, Schema, Table, scan};
use downbeat_store::tally::Distribution;
use downbeat_store::{Error, Manifest, Names, Sym};
use hdrhistogram::serialization::V2DeflateSerializeError::InternalSerializationError;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::IntervalLogWriterError::SerializeError;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};

const MINUTE: i64 = 60_000_000_000;
/// A longer run has intervals of several minutes.
const MOST_INTERVALS: i64 = 500;

/// A tag, a time, a value and its weight.
type Sample = (Sym, Nanos, f64, u64);

fn action(columns: &mut [Column]) -> Option<Sample> {
    let row = ActionRow::take(columns);
    (row.outcome == Ending::Ok).then_some((row.action, row.end_ns, (row.end_ns - row.start_ns).0 as f64, 1))
}

fn utilization(columns: &mut [Column]) -> Option<Sample> {
    let row = NetworkRow::take(columns);
    let busy = row.utilization.filter(|_| row.kind == LinkKind::Wifi)?;
    Some((row.link, row.start_ns, busy, row.interval_ns.0 as u64))
}

pub fn log(dir: &Path, run: &Manifest, table: Schema, mut out: impl Write, path: &Path) -> Result<(), Error> {
    let (sample, empty, comment): (fn(&mut _) -> _, fn() -> _, _) = match table.name {
        ActionRow::NAME => (action, Distribution::of_nanos, "Values are nanoseconds, of the calls that ended ok."),
        _ => (utilization, Distribution::of_shares, "Values are millionths of a percent, and counts are nanoseconds."),
    };
    let started = run.started_at.parse::<jiff::Timestamp>().map_err(Error::reading(dir))?;
    let started = UNIX_EPOCH + Nanos::millis(started.as_millisecond()).to_std();
    let mut serializer = V2DeflateSerializer::new();
    let mut builder = IntervalLogWriterBuilder::new();
    builder.add_comment(comment).with_start_time(started).with_base_time(started).with_max_value_divisor(1e6);
    let mut log = builder.begin_log_with(&mut out, &mut serializer).map_err(Error::writing(path))?;

    let length = Nanos(MINUTE * (run.duration_ns.0 / (MINUTE * MOST_INTERVALS) + 1));
    let mut flush = |start: Nanos, tags: &mut BTreeMap<Sym, Distribution>, names: &Names| {
        std::mem::take(tags).into_iter().try_for_each(|(tag, values)| {
            let tag = names[tag].replace([',', ' ', '\r', '\n'], "_");
            let written = log.write_histogram(&values.histogram(), start.to_std(), length.to_std(), Tag::new(&tag));
            written.map_err(|error| match error {
                SerializeError(InternalSerializationError(_)) => {
                    Error::damaged(&table.path(dir))("its values make no histogram")
                }
                other => Error::writing(path)(other.to_string()),
            })
        })
    };
    let (mut start, mut tags, mut names) = (Nanos::ZERO, BTreeMap::new(), Names::default());
    scan(dir, table, &[], &mut names, |columns, rows, names| {
        for (tag, time, value, weight) in (0..rows).filter_map(|_| sample(columns)) {
            if time >= start + length {
                flush(start, &mut tags, names)?;
                start = Nanos(time.0 / length.0 * length.0);
            }
            tags.entry(tag).or_insert_with(empty).add(value, weight);
        }
        Ok(())
    })?;
    flush(start, &mut tags, &names)
}
