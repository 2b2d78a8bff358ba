//! Choosing a distribution for some times, by goodness of fit.
//!
//! Each family is a straight line on its own probability plot. The line is drawn through the Kaplan-Meier points, so
//! calls that were cut off count. The family nearest to those points by Kolmogorov's distance wins, and if even that
//! one is too far, or misses the stragglers, the measured percentiles are used as they are.

use downbeat_core::Nanos;
use downbeat_fit::Law;
use downbeat_store::text::counted;
use statrs::distribution::{ContinuousCDF, Exp, Normal, StudentsT};
use statrs::statistics::Statistics;

use crate::survival::Curve;

/// Completed calls that always make a fit.
pub const ENOUGH_CALLS: usize = 20;
/// Completed calls that do if they agree, so that their mean is known to [`PRECISION`] with 95% confidence.
pub const FEWEST_CALLS: usize = 5;
const PRECISION: f64 = 0.1;

/// Kolmogorov's distance, times the root of the count, beyond which a family is rejected; and a distance that is
/// near enough however many calls there are.
const REJECTED: f64 = 1.22;
const NEAR_ENOUGH: f64 = 0.02;

/// How much longer than the longest deadline the calls that never ended are taken to last, at least. A guess.
const BEYOND_DEADLINE: f64 = 1.5;

#[derive(Clone, Copy)]
enum Family {
    Lognormal,
    Normal,
    Uniform,
    Exponential,
    Weibull,
}

impl Family {
    const ALL: [Self; 5] = [Self::Lognormal, Self::Normal, Self::Uniform, Self::Exponential, Self::Weibull];

    fn is_logarithmic(self) -> bool {
        matches!(self, Self::Lognormal | Self::Weibull)
    }

    fn standard_quantile(self, share: f64) -> f64 {
        match self {
            Self::Lognormal | Self::Normal => Normal::standard().inverse_cdf(share),
            Self::Uniform => share,
            Self::Exponential => unit_exponential().inverse_cdf(share),
            Self::Weibull => unit_exponential().inverse_cdf(share).ln(),
        }
    }

    fn standard_cdf(self, z: f64) -> f64 {
        match self {
            Self::Lognormal | Self::Normal => Normal::standard().cdf(z),
            Self::Uniform => z.clamp(0.0, 1.0),
            Self::Exponential => unit_exponential().cdf(z),
            Self::Weibull => unit_exponential().cdf(z.exp()),
        }
    }

    fn axis(self, time: f64) -> f64 {
        if self.is_logarithmic() { time.ln() } else { time }
    }
}

fn unit_exponential() -> Exp {
    Exp::new(1.0).expect("a valid rate")
}

#[derive(Clone, Copy)]
struct Line {
    family: Family,
    location: f64,
    scale: f64,
}

impl Line {
    /// By least squares, without the outermost points, which would tilt it.
    fn through(family: Family, curve: &Curve) -> Option<Self> {
        let inner = curve.completions().filter(|point| (0.02..=0.98).contains(&point.share()));
        let plotted = inner.step_by(curve.complete / 2000 + 1);
        let (xs, ys): (Vec<_>, Vec<_>) =
            plotted.map(|point| (family.standard_quantile(point.share()), family.axis(point.time))).unzip();
        let scale = xs.iter().covariance(ys.iter()) / xs.iter().variance();
        let location = ys.iter().mean() - scale * xs.iter().mean();
        // A duration cannot be negative.
        let location = if family.is_logarithmic() { location } else { location.max(0.0) };
        let is_valid = match family {
            Family::Lognormal | Family::Weibull => (1e-6..10.0).contains(&scale),
            _ => scale >= 1.0,
        };
        is_valid.then_some(Self { family, location, scale })
    }

    fn quantile(&self, share: f64) -> f64 {
        let value = self.location + self.scale * self.family.standard_quantile(share);
        if self.family.is_logarithmic() { value.exp() } else { value }
    }

    fn distance(&self, curve: &Curve) -> f64 {
        let cdf = |time| self.family.standard_cdf((self.family.axis(time) - self.location) / self.scale);
        let points = curve.points.iter().step_by(curve.points.len() / 5000 + 1).chain(curve.points.last());
        points.map(|point| (cdf(point.time) - point.share()).abs()).fold(0.0, f64::max)
    }

    /// A step lasts as long as its slowest member, so a few calls far out in the tail matter.
    fn misses_stragglers(&self, curve: &Curve) -> bool {
        let far = self.quantile(0.999) * 1.2;
        curve.points.iter().filter(|point| point.time > far).count() > (curve.points.len() / 250).max(1)
    }

    fn law(&self) -> Law {
        let Self { family, location, scale } = *self;
        match family {
            Family::Lognormal => Law::Lognormal { median: nanos(location.exp()), sigma: scale },
            Family::Normal => Law::Normal { mean: nanos(location), sd: nanos(scale) },
            Family::Uniform => Law::Uniform { least: nanos(location), most: nanos(location + scale) },
            Family::Exponential => Law::Exponential { least: nanos(location), mean: nanos(scale) },
            Family::Weibull => Law::Weibull { scale: nanos(location.exp()), shape: 1.0 / scale },
        }
    }
}

pub fn nanos(time: f64) -> Nanos {
    /// Far longer than any run, and within what a fit's file may hold.
    const LONGEST: f64 = 1e16;
    Nanos(time.min(LONGEST).round() as i64)
}

/// The law, or why these times are too few for one.
pub fn choose(curve: &Curve) -> Result<Law, String> {
    let median = sufficient(curve)?;
    let lines = Family::ALL.iter().filter_map(|&family| Line::through(family, curve));
    let best = lines.map(|line| (line, line.distance(curve))).min_by(|a, b| a.1.total_cmp(&b.1));
    let allowed = (REJECTED / (curve.points.len() as f64).sqrt()).max(NEAR_ENOUGH);
    let (least, most) = (curve.points[0].time, curve.points[curve.points.len() - 1].time);
    Ok(match best {
        _ if most - least <= 0.001 * median => Law::Constant(nanos(median)),
        Some((line, distance)) if distance <= allowed && !line.misses_stragglers(curve) => line.law(),
        _ => percentiles(curve, best.map(|(line, _)| line)),
    })
}

/// The median, if the times are enough for a fit.
fn sufficient(curve: &Curve) -> Result<f64, String> {
    let (count, cut_off) = (curve.complete, curve.points.len() - curve.complete);
    let Some(median) = curve.quantile(0.5).or((cut_off == 0).then_some(0.0)) else {
        return Err(format!("{cut_off} of {} were cut off, so even its median is unknown", calls(curve.points.len())));
    };
    let agree = || {
        let times = || curve.points.iter().map(|point| point.time);
        let t = StudentsT::new(0.0, 1.0, count as f64 - 1.0).expect("several calls").inverse_cdf(0.975);
        t * times().std_dev() / (count as f64).sqrt() <= PRECISION * times().mean()
    };
    if count >= ENOUGH_CALLS || count >= FEWEST_CALLS && agree() {
        return Ok(median);
    }
    Err(format!("{} completed, and a fit needs {ENOUGH_CALLS}, or {FEWEST_CALLS} that agree closely", calls(count)))
}

fn calls(count: usize) -> String {
    counted(count as u64, "call")
}

/// `best` gives the tail beyond the calls that were cut off.
fn percentiles(curve: &Curve, best: Option<Line>) -> Law {
    let (reach, longest) = (curve.reach(), curve.points[curve.points.len() - 1].time);
    let fifths = (1..20).map(|n| f64::from(n) / 20.0);
    let mut shares: Vec<_> =
        [0.0, 0.01].into_iter().chain(fifths).chain([0.97, 0.98, 0.99, 0.995, 0.999, 1.0]).collect();
    // The widest gap between two calls is kept empty, as when most are quick and a few hang.
    let completions: Vec<_> = curve.completions().collect();
    let gap = completions.windows(2).max_by(|a, b| (a[1].time - a[0].time).total_cmp(&(b[1].time - b[0].time)));
    let mut points: Vec<_> =
        gap.iter().flat_map(|pair| [(pair[0].after, pair[0].time), (pair[0].after, pair[1].time)]).collect();
    if reach < 1.0 {
        shares.push(reach);
        points.push((reach, longest * BEYOND_DEADLINE));
    }
    let unseen = |share: f64| best.map_or(0.0, |line| line.quantile(share.min(0.999))).max(longest * BEYOND_DEADLINE);
    points.extend(shares.into_iter().map(|share| (share, curve.quantile(share).unwrap_or_else(|| unseen(share)))));
    points.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.total_cmp(&b.0)));
    points.dedup();
    // Rounding may leave two shares that should be equal a hair out of order.
    let mut share_so_far = 0f64;
    let rising = points.into_iter().map(|(share, time)| {
        share_so_far = share_so_far.max(share);
        (share_so_far, nanos(time))
    });
    Law::Percentiles(rising.collect())
}

#[cfg(test)]
mod tests {
    use downbeat_core::random::Stream;

    use super::*;

    fn ms(n: i64) -> Nanos {
        Nanos::millis(n)
    }

    fn draws(law: &Law, count: usize, deadline: Nanos) -> Curve {
        let mut stream = Stream::new(7, "test", "draws");
        Curve::new((0..count).map(|_| law.draw(&mut stream)).map(|time| (time.min(deadline).0 as f64, time > deadline)))
    }

    #[track_caller]
    fn assert_alike(planted: &Law, found: &Law) {
        let [planted_curve, found_curve] = [planted, found].map(|law| draws(law, 20_000, Nanos::NEVER));
        for share in [0.25, 0.5, 0.75, 0.95] {
            let ratio = found_curve.quantile(share).unwrap() / planted_curve.quantile(share).unwrap();
            assert!((ratio - 1.0).abs() < 0.08, "{found} is {ratio} times {planted} at {share}");
        }
    }

    #[test]
    fn each_family_is_recognised() {
        for planted in [
            Law::Constant(ms(250)),
            Law::Lognormal { median: ms(300), sigma: 0.5 },
            Law::Normal { mean: ms(2000), sd: ms(300) },
            Law::Uniform { least: ms(100), most: ms(900) },
            Law::Exponential { least: ms(200), mean: ms(400) },
            Law::Weibull { scale: ms(1000), shape: 1.8 },
        ] {
            let found = choose(&draws(&planted, 2000, Nanos::NEVER)).unwrap();
            assert_eq!(std::mem::discriminant(&found), std::mem::discriminant(&planted), "{found} for {planted}");
            assert_alike(&planted, &found);
        }
    }

    #[test]
    fn a_deadline_that_cuts_off_a_third_of_the_calls_does_not_shorten_the_fit() {
        let planted = Law::Lognormal { median: ms(300), sigma: 0.5 };
        assert_alike(&planted, &choose(&draws(&planted, 4000, ms(372))).unwrap());
        assert!(choose(&draws(&planted, 4000, ms(250))).unwrap_err().contains("median is unknown"));
    }

    #[test]
    fn calls_that_hang_stay_as_rare_as_they_were_and_outlast_their_deadline() {
        let planted = Law::Percentiles(vec![(0.0, ms(90)), (0.97, ms(110)), (0.97, ms(60_000)), (1.0, ms(60_000))]);
        for deadline in [ms(5000), Nanos::NEVER] {
            let again = draws(&choose(&draws(&planted, 3000, deadline)).unwrap(), 20_000, Nanos::NEVER);
            let over = |time: Nanos| again.points.iter().filter(|point| point.time > time.0 as f64).count();
            assert!((450..750).contains(&over(ms(5000))) && over(ms(111)) == over(ms(5000)), "{}", over(ms(111)));
        }
    }

    #[test]
    fn a_few_calls_make_a_fit_only_if_they_agree() {
        let [tight, loose] = [0.01, 0.6].map(|sigma| Law::Lognormal { median: ms(300), sigma });
        let fits = |law, count| choose(&draws(law, count, Nanos::NEVER)).is_ok();
        assert_eq!([fits(&tight, 0), fits(&tight, 4), fits(&tight, 5)], [false, false, true]);
        assert_eq!([fits(&loose, 19), fits(&loose, 20)], [false, true]);
    }
}
