//! The relay's signature: `t=<Unix seconds>,v1=<HMAC-SHA256 of "<t>.<event id>.<body>">`.

use axum::http::HeaderMap;
use effects::Secret;
use hmac::{Hmac, KeyInit, Mac};
use placement::{Time, has_id_shape};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use crate::Refusal;

const HEADER: &str = "x-treaty-signature";
const TOLERANCE_SECONDS: u64 = 300;

/// A signature that is well formed and recent.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Signature<'a> {
    /// As it was sent, since the text is what was signed.
    signed_at: &'a str,
    digest: Vec<u8>,
}

impl<'a> Signature<'a> {
    pub(crate) fn read(headers: &'a HeaderMap, now: Time) -> Result<Self, Refusal> {
        let header = headers
            .get(HEADER)
            .ok_or(Refusal::BadSignature("is missing"))?;
        let signature = header.to_str().ok().and_then(Self::parse);
        let signature = signature.ok_or(Refusal::BadSignature(
            "is not t=<seconds>,v1=<64 hex digits>",
        ))?;
        match signature.signed_at.parse() {
            Ok(seconds) if now.as_seconds().abs_diff(seconds) <= TOLERANCE_SECONDS => Ok(signature),
            _ => Err(Refusal::BadSignature(
                "is dated more than 5 minutes from now: check both clocks",
            )),
        }
    }

    fn parse(text: &'a str) -> Option<Self> {
        let (signed_at, digest) = text.strip_prefix("t=")?.split_once(",v1=")?;
        let is_number =
            !signed_at.is_empty() && signed_at.bytes().all(|byte| byte.is_ascii_digit());
        if !is_number || !has_id_shape(digest, "", 64) {
            return None;
        }
        let digest = hex::decode(digest).ok()?;
        Some(Self { signed_at, digest })
    }

    /// A 401 loses the event, so before that the secret is read again, with its value before a rotation.
    pub(crate) async fn verify(
        &self,
        secret: &Secret,
        id: &str,
        body: &[u8],
    ) -> Result<(), Refusal> {
        let made_with = |key: &SecretString| self.is_made_with(key, id, body);
        if made_with(&secret.current().await?) || secret.alternatives().await?.iter().any(made_with)
        {
            return Ok(());
        }
        Err(Refusal::BadSignature(
            "does not match: compare TREATY_RELAY_DELIVERY_SECRET with the relay's",
        ))
    }

    /// Compares in constant time.
    fn is_made_with(&self, key: &SecretString, id: &str, body: &[u8]) -> bool {
        Hmac::<Sha256>::new_from_slice(key.expose_secret().as_bytes()).is_ok_and(|mac| {
            let mac = mac
                .chain_update(format!("{}.{id}.", self.signed_at))
                .chain_update(body);
            mac.verify_slice(&self.digest).is_ok()
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::tests::{NOW, SECRET, seeded, sign, with_header};

    fn passes(header: &[u8], id: &str, body: &[u8]) -> bool {
        Signature::read(&with_header(HEADER, header), NOW)
            .is_ok_and(|signature| signature.is_made_with(&SECRET.into(), id, body))
    }

    #[test]
    fn five_minutes_either_way_is_recent_and_a_second_more_is_not() {
        for (seconds, recent) in [(0, true), (300, true), (301, false)] {
            let skew = Duration::from_secs(seconds);
            for at in [NOW - skew, NOW + skew] {
                assert_eq!(
                    passes(sign(SECRET, at, "id", b"{}").as_bytes(), "id", b"{}"),
                    recent,
                    "{at}"
                );
            }
        }
    }

    #[test]
    fn only_the_exact_form_is_read() {
        let digest = "ab".repeat(32);
        assert!(Signature::parse(&format!("t=1,v1={digest}")).is_some());
        for form in [
            "t=,v1=D",
            "t=+1,v1=D",
            "t=1, v1=D",
            "v1=D,t=1",
            "t=1,v1=D,v2=D",
            "t=1,v1=D00",
        ] {
            assert_eq!(
                Signature::parse(&form.replace('D', &digest)),
                None,
                "{form}"
            );
        }
        assert_eq!(
            Signature::parse(&format!("t=1,v1={}", digest.to_uppercase())),
            None
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_signature_passes_until_one_bit_of_it_or_of_what_it_covers_is_flipped(
            id in "[ -~]{1,20}", body: Vec<u8>, place: prop::sample::Index, bit in 0..4_u8,
        ) {
            let header = sign(SECRET, NOW, &id, &body);
            prop_assert!(passes(header.as_bytes(), &id, &body));

            let mut all = [header.as_bytes(), id.as_bytes(), &body].concat();
            *place.get_mut(&mut all) ^= 1 << bit;
            let (header, rest) = all.split_at(header.len());
            prop_assume!(!header.contains(&0x7f));
            let (id, body) = rest.split_at(id.len());
            prop_assert!(!passes(header, str::from_utf8(id).unwrap(), body));
        }

        #[test]
        fn no_guess_passes(header in "(t=-?[0-9]{0,30})?(,v1=[0-9a-fA-F]{62,66})?[ -~]{0,3}") {
            prop_assert!(!passes(header.as_bytes(), "id", b"{}"), "{}", header);
        }
    }
}
