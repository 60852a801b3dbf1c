//! Judging a transaction against the terms.

use effects::Time;

use super::rpc::{Block, Place, Sighting};
use super::{MAX_PAYMENT, PaymentTerms, Token, Unpaid};
use crate::{Address, Amount};

/// All that one transaction moved of one token, from the payer to the pipeline.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub token: Address,
    pub amount: Amount,
    pub log_indexes: Vec<u64>,
    pub block: Block,
}

impl Transfer {
    pub(crate) fn is_empty(&self) -> bool {
        self.amount == Amount::ZERO
    }
}

pub(super) fn judge(
    sighting: Sighting,
    terms: &PaymentTerms,
    registered_at: Time,
) -> Result<Vec<Transfer>, Unpaid> {
    let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
    require(
        sighting.chain_id == terms.chain_id,
        Unpaid::WrongChain {
            expected: terms.chain_id,
            found: sighting.chain_id,
        },
    )?;
    require(terms.from != terms.to, Unpaid::SelfPayment)?;
    let needed = terms.confirmations;
    let mined = match sighting.place {
        Place::Unknown => return Err(Unpaid::UnknownTransaction(terms.chain_id)),
        Place::Pending => return Err(Unpaid::Unconfirmed { found: 0, needed }),
        Place::Mined(mined) => mined,
    };
    require(mined.succeeded, Unpaid::Reverted)?;

    let mut logs = mined.transfers;
    logs.retain(|log| {
        terms.tokens.iter().any(|token| token.address == log.token) && log.units != Some(0)
    });
    require(!logs.is_empty(), Unpaid::WrongToken)?;
    logs.retain(|log| log.to == terms.to);
    require(!logs.is_empty(), Unpaid::WrongRecipient(terms.to))?;
    // The transaction's own sender may be a relayer, which carries several payers' transfers.
    logs.retain(|log| log.from == terms.from);
    require(!logs.is_empty(), Unpaid::WrongSender(terms.from))?;
    // Blocks are timed in whole seconds.
    require(
        mined.block.at.as_seconds() >= registered_at.as_seconds(),
        Unpaid::TooEarly,
    )?;
    // Last, so that nobody is told to wait for a payment that will never count.
    let found = mined.confirmations;
    require(
        found >= needed.into(),
        Unpaid::Unconfirmed { found, needed },
    )?;

    let in_token = |token: &Token| {
        let own = || logs.iter().filter(|log| log.token == token.address);
        let units = own().try_fold(0u128, |sum, log| sum.checked_add(log.units?));
        let units = units.filter(|&units| units <= MAX_PAYMENT * 10u128.pow(token.decimals));
        let amount = units
            .and_then(|units| Amount::from_token_units(units, token.decimals))
            .ok_or(Unpaid::TooLarge)?;
        Ok(Transfer {
            token: token.address,
            amount,
            log_indexes: own().map(|log| log.index).collect(),
            block: mined.block,
        })
    };
    terms.tokens.iter().map(in_token).collect()
}
