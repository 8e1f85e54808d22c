//! Times and durations, as people write and read them. The core counts in Unix milliseconds.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SpanRelativeTo, Timestamp};

pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn seconds_ago(seconds: f64) -> i64 {
    now().saturating_sub((seconds * 1000.0) as i64)
}

/// Parses `90s`, `5m`, `2h30m` or `7d` into seconds.
pub fn parse_duration(text: &str) -> Result<f64, String> {
    if text == "0" {
        return Ok(0.0);
    }
    match text.parse::<jiff::Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
        Ok(duration) if !duration.is_negative() => Ok(duration.as_secs_f64()),
        _ => Err("write a number and its unit, such as 90s, 5m, 2h or 7d".into()),
    }
}

/// Like [`parse_duration`], but a bare number is seconds.
pub fn parse_seconds(text: &str) -> Result<f64, String> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds.is_finite() && seconds >= 0.0 => Ok(seconds),
        _ => parse_duration(text),
    }
}

/// Parses how long ago, or a date with an optional time, which is local unless it has an offset.
pub fn parse_moment(text: &str) -> Result<i64, String> {
    moment_in(TimeZone::system(), text)
}

/// Like [`parse_moment`], for what is counted by UTC day.
pub fn parse_utc_moment(text: &str) -> Result<i64, String> {
    moment_in(TimeZone::UTC, text)
}

fn moment_in(zone: TimeZone, text: &str) -> Result<i64, String> {
    if let Ok(seconds) = parse_duration(text.trim_end_matches(" ago")) {
        return Ok(seconds_ago(seconds));
    }
    if let Ok(with_offset) = text.parse::<Timestamp>() {
        return Ok(with_offset.as_millisecond());
    }
    if let Ok(in_zone) = text.parse::<DateTime>().and_then(|civil| civil.to_zoned_datetime(zone)) {
        return Ok(in_zone.timestamp().as_millisecond());
    }
    Err("write how long ago, such as 2h or 7d, or a date, such as 2027-01-31 or '2027-01-31 14:00'".into())
}

fn local(at: i64, format: &str) -> String {
    match Timestamp::from_millisecond(at) {
        Ok(at) => at.to_zoned_datetime(TimeZone::system()).strftime(format).to_string(),
        Err(_) => "?".into(),
    }
}

pub fn date(at: i64) -> String {
    local(at, "%Y-%m-%d")
}

pub fn clock(at: i64) -> String {
    local(at, "%H:%M:%S")
}

/// Such as `2027-01-31 14:00:05`.
pub fn moment(at: i64) -> String {
    format!("{} {}", date(at), clock(at))
}

/// Such as `12ms`, `3.4s` or `2m05s`.
pub fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        0 => format!("{milliseconds}ms"),
        seconds @ ..10 => format!("{seconds}.{}s", milliseconds % 1000 / 100),
        seconds => stopwatch(seconds),
    }
}

/// Such as `12s`, `2m05s` or `1h30m`.
pub fn stopwatch(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// The time between now and `at`, in one unit. Up to two days are given in hours.
pub fn distance(at: i64) -> String {
    match now().abs_diff(at) / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_needs_its_unit_where_a_guess_could_delete() {
        for (text, seconds) in [("90s", 90.0), ("2h30m", 9000.0), ("1.5h", 5400.0), ("1w", 604_800.0), ("0", 0.0)] {
            assert_eq!(parse_duration(text), Ok(seconds));
        }
        for wrong in ["30", "-5m", "", "soon", "1 month"] {
            assert!(parse_duration(wrong).is_err(), "{wrong}");
        }
        assert_eq!(parse_seconds("30"), Ok(30.0));
        assert!(parse_seconds("NaN").is_err());
    }

    #[test]
    fn a_moment_is_local_unless_it_says_otherwise() {
        assert_eq!(parse_moment("1970-01-01T02:00+01:00"), Ok(3_600_000));
        assert_eq!(moment(parse_moment("2027-01-31 14:00").unwrap()), "2027-01-31 14:00:00");
        assert_eq!(moment(parse_moment("2027-01-31").unwrap()), "2027-01-31 00:00:00");
    }
}
