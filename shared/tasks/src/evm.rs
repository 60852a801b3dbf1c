//! Addresses and hashes. They are held as bytes, so each is one value however it was written.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha3::{Digest, Keccak256};

fn digits_of(text: &str) -> &str {
    let text = text.trim();
    let unprefixed = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
    unprefixed.unwrap_or(text)
}

/// EIP-55: a letter is a capital where the hash of the lower-case digits has a digit of 8 or more.
/// An address in one case has no checksum.
fn check_capitals(digits: &str) -> Result<(), String> {
    let lower = digits.to_ascii_lowercase();
    if digits == lower || digits == digits.to_ascii_uppercase() {
        return Ok(());
    }
    let hash = hex::encode(Word::keccak(&lower).0);
    let fits = |(digit, of_hash): (char, char)| {
        digit.is_ascii_digit() || digit.is_ascii_uppercase() == (of_hash >= '8')
    };
    if digits.chars().zip(hash.chars()).all(fits) {
        Ok(())
    } else {
        Err(
            "its capitals are not its checksum (EIP-55), so it has a typing error: copy it again"
                .into(),
        )
    }
}

macro_rules! hex_bytes {
    ($(#[$meta:meta])* $name:ident, $noun:literal, $length:literal $(, $check:path)?) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
        #[serde(try_from = "String", into = "String")]
        #[schema(value_type = String)]
        pub struct $name(pub [u8; $length]);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let digits = digits_of(text);
                let mut bytes = [0; $length];
                hex::decode_to_slice(digits, &mut bytes)
                    .map_err(|_| format!("not {}: write 0x and {} hex digits", $noun, 2 * $length))?;
                $($check(digits)?;)?
                Ok(Self(bytes))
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
    Address, "an address", 20, check_capitals
);
hex_bytes!(TransactionHash, "a transaction hash", 32);
hex_bytes!(
    /// The EVM's unit of data: a hash, a nonce, an event's topic, or an argument of a call.
    Word, "a word", 32
);

impl Address {
    /// Where minted tokens come from and burnt ones go. It is nobody's wallet.
    pub const ZERO: Self = Self([0; 20]);
}

impl Word {
    pub(crate) fn keccak(data: impl AsRef<[u8]>) -> Self {
        Self(Keccak256::digest(data).into())
    }

    fn widened(value: &[u8]) -> Self {
        let mut word = [0; 32];
        word[32 - value.len()..].copy_from_slice(value);
        Self(word)
    }

    /// Its last `N` bytes, if the rest are zero.
    fn narrowed<const N: usize>(self) -> Option<[u8; N]> {
        let (padding, value) = self.0.split_last_chunk()?;
        padding.iter().all(|&byte| byte == 0).then_some(*value)
    }

    pub(crate) fn as_address(self) -> Option<Address> {
        self.narrowed().map(Address)
    }

    pub(crate) fn as_number(self) -> Option<u128> {
        self.narrowed().map(u128::from_be_bytes)
    }
}

impl From<u128> for Word {
    fn from(number: u128) -> Self {
        Self::widened(&number.to_be_bytes())
    }
}

impl From<Address> for Word {
    fn from(address: Address) -> Self {
        Self::widened(&address.0)
    }
}

/// A whole number that travels as a string of decimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Decimal(pub u128);

impl FromStr for Decimal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .map(Self)
            .map_err(|_| "not a whole number below 2^128")
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::text::as_text!(Decimal);

/// A key's signature, which is 65 bytes, or whatever a smart account takes for one.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Signature(pub Vec<u8>);

impl Signature {
    /// A key's signature, in the parts and the order in which contracts take it.
    pub(crate) fn v_r_s(&self) -> Option<[Word; 3]> {
        let (&[r, s], &[v]) = self.0.as_chunks() else {
            return None;
        };
        // Some wallets give v as 0 or 1.
        let v = if v < 27 { v + 27 } else { v };
        Some([u128::from(v).into(), Word(r), Word(s)])
    }
}

impl FromStr for Signature {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::decode(digits_of(text))
            .map(Self)
            .map_err(|_| "not a signature: write 0x and hex digits")
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0x{}", hex::encode(&self.0))
    }
}

crate::text::as_text!(Signature);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mixed_case_must_be_the_checksum() {
        // The examples of EIP-55.
        for address in [
            "0xfB6916095ca1df60bB79Ce92cE3Ea74c37c5d359",
            "0xdbF03B407c01E7cD3CBea99509d93f8DDDC8C6FB",
            "0xD1220A0cf47c7B9Be7A2E6BA89F429762e7b9aDb",
        ] {
            assert!(address.parse::<Address>().is_ok());
            let mistyped = address.replacen('9', "8", 1).parse::<Address>();
            assert!(mistyped.unwrap_err().contains("checksum"), "{address}");
        }
    }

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
