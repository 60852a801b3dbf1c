//! A CloudEvent 1.0 in HTTP binary mode, where its attributes are headers.

use std::collections::HashMap;

use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use percent_encoding::percent_decode_str;

use crate::Refusal;

const MAX_NAME_LENGTH: usize = 20;

/// The attributes that we use.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct CloudEvent {
    pub(crate) id: String,
    pub(crate) source: String,
    pub(crate) kind: String,
}

impl CloudEvent {
    pub(crate) fn read(headers: &HeaderMap) -> Result<Self, Refusal> {
        Self::from_headers(headers).map_err(Refusal::NotACloudEvent)
    }

    fn from_headers(headers: &HeaderMap) -> Result<Self, String> {
        let content_type = headers
            .get(CONTENT_TYPE)
            .map(|value| value.as_bytes().to_ascii_lowercase());
        if content_type.is_some_and(|value| value.starts_with(b"application/cloudevents")) {
            return Err("it is in structured mode, and only binary mode is read".to_owned());
        }
        let mut attributes = HashMap::new();
        for (header, value) in headers {
            let Some(name) = header.as_str().strip_prefix("ce-") else {
                continue;
            };
            if !is_attribute_name(name) {
                return Err("a ce- header has a name that no attribute may have".to_owned());
            }
            let value =
                decoded(value.as_bytes()).ok_or_else(|| format!("{header} is badly encoded"))?;
            attributes.insert(name, value);
        }
        let mut required = |name| {
            attributes
                .remove(name)
                .filter(|value| !value.is_empty())
                .ok_or_else(|| format!("ce-{name} is missing"))
        };
        if required("specversion")? != "1.0" {
            return Err("ce-specversion is not 1.0".to_owned());
        }
        Ok(Self {
            id: required("id")?,
            source: required("source")?,
            kind: required("type")?,
        })
    }
}

/// In binary mode the content type has a header of its own.
fn is_attribute_name(name: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && name != "datacontenttype"
}

/// A header's value, unquoted and then percent-decoded once.
fn decoded(value: &[u8]) -> Option<String> {
    let text = unquoted(str::from_utf8(value).ok()?)?;
    // The decoder would pass a broken escape through as text.
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return None;
    }
    Some(percent_decode_str(&text).decode_utf8().ok()?.into_owned())
}

fn unquoted(text: &str) -> Option<String> {
    let Some(inner) = text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        return Some(text.to_owned());
    };
    let mut plain = String::new();
    let mut chars = inner.chars();
    while let Some(next) = chars.next() {
        plain.push(if next == '\\' { chars.next()? } else { next });
    }
    Some(plain)
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;
    use crate::tests::{seeded, with_header};

    #[test]
    fn values_are_unquoted_and_then_decoded_once() {
        for (sent, read) in [
            ("brd_1%3A7", Some("brd_1:7")),
            ("%2541", Some("%41")),
            ("%e2%82%AC", Some("€")),
            (r#""a \"b\" %43""#, Some(r#"a "b" C"#)),
            (r#"""#, Some(r#"""#)),
            (r#""a\""#, None),
            ("100%", None),
            ("%4", None),
            ("%zz", None),
            ("%C0%A0", None),
        ] {
            assert_eq!(decoded(sent.as_bytes()).as_deref(), read, "{sent}");
        }
    }

    #[test]
    fn each_invalid_envelope_is_refused_with_its_cause() {
        for (header, value, cause) in [
            ("ce-specversion", "0.3", "not 1.0"),
            ("ce-id", "", "ce-id is missing"),
            ("ce-time", "%", "ce-time is badly encoded"),
            ("ce-data_schema", "x", "name"),
            ("ce-", "x", "name"),
            ("ce-abcdefghijklmnopqrstu", "x", "name"),
            ("ce-datacontenttype", "application/json", "name"),
            ("content-type", "Application/CloudEvents+json", "structured"),
        ] {
            let refusal =
                CloudEvent::from_headers(&with_header(header, value.as_bytes())).unwrap_err();
            assert!(refusal.contains(cause), "{header}: {refusal}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_id_survives_encoding_quoted_or_not(id in ".+", quoted: bool) {
            let quote = if quoted { "\"" } else { "" };
            let sent = format!("{quote}{}{quote}", utf8_percent_encode(&id, NON_ALPHANUMERIC));
            prop_assert_eq!(CloudEvent::read(&with_header("ce-id", sent.as_bytes())).unwrap().id, id);
        }

        #[test]
        fn any_bytes_are_refused_or_decode_to_no_more_than_they_were(
            sent in prop::string::bytes_regex(r#"(?-u)["\\%0-9a-fz \x80-\xff]{0,12}"#).unwrap(),
        ) {
            prop_assert!(decoded(&sent).is_none_or(|read| read.len() <= sent.len()));
        }
    }
}
