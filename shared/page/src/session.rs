//! The sign-in cookie: `<end>.<subject>.<signature>`.
//!
//! It holds no token, and only the console's pages read it, so it can change nothing. It is signed with the root
//! token's hash, which every function that serves a page has: none needs another's table to check it.

use std::net::IpAddr;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::{COOKIE, HOST};
use axum::http::uri::Authority;
use effects::{Clock, Secret, SecretUnread};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::ExposeSecret;
use sha2::Sha256;

const NAME: &str = "superdispatch_console";
const LIFETIME: Duration = Duration::from_hours(12);

/// Makes and checks sign-in cookies.
#[derive(Clone, Debug)]
pub struct Sessions {
    /// The root token's hash. Changing the token signs everyone out.
    pub key: Secret,
    pub clock: Clock,
}

fn is_plain_loopback(request: &HeaderMap) -> bool {
    let host = request
        .get(HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_loopback = host.is_some_and(|host| {
        let name = host.host().trim_matches(['[', ']']);
        name == "localhost"
            || name
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback())
    });
    is_loopback
        && request
            .get("x-forwarded-proto")
            .is_none_or(|scheme| scheme != "https")
}

fn set_cookie(value: &str, lifetime: Duration, request: &HeaderMap) -> String {
    let secure = if is_plain_loopback(request) {
        ""
    } else {
        "; Secure"
    };
    format!(
        "{NAME}={value}; Path=/console; Max-Age={}; HttpOnly; SameSite=Strict{secure}",
        lifetime.as_secs()
    )
}

/// The `Set-Cookie` value that signs the sender of `request` out.
pub fn signed_out(request: &HeaderMap) -> String {
    set_cookie("", Duration::ZERO, request)
}

impl Sessions {
    async fn signer(&self) -> Result<Hmac<Sha256>, SecretUnread> {
        let key = self
            .key
            .current()
            .await?
            .expose_secret()
            .trim()
            .to_ascii_lowercase();
        Ok(Hmac::new_from_slice(key.as_bytes())
            .expect("HMAC takes a key of any length")
            .chain_update(NAME))
    }

    /// The `Set-Cookie` value that signs the sender of `request` in as `subject`.
    pub async fn signed_in(
        &self,
        subject: &str,
        request: &HeaderMap,
    ) -> Result<String, SecretUnread> {
        let claim = format!(
            "{}.{}",
            (self.clock.now() + LIFETIME).as_seconds(),
            hex::encode(subject)
        );
        let signature = hex::encode(
            self.signer()
                .await?
                .chain_update(&claim)
                .finalize()
                .into_bytes(),
        );
        Ok(set_cookie(
            &format!("{claim}.{signature}"),
            LIFETIME,
            request,
        ))
    }

    /// Whom the sender of `request` is signed in as.
    pub async fn subject(&self, request: &HeaderMap) -> Result<Option<String>, SecretUnread> {
        let signer = self.signer().await?;
        let verified = |cookie: &str| {
            let (claim, signature) = cookie
                .trim()
                .strip_prefix(NAME)?
                .strip_prefix('=')?
                .rsplit_once('.')?;
            signer
                .clone()
                .chain_update(claim)
                .verify_slice(&hex::decode(signature).ok()?)
                .ok()?;
            let (end, subject) = claim.split_once('.')?;
            let subject = String::from_utf8(hex::decode(subject).ok()?).ok()?;
            (self.clock.now().as_seconds() < end.parse().ok()?).then_some(subject)
        };
        // A gateway may join repeated headers with commas.
        let lines = request
            .get_all(COOKIE)
            .iter()
            .filter_map(|line| str::from_utf8(line.as_bytes()).ok());
        Ok(lines
            .flat_map(|line| line.split([';', ',']))
            .find_map(verified))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use effects::Time;
    use futures::executor::block_on;
    use secrecy::SecretString;

    use super::*;

    fn sessions(key: &str, hour: u64) -> Sessions {
        let clock = Clock::starting_at(Time::default() + Duration::from_hours(hour));
        Sessions {
            key: Arc::new(SecretString::from(key)),
            clock,
        }
    }

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect()
    }

    #[test]
    fn a_cookie_is_good_only_unaltered_under_its_key_and_for_twelve_hours() {
        let set = block_on(sessions("ab", 0).signed_in("night shift", &HeaderMap::new())).unwrap();
        let cookie = set.split(';').next().unwrap();
        let subject = |sessions: Sessions, cookie: &str| {
            block_on(sessions.subject(&headers(&[("cookie", &format!("theme=dark; {cookie}"))])))
                .unwrap()
        };
        assert_eq!(
            subject(sessions("AB", 11), cookie).as_deref(),
            Some("night shift")
        );
        assert_eq!(subject(sessions("ab", 12), cookie), None);
        assert_eq!(subject(sessions("cd", 0), cookie), None);
        assert_eq!(subject(sessions("ab", 0), &cookie.replace('=', "=9")), None);
    }

    #[test]
    fn a_cookie_is_secure_everywhere_but_on_plain_loopback() {
        let is_secure = |pairs: &[_]| signed_out(&headers(pairs)).ends_with("; Secure");
        for host in ["127.0.0.1:8796", "localhost", "[::1]:80"] {
            assert!(!is_secure(&[("host", host)]), "{host}");
            assert!(
                is_secure(&[("host", host), ("x-forwarded-proto", "https")]),
                "{host}"
            );
        }
        assert!(is_secure(&[("host", "localhost.example")]) && is_secure(&[]));
    }
}
