//! The `Retry-After` header.

use std::time::Duration;

use http::HeaderMap;
use http::header::RETRY_AFTER;
use primitives::Time;

/// How long an answer asks to be left alone, whether it gives seconds or a date.
///
/// The other side chooses the value, so it can be years. Callers set their own limit.
pub fn retry_after(headers: &HeaderMap, now: Time) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => Some(text.parse::<Time>().ok()?.since(now)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_read_as_seconds_or_as_a_date() {
        let now = "2026-03-02T08:15:00Z".parse().unwrap();
        for (text, seconds) in [
            ("7", Some(7)),
            (" 86400 ", Some(86_400)),
            ("Mon, 02 Mar 2026 08:16:00 GMT", Some(60)),
            ("Mon, 02 Mar 2026 08:14:00 GMT", Some(0)),
            ("-1", None),
            ("soon", None),
        ] {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]);
            let wait = retry_after(&headers, now);
            assert_eq!(wait, seconds.map(Duration::from_secs), "{text}");
        }
    }
}
