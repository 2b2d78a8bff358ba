//! `NAME=a,b,c` and `NAME=20..200:20`, and the combinations of several.

use std::collections::HashSet;
use std::str::FromStr;

use downbeat_core::units::Quantity;

use crate::Error;

/// The most combinations of values.
pub(crate) const MOST_POINTS: usize = 10_000;

/// A param or a key of the lab, and the values that it takes.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Axis {
    pub name: String,
    pub values: Vec<String>,
}

/// One value for each name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Point(pub Vec<(String, String)>);

impl Point {
    /// As `--set` takes them.
    pub fn settings(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(name, value)| format!("{name}={value}"))
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        Self([&self.0[..], &[(name.into(), value.into())]].concat())
    }
}

impl std::fmt::Display for Point {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&downbeat_store::text::one_line(&self.settings().collect::<Vec<_>>().join(", ")))
    }
}

impl serde::Serialize for Point {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// Every combination, with the last axis changing fastest.
pub fn points(axes: &[Axis]) -> Result<Vec<Point>, Error> {
    let mut points = vec![Point::default()];
    for (at, axis) in axes.iter().enumerate() {
        if axes[..at].iter().any(|earlier| earlier.name == axis.name) {
            return Err(Error::VariedTwice(axis.name.clone()));
        }
        if points.len() * axis.values.len() > MOST_POINTS {
            return Err(Error::TooManyCombinations);
        }
        points =
            points.iter().flat_map(|point| axis.values.iter().map(|value| point.with(&axis.name, value))).collect();
    }
    Ok(points)
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, values) = text.split_once('=').ok_or("write NAME=a,b,c or NAME=FROM..TO:STEP")?;
        Self::new(name, values)
    }
}

impl Axis {
    /// `listed` is values and ranges between commas.
    pub fn new(name: &str, listed: &str) -> Result<Self, String> {
        let (mut values, mut seen) = (Vec::new(), HashSet::new());
        for item in items(listed).into_iter().map(str::trim).filter(|item| !item.is_empty()) {
            let each = range(item)?.unwrap_or_else(|| vec![item.into()]);
            values.extend(each.into_iter().filter(|value| seen.insert(value.clone())));
            if values.len() > MOST_POINTS {
                return Err(format!("that is more than {MOST_POINTS} values"));
            }
        }
        if values.is_empty() { Err("it has no values".into()) } else { Ok(Self { name: name.trim().into(), values }) }
    }
}

/// Splits at commas outside brackets and double quotes.
fn items(listed: &str) -> Vec<&str> {
    let (mut depth, mut quoted) = (0, false);
    let splits = |c: char| {
        match c {
            '"' => quoted = !quoted,
            '(' | '[' | '{' if !quoted => depth += 1,
            ')' | ']' | '}' if !quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth <= 0 && !quoted
    };
    listed.split(splits).collect()
}

/// `None` if this is not a range. The values are written in the step's unit.
fn range(item: &str) -> Result<Option<Vec<String>>, String> {
    let Some((from_text, rest)) = item.split_once("..") else { return Ok(None) };
    let Ok(from) = Quantity::parse(from_text) else { return Ok(None) };
    let (to_text, step_text) = rest.split_once(':').map_or((rest, None), |(to, step)| (to, Some(step)));
    let unit = step_text.unwrap_or(from_text).trim().trim_start_matches(|c: char| !c.is_alphabetic() && c != '%');
    let (to, one) = (Quantity::parse(to_text)?, Quantity::with_unit(1.0, unit)?);
    let step = step_text.map_or(Ok(one), Quantity::parse)?;
    if from.dimension != to.dimension || from.dimension != step.dimension {
        return Err(format!("in `{item}`, give each number a unit of the same kind, as in 1s..5s:500ms"));
    }
    if step.value <= 0.0 || to.value < from.value {
        return Err(format!("`{item}` must count upwards, as in 20..200:20"));
    }
    let steps = ((to.value - from.value) / step.value + 1e-9).floor();
    if steps >= MOST_POINTS as f64 {
        return Err(format!("`{item}` is more than {MOST_POINTS} values; give a step, as in 20..200:20"));
    }
    let value = |n: u32| ((from.value + f64::from(n) * step.value) / one.value * 1e9).round() / 1e9 + 0.0;
    Ok(Some((0..=steps as u32).map(|n| format!("{}{unit}", value(n))).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(listed: &str) -> Result<String, String> {
        Axis::new("x", listed).map(|axis| axis.values.join(" | "))
    }

    #[test]
    fn lists_and_ranges_are_spelt_out() {
        for (listed, expected) in [
            ("b, g,ac,g,", "b | g | ac"),
            ("20..70:20,200", "20 | 40 | 60 | 200"),
            ("0.1..0.3:0.1", "0.1 | 0.2 | 0.3"),
            ("-80..-70:5", "-80 | -75 | -70"),
            ("1s..2s:500ms", "1000ms | 1500ms | 2000ms"),
            ("1MiB..2MiB", "1MiB | 2MiB"),
            ("10%..30%:10%", "10% | 20% | 30%"),
            ("[1, 2],\"a,b\",../c", "[1, 2] | \"a,b\" | ../c"),
        ] {
            assert_eq!(values(listed).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_range_that_makes_no_sense_is_refused() {
        for (listed, why) in [
            ("5..1", "upwards"),
            ("1..5:0", "upwards"),
            ("1..5s", "unit"),
            ("1..1e12", "more than"),
            (" ", "no values"),
        ] {
            assert!(values(listed).unwrap_err().contains(why), "{listed}");
        }
    }
}
