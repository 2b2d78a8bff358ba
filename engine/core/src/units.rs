//! Durations, sizes and rates, and how people write them.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

/// A duration, or a time since the run's start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Nanos(pub i64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bytes(pub u64);

/// Bits a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BitRate(pub u64);

impl Nanos {
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self(i64::MAX);

    pub const fn micros(n: i64) -> Self {
        Self(n * 1_000)
    }

    pub const fn millis(n: i64) -> Self {
        Self(n * 1_000_000)
    }

    pub const fn secs(n: i64) -> Self {
        Self(n * 1_000_000_000)
    }

    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as i64)
    }

    /// A negative duration becomes zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_nanos(self.0.max(0) as u64)
    }

    pub fn from_std(duration: std::time::Duration) -> Self {
        Self(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX))
    }
}

/// Saturates, so that anything added to [`Nanos::NEVER`] is still never.
impl Add for Nanos {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Nanos {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Nanos {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// What a quantity measures. Its base unit is the nanosecond, the byte or the bit a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dimension {
    /// A plain number.
    Number,
    /// A number written with `%`; 1 is 100%.
    Share,
    Duration,
    Size,
    Rate,
}

/// Every unit, with its size in base units.
pub const UNITS: &[(&str, Dimension, f64)] = &[
    ("ns", Dimension::Duration, 1.0),
    ("us", Dimension::Duration, 1e3),
    ("µs", Dimension::Duration, 1e3),
    ("μs", Dimension::Duration, 1e3),
    ("ms", Dimension::Duration, 1e6),
    ("s", Dimension::Duration, 1e9),
    ("min", Dimension::Duration, 60e9),
    ("h", Dimension::Duration, 3600e9),
    ("B", Dimension::Size, 1.0),
    ("KB", Dimension::Size, 1e3),
    ("MB", Dimension::Size, 1e6),
    ("GB", Dimension::Size, 1e9),
    ("TB", Dimension::Size, 1e12),
    ("KiB", Dimension::Size, 1024.0),
    ("MiB", Dimension::Size, 1048576.0),
    ("GiB", Dimension::Size, 1073741824.0),
    ("bps", Dimension::Rate, 1.0),
    ("kbps", Dimension::Rate, 1e3),
    ("Mbps", Dimension::Rate, 1e6),
    ("Gbps", Dimension::Rate, 1e9),
    ("%", Dimension::Share, 0.01),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    /// In the base unit of `dimension`.
    pub value: f64,
    pub dimension: Dimension,
}

impl Quantity {
    pub const fn new(value: f64, dimension: Dimension) -> Self {
        Self { value, dimension }
    }

    /// `number` of `unit`, which may be empty. Letter case is free except where it tells bits from bytes.
    pub fn with_unit(number: f64, unit: &str) -> Result<Self, String> {
        if unit.is_empty() {
            return Ok(Self::new(number, Dimension::Number));
        }
        let Some(&(name, dimension, size)) = UNITS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(unit)) else {
            return Err(format!(
                "`{unit}` is not a unit; durations are in ns, us, ms, s, min or h, sizes in B, KB, MB, GB, KiB, MiB \
                 or GiB, and rates in bps, kbps, Mbps or Gbps"
            ));
        };
        let reads_as_bits = dimension == Dimension::Size && unit.ends_with('b') && unit.starts_with(char::is_uppercase);
        let reads_as_bytes = dimension == Dimension::Rate && unit.ends_with("Bps");
        if reads_as_bits || reads_as_bytes {
            let counts = if reads_as_bits { "bytes" } else { "bits a second" };
            return Err(format!("`{unit}` could mean bits or bytes; write `{name}`, which counts {counts}"));
        }
        Ok(match dimension {
            Dimension::Share => Self::new(number / 100.0, dimension),
            Dimension::Duration => Self::new((number * size).round(), dimension),
            _ => Self::new(number * size, dimension),
        })
    }

    /// Reads text such as `250ms`, `1 Gbps` or `-3.5`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let number = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        match number.trim_end().parse::<f64>() {
            Ok(value) if value.is_finite() => Self::with_unit(value, &text[number.len()..]),
            _ => Err(format!("`{text}` is not a number or a quantity such as 250ms, 4KB or 5Mbps")),
        }
    }

    /// The value where `wanted` is asked for. A bare number is milliseconds, bytes or a share of 1.
    pub fn as_dimension(self, wanted: Dimension) -> Option<f64> {
        match (self.dimension, wanted) {
            (have, _) if have == wanted => Some(self.value),
            (Dimension::Number, Dimension::Duration) => Some(self.value * 1e6),
            (Dimension::Number, Dimension::Size | Dimension::Share) | (Dimension::Share, Dimension::Number) => {
                Some(self.value)
            }
            _ => None,
        }
    }

    /// The value as a radio's rate, where a bare number counts Mbit/s.
    pub fn as_radio_rate(self) -> Option<BitRate> {
        let rate =
            if self.dimension == Dimension::Number { self.value * 1e6 } else { self.as_dimension(Dimension::Rate)? };
        Some(BitRate(rate.round() as u64))
    }
}

impl Dimension {
    /// How a message names it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Share => "a percentage",
            Self::Duration => "a duration",
            Self::Size => "a size",
            Self::Rate => "a rate",
        }
    }
}

/// Writes `value` in the largest of `units` that fits, with at most three decimals.
fn write_scaled(f: &mut fmt::Formatter, value: f64, units: &[(&str, f64)]) -> fmt::Result {
    let (unit, size) = units.iter().rev().find(|(_, size)| value.abs() >= *size).unwrap_or(&units[0]);
    f.pad(&format!("{}{unit}", (value / size * 1e3).round() / 1e3))
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = self.value + 0.0; // no negative zero
        match self.dimension {
            Dimension::Number => value.fmt(f),
            Dimension::Share => write_scaled(f, value * 100.0, &[("%", 1.0)]),
            Dimension::Duration if value == 0.0 => f.pad("0s"),
            Dimension::Duration if value.abs() >= 120e9 && value % 60e9 == 0.0 => {
                write_scaled(f, value, if value % 3600e9 == 0.0 { &[("h", 3600e9)] } else { &[("min", 60e9)] })
            }
            Dimension::Duration => write_scaled(f, value, &[("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9)]),
            Dimension::Size => {
                write_scaled(f, value, &[("B", 1.0), ("KB", 1e3), ("MB", 1e6), ("GB", 1e9), ("TB", 1e12)])
            }
            Dimension::Rate => write_scaled(f, value, &[("bps", 1.0), ("kbps", 1e3), ("Mbps", 1e6), ("Gbps", 1e9)]),
        }
    }
}

macro_rules! quantity {
    ($($type:ty => $dimension:ident),*) => {$(
        impl From<$type> for Quantity {
            fn from(value: $type) -> Self {
                Self::new(value.0 as f64, Dimension::$dimension)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                Quantity::from(*self).fmt(f)
            }
        }
    )*};
}

quantity!(Nanos => Duration, Bytes => Size, BitRate => Rate);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_print_as_they_are_written() {
        for text in ["250ms", "6.75s", "3min", "2h", "120KB", "3.2kbps", "5Mbps", "10%", "-3.5", "0s"] {
            assert_eq!(Quantity::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn letter_case_and_spaces_are_free_unless_they_tell_bits_from_bytes() {
        assert_eq!(Quantity::parse("10 mb"), Quantity::parse("10MB"));
        assert_eq!(Quantity::parse("1 GBPS"), Quantity::parse("1Gbps"));
        assert!(Quantity::parse("10Mb").unwrap_err().contains("bits or bytes"));
        assert!(Quantity::parse("10MBps").unwrap_err().contains("bits or bytes"));
        assert!(Quantity::parse("1,5s").is_err());
        assert!(Quantity::parse("inf").is_err());
    }
}
