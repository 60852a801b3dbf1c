//! EIP-3009: a transfer that its sender signs and anyone may submit. What the token says of one, before and after.

use effects::Time;
use serde::Deserialize;
use serde_json::json;

use super::rpc::{Place, Sighting, quantity, spending_events};
use super::transfer::judge;
use super::{Authorization, Chain, NodeFault, PaymentTerms, SignedAuthorization, Transfer};
use crate::evm::{Signature, Word};
use crate::{Address, Amount, TransactionHash};

/// Nodes limit how many blocks one search for logs may cover.
const BLOCKS_A_SEARCH: u64 = 500;
/// A reorganisation can put a transaction in a block that is lower than the head was when it was sent.
const REORGANISATION_MARGIN: u64 = 64;
const TRANSFER: &str = "transferWithAuthorization(address,address,uint256,uint256,uint256,bytes32";
/// The contract that every EVM has for finding the signer of a hash.
const ECRECOVER: &str = "0x0000000000000000000000000000000000000001";

/// What the token makes of an authorisation that has just come in.
pub(crate) enum Trial {
    /// It would be settled, and in no block before `from_block`.
    Good {
        from_block: u64,
    },
    Spent,
    LacksFunds,
    Refused,
}

/// What has become of an authorisation.
pub(crate) enum Trace {
    Unspent,
    /// The token says that it is spent, and the node cannot show where yet.
    Unseen,
    Confirming(TransactionHash),
    Paid(TransactionHash, Vec<Transfer>),
    /// It has expired, or its signer has cancelled it or spent its nonce on something else.
    Void,
}

fn calldata(function: &str, arguments: &[Word]) -> Vec<u8> {
    let selector = &Word::keccak(function).0[..4];
    let arguments = arguments.iter().flat_map(|word| &word.0);
    selector.iter().chain(arguments).copied().collect()
}

impl SignedAuthorization {
    /// The call that settles it. A smart account's signature is not 65 bytes, and goes to the function's other form.
    fn settling_call(&self) -> Vec<u8> {
        let Authorization {
            from,
            to,
            value,
            valid_after,
            valid_before,
            nonce,
        } = self.authorization;
        let signed = [
            from.into(),
            to.into(),
            value.0.into(),
            valid_after.0.into(),
            valid_before.0.into(),
            nonce,
        ];
        if let Some(parts) = self.signature.v_r_s() {
            return calldata(
                &format!("{TRANSFER},uint8,bytes32,bytes32)"),
                &[&signed[..], &parts].concat(),
            );
        }
        let bytes = &self.signature.0;
        let offset = Word::from(32 * (signed.len() as u128 + 1));
        let length = Word::from(bytes.len() as u128);
        let mut call = calldata(
            &format!("{TRANSFER},bytes)"),
            &[&signed[..], &[offset, length]].concat(),
        );
        let padded = call.len() + bytes.len().next_multiple_of(32);
        call.extend(bytes);
        call.resize(padded, 0);
        call
    }
}

impl Chain {
    async fn read_word(&self, token: Address, call: &[u8], block: &str) -> Result<Word, NodeFault> {
        let answer = self.node.try_call(&token.to_string(), call, block).await?;
        let word = answer.and_then(|answer| answer.parse().ok());
        word.ok_or_else(|| {
            NodeFault(format!(
                "its {token} does not answer as a token with EIP-3009"
            ))
        })
    }

    async fn is_spent(
        &self,
        token: Address,
        authorization: &Authorization,
        block: &str,
    ) -> Result<bool, NodeFault> {
        let call = calldata(
            "authorizationState(address,bytes32)",
            &[authorization.from.into(), authorization.nonce],
        );
        Ok(self.read_word(token, &call, block).await? != Word::from(0))
    }

    /// Has the node run the settlement without making it, so that the token itself checks the signature.
    pub(crate) async fn try_out(
        &self,
        token: Address,
        signed: &SignedAuthorization,
    ) -> Result<Trial, NodeFault> {
        let authorization = &signed.authorization;
        let contract = token.to_string();
        let settling = signed.settling_call();
        let balance_of = calldata("balanceOf(address)", &[authorization.from.into()]);
        let (head, is_spent, settled, balance) = futures::try_join!(
            self.head(),
            // A transaction that is waiting to be mined has published its authorisation too.
            self.is_spent(token, authorization, "pending"),
            self.node.try_call(&contract, &settling, "latest"),
            self.read_word(token, &balance_of, "latest"),
        )?;
        Ok(if is_spent {
            Trial::Spent
        } else if settled.is_some() {
            Trial::Good {
                from_block: head.saturating_sub(REORGANISATION_MARGIN),
            }
        } else if balance
            .as_number()
            .is_some_and(|units| units < authorization.value.0)
        {
            Trial::LacksFunds
        } else {
            Trial::Refused
        })
    }

    /// Follows an authorisation of `cost`, in the one token of `terms`. `claimed` is where it is said to be settled.
    pub(crate) async fn trace(
        &self,
        terms: &PaymentTerms,
        authorization: &Authorization,
        cost: Amount,
        from_block: u64,
        claimed: Option<TransactionHash>,
    ) -> Result<Trace, NodeFault> {
        if terms.chain_id != self.settings.chain_id {
            return Err(NodeFault(format!(
                "a payment is open on chain {}, which is not its own",
                terms.chain_id
            )));
        }
        let token = terms.tokens[0].address;
        let (head, is_spent) =
            futures::try_join!(self.head(), self.is_spent(token, authorization, "latest"))?;
        if !is_spent {
            let confirmed = (head + 1).saturating_sub(terms.confirmations.into());
            let confirmed = self.node.block(&quantity(confirmed)).await?;
            // The second question names its block, so that a node which lags cannot pass an old answer off as new.
            let has_expired = confirmed.is_some_and(|block| block.at >= authorization.expires_at())
                && !self.is_spent(token, authorization, &quantity(head)).await?;
            return Ok(if has_expired {
                Trace::Void
            } else {
                Trace::Unspent
            });
        }
        let mut settlement = self.spending_in(claimed, token, authorization).await?;
        if settlement.is_none() {
            let found = self.search(token, authorization, from_block, head).await?;
            settlement = self.spending_in(found, token, authorization).await?;
        }
        let Some((hash, confirmations, sighting)) = settlement else {
            return Ok(Trace::Unseen);
        };
        if confirmations < terms.confirmations.into() {
            return Ok(Trace::Confirming(hash));
        }
        // It was unspent when its pipeline took it, so it cannot be too early, whatever the chain's clock says.
        Ok(match judge(sighting, terms, Time::default()) {
            Ok(transfers) if transfers.iter().any(|paid| paid.amount >= cost) => {
                Trace::Paid(hash, transfers)
            }
            _ => Trace::Void,
        })
    }

    /// The transaction `hash` and its confirmations, if it is mined and did spend the authorisation's nonce.
    async fn spending_in(
        &self,
        hash: Option<TransactionHash>,
        token: Address,
        authorization: &Authorization,
    ) -> Result<Option<(TransactionHash, u64, Sighting)>, NodeFault> {
        let Some(hash) = hash else {
            return Ok(None);
        };
        let sighting = self.node.look_up(hash).await?;
        Ok(match &sighting.place {
            Place::Mined(mined)
                if mined.spent_nonces.contains(&(
                    token,
                    authorization.from,
                    authorization.nonce,
                )) =>
            {
                Some((hash, mined.confirmations, sighting))
            }
            _ => None,
        })
    }

    /// The transaction that the token's logs name for the authorisation's nonce.
    async fn search(
        &self,
        token: Address,
        authorization: &Authorization,
        from_block: u64,
        head: u64,
    ) -> Result<Option<TransactionHash>, NodeFault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Found {
            transaction_hash: TransactionHash,
        }
        for first in (from_block..=head).step_by(BLOCKS_A_SEARCH as usize) {
            let filter = json!({
                "address": token,
                "topics": [spending_events(), Word::from(authorization.from), authorization.nonce],
                "fromBlock": quantity(first),
                "toBlock": quantity(head.min(first + BLOCKS_A_SEARCH - 1)),
            });
            let logs: Vec<Found> = self.node.call("eth_getLogs", json!([filter])).await?;
            if let Some(log) = logs.last() {
                return Ok(Some(log.transaction_hash));
            }
        }
        Ok(None)
    }

    /// Whose key signed `message`, as a wallet's `personal_sign` does (EIP-191).
    pub(crate) async fn signer(
        &self,
        message: &str,
        signature: &Signature,
    ) -> Result<Option<Address>, NodeFault> {
        let Some([v, r, s]) = signature.v_r_s() else {
            return Ok(None);
        };
        let hash = Word::keccak(format!(
            "\x19Ethereum Signed Message:\n{}{message}",
            message.len()
        ));
        let input = [hash.0, v.0, r.0, s.0].concat();
        let answer = self.node.try_call(ECRECOVER, &input, "latest").await?;
        Ok(answer.and_then(|answer| answer.parse::<Word>().ok()?.as_address()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evm::Decimal;

    #[test]
    fn a_smart_accounts_signature_is_passed_as_bytes() {
        let signed = SignedAuthorization {
            signature: Signature(vec![0xab; 33]),
            authorization: Authorization {
                from: Address([1; 20]),
                to: Address([2; 20]),
                value: Decimal(3),
                valid_after: Decimal(4),
                valid_before: Decimal(5),
                nonce: Word([6; 32]),
            },
        };
        // The Keccak-256 of what viem's `encodeFunctionData` makes of the same arguments.
        assert_eq!(
            Word::keccak(signed.settling_call()).to_string(),
            "0xb8e2d7b6d5c135fa8bd8e5bf34796d075f33614d2bbccd5a074b6192f64f4388"
        );
    }
}
