//! Numbers and names as people read them: rounded to what matters.

use downbeat_core::Nanos;
pub use downbeat_core::text::some_of;

/// Three significant digits, or the whole number from 100 up.
pub fn number(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 9.0) };
    let text = format!("{value:.*}", decimals as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

fn scaled(value: f64, units: &[&str]) -> String {
    let power = (1..units.len()).take_while(|&power| value.abs() >= 0.9995 * 1e3f64.powi(power as i32)).count();
    format!("{} {}", number(value / 1e3f64.powi(power as i32)), units[power])
}

pub fn duration(time: Nanos) -> String {
    match time.as_secs_f64().round() as i64 {
        _ if time.0 == 0 => "0 s".into(),
        ..120 => scaled(time.0 as f64, &["ns", "µs", "ms", "s"]),
        seconds @ ..3600 => format!("{} min {:02} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {:02} min", (seconds + 30) / 3600, (seconds + 30) / 60 % 60),
    }
}

/// A time since the run's start, as `h:mm:ss.mmm`.
pub fn clock(time: Nanos) -> String {
    let ms = time.0.max(0) / 1_000_000;
    format!("{}:{:02}:{:02}.{:03}", ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60, ms % 1000)
}

pub fn size(bytes: f64) -> String {
    scaled(bytes, &["B", "KB", "MB", "GB", "TB"])
}

pub fn rate(bits_a_second: f64) -> String {
    scaled(bits_a_second, &["bps", "kbps", "Mbps", "Gbps"])
}

/// Never rounds to all or nothing what is neither.
pub fn percent(share: f64) -> String {
    match share {
        _ if share > 0.0 && share < 0.00001 => "<0.001%".into(),
        _ if (0.9995..1.0 - 1e-9).contains(&share) => ">99.9%".into(),
        _ => format!("{}%", number(share * 100.0)),
    }
}

/// With commas between the thousands.
pub fn whole(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", whole(count / 1000), count % 1000) }
}

/// `1 step`, `2 steps`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", whole(count), if count == 1 { "" } else { "s" })
}

/// At most `most` characters, the last of which marks a cut.
pub fn cut(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// Text from a score or a machine, on one line and unable to steer a terminal.
pub fn one_line(text: &str) -> String {
    text.trim_end().replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let shown = [0, 1234, 999_999, 6_750_000_000, 125_400_000_000, 3_599_900_000_000, 7_190_000_000_000];
        let expected = ["0 s", "1.23 µs", "1 ms", "6.75 s", "2 min 05 s", "1 h 00 min", "2 h 00 min"];
        assert_eq!(shown.map(|ns| duration(Nanos(ns))), expected);
    }

    #[test]
    fn a_small_loss_stays_visible() {
        assert_eq!([0.0, 1e-7, 0.1234, 0.99999, 1.0].map(percent), ["0%", "<0.001%", "12.3%", ">99.9%", "100%"]);
    }
}
