//! Verifying a payment over EVM JSON-RPC.

mod ask;
mod authorization;
mod rpc;
mod signed;
mod terms;
mod transfer;

use effects::{Http, Secret, Time};
use settings::SecretSetting;

pub(crate) use self::authorization::{Trace, Trial};
pub(crate) use self::rpc::{Block, NodeFault};
use self::rpc::{Node, Place, quantity};
pub(crate) use self::signed::{Authorization, SignedAuthorization};
pub(crate) use self::terms::MAX_PAYMENT;
pub use self::terms::{PaymentTerms, Token, Unpaid};
pub(crate) use self::transfer::Transfer;
use self::transfer::judge;
use crate::x402::Facilitator;
use crate::{Address, ChainSettings, LedgerEntry, Pipeline, TransactionHash};

/// What has become of a credited transfer.
pub(crate) enum Fate {
    Final,
    /// It is in this block, which is not final yet.
    Undecided(Block),
    Dropped,
}

/// The chain on which payers pay.
#[derive(Clone, Debug)]
pub struct Chain {
    node: Node,
    pub(crate) facilitator: Option<Facilitator>,
    pub(crate) settings: ChainSettings,
}

impl Chain {
    /// The chain that `settings` name. `secret` says where the value of a secret setting comes from.
    pub fn new(
        settings: ChainSettings,
        secret: impl Fn(&SecretSetting) -> Secret,
        http: Http,
    ) -> Self {
        let facilitator = settings.x402.as_ref().map(|x402| Facilitator {
            url: x402.facilitator_url.clone(),
            key: x402.facilitator_key.as_ref().map(&secret),
            http: http.clone(),
        });
        Self {
            facilitator,
            node: Node {
                url: secret(&settings.rpc_url),
                http,
            },
            settings,
        }
    }

    pub(crate) fn terms(&self, payer: Address, pipeline: &Pipeline) -> PaymentTerms {
        PaymentTerms {
            chain_id: self.settings.chain_id,
            tokens: self.settings.tokens.clone(),
            from: payer,
            to: pipeline.payment_address,
            price_per_task: pipeline.price_per_task,
            confirmations: self.settings.confirmations,
        }
    }

    /// The chain's verdict on a payment.
    pub(crate) async fn verify(
        &self,
        hash: TransactionHash,
        terms: &PaymentTerms,
        registered_at: Time,
    ) -> Result<Result<Vec<Transfer>, Unpaid>, NodeFault> {
        Ok(judge(self.node.look_up(hash).await?, terms, registered_at))
    }

    /// The number of the newest block.
    async fn head(&self) -> Result<u64, NodeFault> {
        let (found, head) = self.node.head().await?;
        let expected = self.settings.chain_id;
        if found != expected {
            return Err(NodeFault(format!(
                "it is on chain {found}, and not on {expected}"
            )));
        }
        Ok(head)
    }

    async fn block(&self, which: &str) -> Result<Block, NodeFault> {
        let block = self.node.block(which).await?;
        block.ok_or_else(|| NodeFault(format!("it lacks the block {which}")))
    }

    /// The newest block that no reorganisation can undo.
    pub(crate) async fn finalised(&self) -> Result<Block, NodeFault> {
        let (_, block) = futures::try_join!(self.head(), self.block("finalized"))?;
        Ok(block)
    }

    /// What has become of the transfer behind `credit`, which was last seen in the block `seen`.
    pub(crate) async fn fate(
        &self,
        terms: &PaymentTerms,
        credit: &LedgerEntry,
        seen: Block,
        finalised: Block,
    ) -> Result<Fate, NodeFault> {
        if seen.number > finalised.number {
            return Ok(Fate::Undecided(seen));
        }
        // Nodes forget old receipts, so a missing one counts only once its block is known to have been replaced.
        if self.block(&quantity(seen.number)).await?.hash == seen.hash {
            return Ok(Fate::Final);
        }
        let sighting = self.node.look_up(credit.transaction_hash).await?;
        if let Place::Mined(mined) = &sighting.place
            && mined.block.number > finalised.number
        {
            return Ok(Fate::Undecided(mined.block));
        }
        let terms = PaymentTerms {
            confirmations: 0,
            ..terms.clone()
        };
        let transfers = judge(sighting, &terms, Time::default()).unwrap_or_default();
        let covers =
            |paid: &Transfer| Some(paid.token) == credit.token && paid.amount >= credit.amount_fnd;
        Ok(if transfers.iter().any(covers) {
            Fate::Final
        } else {
            Fate::Dropped
        })
    }
}
