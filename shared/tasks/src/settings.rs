//! The settings of paid tasks: names, defaults and ranges.

use std::time::Duration;

use itertools::Itertools;
use settings::TASKS_CHAIN_ID as CHAIN_ID;
use settings::{Reader, SecretSetting, is_http_url};

use crate::amount::DECIMALS;
use crate::{Reach, Token};

/// The setting that says where pipelines and payers reach our API.
pub const PUBLIC_URL: &str = "SUPERDISPATCH_TASKS_PUBLIC_URL";
const RPC_URL: &str = "SUPERDISPATCH_TASKS_RPC_URL";
const TOKENS: &str = "SUPERDISPATCH_TASKS_TOKENS";
pub(crate) const ALLOW_LOOPBACK: &str = "SUPERDISPATCH_TASKS_ALLOW_LOOPBACK";
/// Funding a task writes an item for each token, all in one transaction.
const MAX_TOKENS: usize = 8;

/// Which payments count, and whom to ask about them.
#[derive(Clone, Debug)]
pub struct ChainSettings {
    /// The node's URL, which usually holds a key.
    pub rpc_url: SecretSetting,
    /// The chain that the node must be on.
    pub chain_id: u64,
    /// The tokens that count as FND.
    pub tokens: Vec<Token>,
    /// How many blocks, its own included, a transfer needs before it is credited.
    pub confirmations: u32,
    pub(crate) x402: Option<X402Settings>,
}

/// How x402 payments are taken. They are in the first of the tokens.
#[derive(Clone, Debug)]
pub(crate) struct X402Settings {
    pub facilitator_url: String,
    pub facilitator_key: Option<SecretSetting>,
    /// With `token_version`, that token's EIP-712 domain.
    pub token_name: String,
    pub token_version: String,
}

impl X402Settings {
    fn read_if_on(reader: &mut Reader) -> Option<Self> {
        let is_printable = |key: &str| !key.contains(char::is_control);
        Some(Self {
            facilitator_url: reader.url("SUPERDISPATCH_TASKS_FACILITATOR_URL")?,
            facilitator_key: reader.secret(
                "SUPERDISPATCH_TASKS_FACILITATOR_KEY",
                "text on one line",
                is_printable,
            ),
            token_name: reader.required("SUPERDISPATCH_TASKS_TOKEN_NAME"),
            token_version: reader.required("SUPERDISPATCH_TASKS_TOKEN_VERSION"),
        })
    }
}

fn parse_tokens(text: &str) -> Option<Vec<Token>> {
    let token = |text: &str| {
        let (address, decimals) = text.split_once(':')?;
        let decimals = decimals
            .trim()
            .parse()
            .ok()
            .filter(|&decimals| decimals <= DECIMALS)?;
        Some(Token {
            address: address.parse().ok()?,
            decimals,
        })
    };
    let listed = text.split(',').filter(|text| !text.trim().is_empty());
    let tokens: Vec<_> = listed.map(token).collect::<Option<_>>()?;
    let distinct = tokens.iter().map(|token| token.address).all_unique();
    (distinct && (1..=MAX_TOKENS).contains(&tokens.len())).then_some(tokens)
}

impl ChainSettings {
    /// Reads the section, if paid tasks are on.
    pub fn read_if_on(reader: &mut Reader) -> Option<Self> {
        let on = [RPC_URL, &format!("{RPC_URL}_SECRET_ID")]
            .iter()
            .any(|name| reader.text(name).is_some());
        on.then(|| Self::read(reader))
    }

    pub fn read(reader: &mut Reader) -> Self {
        let rpc_url = reader.required_secret(RPC_URL, "an http(s) URL", is_http_url);
        reader.required(CHAIN_ID);
        reader.required(TOKENS);
        let chain_id = reader.parsed(CHAIN_ID, "a whole number, such as 8453", |text| {
            text.parse().ok()
        });
        let expected = format!(
            "1 to {MAX_TOKENS} different tokens as address:decimals, comma-separated, with at most {DECIMALS} decimals"
        );
        Self {
            rpc_url,
            chain_id: chain_id.unwrap_or_default(),
            tokens: reader
                .parsed(TOKENS, &expected, parse_tokens)
                .unwrap_or_default(),
            confirmations: reader.number("SUPERDISPATCH_TASKS_CONFIRMATIONS", 1..=10_000, 12),
            x402: X402Settings::read_if_on(reader),
        }
    }
}

/// How pipelines are called.
#[derive(Clone, Copy, Debug)]
pub struct PushSettings {
    /// Which endpoints may be called.
    pub reach: Reach,
    /// How long a pipeline has for its whole answer.
    pub answer_within: Duration,
}

impl PushSettings {
    pub fn read(reader: &mut Reader) -> Self {
        Self {
            reach: if reader.switch(ALLOW_LOOPBACK, false) {
                Reach::PublicOrLoopback
            } else {
                Reach::Public
            },
            answer_within: Duration::from_secs(
                reader
                    .number("SUPERDISPATCH_TASKS_ANSWER_SECONDS", 1..=25, 20)
                    .into(),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use settings::Environment;

    use super::*;
    use crate::DeployedSettings;

    const FND: &str = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed";

    #[test]
    fn the_node_turns_paid_tasks_on_and_needs_a_chain_and_tokens() {
        assert!(
            Environment::default()
                .read(ChainSettings::read_if_on)
                .unwrap()
                .is_none()
        );
        let on = Environment::default().with(RPC_URL, "https://node.example/key");
        let problems = on.read(ChainSettings::read_if_on).unwrap_err().0;
        assert_eq!(
            problems,
            [
                format!("{CHAIN_ID} is not set"),
                format!("{TOKENS} is not set")
            ]
        );
    }

    #[test]
    fn a_token_listed_twice_is_refused_since_its_transfers_would_count_twice() {
        assert_eq!(
            parse_tokens(&format!(" {FND} : 6, ")).unwrap()[0].decimals,
            6
        );
        assert!(parse_tokens(&format!("{FND}:18,{}:18", FND.to_lowercase())).is_none());
        assert!(parse_tokens(&format!("{FND}:19")).is_none());
    }

    #[test]
    fn a_deployed_function_refuses_to_allow_loopback() {
        let environment = Environment::default().with(ALLOW_LOOPBACK, "on");
        assert!(
            environment.read(DeployedSettings::read).unwrap_err().0[0].starts_with(ALLOW_LOOPBACK)
        );
    }
}
