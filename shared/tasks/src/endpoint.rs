//! Which endpoints may be called. They are other people's input, and we run inside the operator's network.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

const MAX_URL_BYTES: usize = 2048;

/// IANA's special-purpose IPv4 blocks, with multicast and the reserved rest.
const SPECIAL_V4: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];
/// Outside this block, IPv6 has only local, multicast and IPv4-embedding addresses.
const GLOBAL_V6: ([u16; 2], u32) = ([0x2000, 0], 3);
/// Inside it: protocol assignments (Teredo among them), documentation and 6to4.
const SPECIAL_V6: [([u16; 2], u32); 4] = [
    ([0x2001, 0], 23),
    ([0x2001, 0xdb8], 32),
    ([0x2002, 0], 16),
    ([0x3fff, 0], 20),
];

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let within = |(first, bits)| {
                (address.to_bits() ^ u32::from_be_bytes(first)).leading_zeros() >= bits
            };
            !SPECIAL_V4.into_iter().any(within)
        }
        IpAddr::V6(address) => {
            let within = |([a, b], bits): ([u16; 2], u32)| {
                (address.to_bits() ^ Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0).to_bits())
                    .leading_zeros()
                    >= bits
            };
            within(GLOBAL_V6) && !SPECIAL_V6.into_iter().any(within)
        }
    }
}

/// A pipeline's URL.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct Endpoint(pub(crate) Url);

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text)
            .map_err(|error| format!("not a URL such as https://example.com/tasks ({error})"))?;
        if url.as_str().len() > MAX_URL_BYTES {
            return Err(format!("is longer than {MAX_URL_BYTES} bytes"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err("cannot hold a user or password, since every account can read it".into());
        }
        Ok(Self(url))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::text::as_text!(Endpoint);

/// Where requests may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Over https, to public addresses.
    Public,
    /// There, and to this machine over http too.
    PublicOrLoopback,
}

impl Reach {
    /// Whether `host` may be called at `address`, which it has just resolved to.
    pub(crate) fn admits_resolved(self, host: &str, address: IpAddr) -> bool {
        if is_localhost(host) {
            self == Self::PublicOrLoopback && address.is_loopback()
        } else {
            is_public(address)
        }
    }

    /// Refuses what the URL alone rules out. A name is judged again each time that it is resolved.
    pub(crate) fn check(self, Endpoint(url): &Endpoint) -> Result<(), &'static str> {
        let judge = |address: IpAddr| (address.is_loopback(), is_public(address));
        let (loopback, public) = match url.host() {
            Some(Host::Domain(name)) => (is_localhost(name), !is_localhost(name)),
            Some(Host::Ipv4(address)) => judge(address.into()),
            Some(Host::Ipv6(address)) => judge(address.into()),
            None => (false, false),
        };
        match url.scheme() {
            "http" | "https" if loopback && self == Self::PublicOrLoopback => Ok(()),
            "http" | "https" if loopback => Err(
                "must be https to a public address; `serve` allows loopback with SUPERDISPATCH_TASKS_ALLOW_LOOPBACK=on",
            ),
            "https" if public => Ok(()),
            _ => Err("must be https to a public address"),
        }
    }
}

fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(reach: Reach, url: &str) -> bool {
        url.parse()
            .is_ok_and(|endpoint| reach.check(&endpoint).is_ok())
    }

    #[test]
    fn only_globally_routed_addresses_are_public() {
        let public = "1.1.1.1 9.255.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2606:4700::1111";
        let other = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.169.254 172.31.255.255 192.168.1.1 198.19.0.1 \
                     224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 \
                     2001:db8::1 fd00:ec2::254 fe80::1 ff02::1";
        for (addresses, expected) in [(public, true), (other, false)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn a_url_must_be_https_and_name_no_private_address_in_any_spelling() {
        assert!(allowed(
            Reach::Public,
            " HTTPS://Example.com:8443/tasks?v=1 "
        ));
        for url in [
            "http://example.com",
            "https://user:secret@example.com",
            "https://0xa.1",
            "https://167772161",
            "https://[::ffff:a00:1]",
            "http://10.0.0.1",
            "ftp://127.0.0.1",
            "file:///tasks",
            "example.com/tasks",
        ] {
            assert!(
                !allowed(Reach::Public, url) && !allowed(Reach::PublicOrLoopback, url),
                "{url}"
            );
        }
    }

    #[test]
    fn loopback_needs_its_setting() {
        for url in [
            "http://127.0.0.1:9",
            "https://2130706433",
            "http://[::1]",
            "http://LocalHost.",
            "http://a.localhost",
        ] {
            assert!(
                !allowed(Reach::Public, url) && allowed(Reach::PublicOrLoopback, url),
                "{url}"
            );
        }
    }

    #[test]
    fn a_name_is_judged_by_what_it_resolves_to() {
        let admits = |host, address: &str| {
            Reach::PublicOrLoopback.admits_resolved(host, address.parse().unwrap())
        };
        assert!(admits("example.com", "1.1.1.1") && admits("localhost", "127.0.0.1"));
        assert!(!admits("example.com", "10.0.0.1") && !admits("example.com", "127.0.0.1"));
        // Plain http is allowed to this name, so it must not lead off the machine.
        assert!(!admits("a.localhost", "1.1.1.1"));
    }
}
