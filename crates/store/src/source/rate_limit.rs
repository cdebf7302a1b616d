//! How long a busy server asks its clients to wait.

use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};

/// `Retry-After` is a number of seconds, or a date.
fn retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    let until_date = || Some(httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default());
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}

/// One quota of `RateLimit`, such as `"api";r=0;t=55`: no request remains, and more are allowed in 55 s.
fn quota_reset(quota: &str) -> Option<Duration> {
    let parameter = |name: &str| {
        let mut pairs = quota.split(';').filter_map(|parameter| parameter.split_once('='));
        pairs.find(|(key, _)| key.trim() == name)?.1.trim().parse::<u64>().ok()
    };
    let is_used_up = parameter("r").is_none_or(|remaining| remaining == 0);
    if is_used_up { parameter("t").map(Duration::from_secs) } else { None }
}

/// The longest wait that any of the headers asks for.
pub fn asked_wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let values = |name: &str| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    let resets = values("ratelimit").flat_map(|value| value.split(',')).filter_map(quota_reset);
    values(RETRY_AFTER.as_str()).filter_map(|value| retry_after(value, now)).chain(resets).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(headers: &[(&str, &str)]) -> Option<u64> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        asked_wait(&headers, SystemTime::UNIX_EPOCH).map(|wait| wait.as_secs())
    }

    #[test]
    fn the_longest_wait_of_a_date_a_number_or_a_quota_that_is_used_up_counts() {
        assert_eq!(seconds(&[("retry-after", "7")]), Some(7));
        assert_eq!(seconds(&[("retry-after", "Thu, 01 Jan 1970 00:01:30 GMT")]), Some(90));
        assert_eq!(seconds(&[("retry-after", "7"), ("ratelimit", r#""api";r=0;t=55, "day";r=9;t=800"#)]), Some(55));
        assert_eq!(seconds(&[("retry-after", "-1"), ("ratelimit", r#""api";r=3;t=55"#)]), None);
    }
}
