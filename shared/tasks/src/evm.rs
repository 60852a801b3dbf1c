//! Addresses and hashes. They are held as bytes, so each is one value however it was written.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// `N` bytes from hex digits in any case, with or without `0x`.
fn decode<const N: usize>(text: &str) -> Option<[u8; N]> {
    let text = text.trim().to_ascii_lowercase();
    hex::decode(text.strip_prefix("0x").unwrap_or(&text))
        .ok()?
        .try_into()
        .ok()
}

macro_rules! hex_bytes {
    ($(#[$meta:meta])* $name:ident, $noun:literal, $length:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
        #[serde(try_from = "String", into = "String")]
        #[schema(value_type = String)]
        pub struct $name(pub [u8; $length]);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let refusal = || format!("not {}: write 0x and {} hex digits", $noun, 2 * $length);
                decode(text).map(Self).ok_or_else(refusal)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "0x{}", hex::encode(self.0))
            }
        }

        crate::text::as_text!($name);
    };
}

hex_bytes!(
    /// A wallet or a contract.
    Address, "an address", 20
);
hex_bytes!(
    /// A transaction's hash.
    TransactionHash, "a transaction hash", 32
);

impl Address {
    /// Where minted tokens come from and burnt ones go. It is nobody's wallet.
    pub const ZERO: Self = Self([0; 20]);

    /// The address in an event's 32-byte topic.
    pub(crate) fn from_topic(topic: &str) -> Option<Self> {
        decode::<32>(topic)?
            .strip_prefix(&[0; 12])?
            .try_into()
            .ok()
            .map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_one_value_however_it_is_written() {
        let plain = "5aaeb6053f3e94c9b9a09f33669435e7ef1beaed";
        let upper = plain.to_uppercase();
        for text in [
            plain,
            &format!("0X{upper}"),
            " 0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed\r\n",
        ] {
            assert_eq!(
                text.parse::<Address>().unwrap().to_string(),
                format!("0x{plain}")
            );
        }
        assert!(format!("0x0x{plain}").parse::<Address>().is_err());
        assert!(
            plain
                .parse::<TransactionHash>()
                .unwrap_err()
                .contains("64 hex digits")
        );
    }
}
