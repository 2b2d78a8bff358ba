//! Distributions of durations, written as a score would draw from them.

use std::fmt;

use downbeat_config::{FromToml, Json, Share, Value, json};
use downbeat_core::Nanos;
use downbeat_core::random::Stream;
use downbeat_core::units::{Dimension, Quantity};

const FORMS: &str = "write \"250ms\", \"lognormal(80ms, 0.4)\", \"normal(2s, 100ms)\", \"uniform(1s, 3s)\", \
                     \"weibull(2s, 1.5)\", \"20ms + exponential(1s)\", or a list of [percentile, duration] pairs";

#[derive(Clone, Debug, PartialEq)]
pub enum Law {
    Constant(Nanos),
    Lognormal {
        median: Nanos,
        sigma: f64,
    },
    Normal {
        mean: Nanos,
        sd: Nanos,
    },
    Uniform {
        least: Nanos,
        most: Nanos,
    },
    Weibull {
        scale: Nanos,
        shape: f64,
    },
    Exponential {
        least: Nanos,
        mean: Nanos,
    },
    /// Shares that rise from 0 to 1, each with the duration that so many calls stay within.
    Percentiles(Vec<(f64, Nanos)>),
}

impl Law {
    /// Never negative, and the same on every platform.
    pub fn draw(&self, stream: &mut Stream) -> Nanos {
        let drawn = match *self {
            Self::Constant(time) => time,
            Self::Lognormal { median, sigma } => median.scaled(stream.lognormal(1.0, sigma)),
            Self::Normal { mean, sd } => mean + sd.scaled(stream.normal(0.0, 1.0)),
            Self::Uniform { least, most } => least + (most - least).scaled(stream.unit()),
            Self::Weibull { scale, shape } => scale.scaled(libm::pow(stream.exponential(1.0), 1.0 / shape)),
            Self::Exponential { least, mean } => least + mean.scaled(stream.exponential(1.0)),
            Self::Percentiles(ref points) => {
                let share = stream.unit();
                let above = points.partition_point(|&(own, _)| own <= share);
                let ((low, from), (high, to)) = (points[above - 1], points[above]);
                from + (to - from).scaled((share - low) / (high - low))
            }
        };
        drawn.max(Nanos::ZERO)
    }

    /// The same shape, `factor` times as long.
    pub fn scaled(&self, factor: f64) -> Self {
        let t = |time: Nanos| time.scaled(factor);
        match *self {
            Self::Constant(time) => Self::Constant(t(time)),
            Self::Lognormal { median, sigma } => Self::Lognormal { median: t(median), sigma },
            Self::Normal { mean, sd } => Self::Normal { mean: t(mean), sd: t(sd) },
            Self::Uniform { least, most } => Self::Uniform { least: t(least), most: t(most) },
            Self::Weibull { scale, shape } => Self::Weibull { scale: t(scale), shape },
            Self::Exponential { least, mean } => Self::Exponential { least: t(least), mean: t(mean) },
            Self::Percentiles(ref points) => {
                Self::Percentiles(points.iter().map(|&(at, time)| (at, t(time))).collect())
            }
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let time = |text: &str| Nanos::from_toml(&text.trim().into());
        let Some((name, arguments)) = text.split_once('(') else { return time(text).map(Self::Constant) };
        let (least, name) = name.rsplit_once('+').map_or((None, name), |(least, name)| (Some(least), name));
        let arguments: Vec<_> = arguments.trim_end().strip_suffix(')').ok_or(FORMS)?.split(',').collect();
        let number = |text: &str, what: &str, (low, high): (f64, f64)| {
            let number = Quantity::parse(text)?.as_dimension(Dimension::Number);
            number.filter(|n| (low..=high).contains(n)).ok_or(format!("{what} is a number from {low} to {high}"))
        };
        Ok(match (&*name.trim().to_lowercase(), &arguments[..], least) {
            ("lognormal", [median, sigma], None) => {
                Self::Lognormal { median: time(median)?, sigma: number(sigma, "sigma", (0.0, 10.0))? }
            }
            ("normal", [mean, sd], None) => Self::Normal { mean: time(mean)?, sd: time(sd)? },
            ("uniform", [a, b], None) => {
                let (a, b) = (time(a)?, time(b)?);
                Self::Uniform { least: a.min(b), most: a.max(b) }
            }
            ("weibull", [scale, shape], None) => {
                Self::Weibull { scale: time(scale)?, shape: number(shape, "the shape", (0.1, 1e6))? }
            }
            ("exponential", [mean], _) => {
                Self::Exponential { least: least.map_or(Ok(Nanos::ZERO), time)?, mean: time(mean)? }
            }
            _ => return Err(FORMS.into()),
        })
    }

    fn percentiles(pairs: &[Value]) -> Result<Self, String> {
        let point = |pair: &Value| match pair.as_array().map(Vec::as_slice) {
            Some([share, time]) => Ok((Share::from_toml(share)?.0, Nanos::from_toml(time)?)),
            _ => Err(r#"write each as a pair, such as ["50%", "80ms"]"#.to_owned()),
        };
        let points = pairs.iter().map(point).collect::<Result<Vec<_>, _>>()?;
        match points[..] {
            [(0.0, _), .., (1.0, _)] if points.is_sorted_by(|a, b| a.0 <= b.0 && a.1 <= b.1) => {
                Ok(Self::Percentiles(points))
            }
            _ => Err("percentiles go from 0% to 100%, and neither they nor their durations may fall".into()),
        }
    }
}

impl FromToml for Law {
    fn from_toml(value: &Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Self::parse(text),
            Value::Array(pairs) => Self::percentiles(pairs),
            _ => Err(FORMS.into()),
        }
    }

    fn schema() -> Json {
        json!({ "type": ["string", "array"] })
    }
}

/// Four significant digits.
pub(crate) fn rounded(number: f64) -> f64 {
    format!("{number:.3e}").parse().expect("a number as it was just written")
}

pub(crate) fn rounded_time(time: Nanos) -> Nanos {
    Nanos(rounded(time.0 as f64) as i64)
}

impl fmt::Display for Law {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let t = rounded_time;
        match *self {
            Self::Constant(time) => write!(f, "{}", t(time)),
            Self::Lognormal { median, sigma } => write!(f, "lognormal({}, {})", t(median), rounded(sigma)),
            Self::Normal { mean, sd } => write!(f, "normal({}, {})", t(mean), t(sd)),
            Self::Uniform { least, most } => write!(f, "uniform({}, {})", t(least), t(most)),
            Self::Weibull { scale, shape } => write!(f, "weibull({}, {})", t(scale), rounded(shape)),
            Self::Exponential { least: Nanos::ZERO, mean } => write!(f, "exponential({})", t(mean)),
            Self::Exponential { least, mean } => write!(f, "{} + exponential({})", t(least), t(mean)),
            Self::Percentiles(ref points) => {
                let at = |share| t(points.iter().find(|(own, _)| *own >= share).expect("the last is 100%").1);
                write!(f, "as measured: median {}, p95 {}", at(0.5), at(0.95))
            }
        }
    }
}
