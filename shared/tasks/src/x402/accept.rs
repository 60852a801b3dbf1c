//! A request that pays by x402: its terms, the checks of its payment, and what a repeat of it gets.

use std::ops::RangeInclusive;

use aws::{Key, Write};

use super::pass::Pass;
use super::payment::{FIRST_PAUSE, Payment};
use super::protocol::{
    Domain, PaymentPayload, PaymentReceipt, PaymentRequired, Requirements, Resource, SCHEME,
    VERSION, network,
};
use crate::chain::{Authorization, MAX_PAYMENT, Trial};
use crate::cite::KEY_HEADER;
use crate::evm::Decimal;
use crate::order::Draft;
use crate::pipeline::PipelineRecord;
use crate::settings::X402Settings;
use crate::table::item;
use crate::text::Text;
use crate::token::digest;
use crate::{
    Account, Address, Message, Order, PaymentState, PaymentTerms, Task, TaskError, TaskId, Tasks,
    Unpaid, Viewer,
};

const SIGNATURE_HEADER: &str = "PAYMENT-SIGNATURE";
/// How long a client is asked to make its authorisation valid for: time for several tries at settling it.
const VALID_SECONDS: u64 = 120;
/// How long an authorisation may have left. An unsettled one is watched until it expires.
const SECONDS_LEFT: RangeInclusive<u64> = 10..=3600;
/// The key gives the task's token again, so it must be too long to guess.
const MIN_KEY_CHARACTERS: usize = 16;
/// The attribute of a key's item that names its task.
const KEY_TASK: &str = "task";

/// A request for a task that cites no transfer.
#[derive(Debug)]
pub struct X402Request<'a> {
    /// The account whose token it carries, if it carries one.
    pub account: Option<&'a Account>,
    pub order: Order,
    /// The header `PAYMENT-SIGNATURE`.
    pub payment: Option<&'a str>,
    pub idempotency_key: Option<&'a str>,
    /// Where this API is reached.
    pub public_url: &'a str,
}

/// What a payer gets for a payment.
pub struct Purchase {
    pub id: TaskId,
    /// The task and its token. A repeat that could be anyone's gets neither.
    pub opened: Option<(Task, String)>,
    /// It is missing while the payment is not known to be settled.
    pub receipt: Option<PaymentReceipt>,
}

/// What a pipeline asks for an order.
struct Offer {
    pipeline: PipelineRecord,
    resource: Resource,
    requirements: Requirements,
}

/// A request's payment, and the two ways in which it can repeat an earlier request.
struct Tender {
    payload: PaymentPayload,
    /// It follows from the authorisation, so that one authorisation can only ever name one task.
    id: TaskId,
    key: Option<Key>,
}

enum History {
    Repeat(Box<Purchase>),
    /// The key may have been used for this payment, which came to nothing, and so is free again.
    New {
        unpaid: Option<TaskId>,
    },
}

impl Offer {
    fn asking(&self, why: impl Into<String>) -> TaskError {
        TaskError::PaymentRequired(Box::new(PaymentRequired {
            x402_version: VERSION,
            error: why.into(),
            resource: self.resource.clone(),
            accepts: vec![self.requirements.clone()],
        }))
    }

    /// Refuses a payment that is not the one that was asked for, with the specification's code for the fault.
    fn check(&self, payment: &PaymentPayload, seconds_left: u64) -> Result<(), TaskError> {
        let asked = &self.requirements;
        let authorization = &payment.payload.authorization;
        let faults = [
            (payment.accepted.scheme != asked.scheme, "invalid_scheme"),
            (payment.accepted.network != asked.network, "invalid_network"),
            (
                payment.accepted.asset != asked.asset,
                "invalid_payment_requirements",
            ),
            (
                authorization.to != asked.pay_to,
                "invalid_exact_evm_payload_recipient_mismatch",
            ),
            (
                authorization.value != asked.amount,
                "invalid_exact_evm_payload_authorization_value",
            ),
            (
                !SECONDS_LEFT.contains(&seconds_left),
                "invalid_exact_evm_payload_authorization_valid_before",
            ),
        ];
        match faults.into_iter().find(|(is_wrong, _)| *is_wrong) {
            Some((_, code)) => Err(self.asking(code)),
            None => Ok(()),
        }
    }
}

impl Tender {
    fn read(header: &str, key: Option<&str>) -> Result<Self, TaskError> {
        let payload = PaymentPayload::from_header(header)
            .map_err(|fault| TaskError::invalid(SIGNATURE_HEADER, fault))?;
        let Authorization { from, nonce, .. } = payload.payload.authorization;
        Ok(Self {
            id: TaskId::derived(&format!("x402 {from} {nonce}")),
            key: key.map(|key| Key::new(format!("key#{from}#{}", digest(key)), "use")),
            payload,
        })
    }

    fn wallet(&self) -> Address {
        self.payload.payload.authorization.from
    }
}

fn check_key(key: &str) -> Result<(), TaskError> {
    Text::Line.check(KEY_HEADER, key)?;
    if key.chars().count() < MIN_KEY_CHARACTERS {
        let fault = format!(
            "with x402 it is a secret: send {MIN_KEY_CHARACTERS} or more random characters, such as a UUID"
        );
        return Err(TaskError::invalid(KEY_HEADER, fault));
    }
    Ok(())
}

impl Tasks {
    /// Whether a facilitator is set.
    pub fn takes_x402(&self) -> bool {
        self.chain.settings.x402.is_some()
    }

    /// Answers with terms, or takes the request's payment. Its task is funded from the queue.
    pub async fn purchase(&self, request: X402Request<'_>) -> Result<Purchase, TaskError> {
        let Some(settings) = &self.chain.settings.x402 else {
            return Err(TaskError::invalid(
                "transactionHash",
                "is required, since this dispatcher does not take x402",
            ));
        };
        request.idempotency_key.map(check_key).transpose()?;
        let Some(header) = request.payment else {
            let offer = self.offer(settings, &request).await?;
            return Err(offer.asking(format!("{SIGNATURE_HEADER} header is required")));
        };
        let tender = Tender::read(header, request.idempotency_key)?;
        // A repeat is answered even if the pipeline has since changed its price or closed.
        let unpaid = match self.history(&tender, &request.order).await? {
            History::Repeat(purchase) => return Ok(*purchase),
            History::New { unpaid } => unpaid,
        };
        let refusal = match self.accept(settings, &request, &tender, unpaid).await {
            Ok(purchase) => return Ok(purchase),
            Err(refusal @ TaskError::Aws(_)) => return Err(refusal),
            Err(refusal) => refusal,
        };
        // A twin of this request may have been settled meanwhile. Terms would have its sender pay again.
        match self.history(&tender, &request.order).await? {
            History::Repeat(purchase) => Ok(*purchase),
            History::New { .. } => Err(refusal),
        }
    }

    async fn offer(
        &self,
        settings: &X402Settings,
        request: &X402Request<'_>,
    ) -> Result<Offer, TaskError> {
        let pipeline = self.pipeline_record(request.order.pipeline_id).await?;
        let pipeline = match request.account {
            Some(_) => pipeline.ok_or_else(TaskError::unknown_pipeline)?,
            None => pipeline
                .filter(|it| it.shown.is_published)
                .ok_or(TaskError::Unauthorized)?,
        };
        let cost = request.order.cost(&pipeline.shown)?;
        let token = self.chain.settings.tokens[0];
        let units = cost.token_units(token.decimals);
        if units > MAX_PAYMENT * 10u128.pow(token.decimals) {
            return Err(TaskError::invalid(
                "amountFnd",
                Unpaid::TooLarge.to_string(),
            ));
        }
        Ok(Offer {
            resource: Resource {
                url: format!("{}/v1/tasks", request.public_url),
                description: format!(
                    "A task for {}, as {}",
                    pipeline.shown.name, request.order.role
                ),
                mime_type: "application/json".into(),
            },
            requirements: Requirements {
                scheme: SCHEME.into(),
                network: network(self.chain.settings.chain_id),
                amount: Decimal(units),
                asset: token.address,
                pay_to: pipeline.shown.payment_address,
                max_timeout_seconds: VALID_SECONDS,
                extra: Domain {
                    name: settings.token_name.clone(),
                    version: settings.token_version.clone(),
                },
            },
            pipeline,
        })
    }

    async fn history(&self, tender: &Tender, order: &Order) -> Result<History, TaskError> {
        let keyed = async {
            let Some(key) = &tender.key else {
                return Ok(None);
            };
            match self.record(key).await? {
                Some(id) => self.payment(id).await,
                None => Ok(None),
            }
        };
        let (keyed, stored) = futures::try_join!(keyed, self.payment(tender.id))?;
        let (first, is_its_payer) = match (keyed, stored) {
            (Some(first), _)
                if first.state != PaymentState::Unpaid || first.draft.id == tender.id =>
            {
                (first, true)
            }
            // Settling has published the authorisation, so having it shows nothing.
            (_, Some(first)) => (first, false),
            (unpaid, None) => {
                return Ok(History::New {
                    unpaid: unpaid.map(|first| first.draft.id),
                });
            }
        };
        let id = first.draft.id;
        if first.draft.order.digest() != order.digest() {
            let what = if is_its_payer {
                KEY_HEADER
            } else {
                "authorisation"
            };
            return Err(TaskError::Conflict(format!(
                "this {what} was used with another body"
            )));
        }
        let opened = if is_its_payer {
            Some(self.reopen(id).await?)
        } else {
            None
        };
        Ok(History::Repeat(Box::new(Purchase {
            id,
            opened,
            receipt: first.receipt(),
        })))
    }

    /// Checks a new payment, stores it, and has it settled.
    async fn accept(
        &self,
        settings: &X402Settings,
        request: &X402Request<'_>,
        tender: &Tender,
        unpaid: Option<TaskId>,
    ) -> Result<Purchase, TaskError> {
        let offer = self.offer(settings, request).await?;
        let from_block = self.verify(&offer, tender, request.account).await?;
        let payer = self.account_of_wallet(tender.wallet()).await?;
        let now = self.clock.now();
        let terms = self.chain.terms(tender.wallet(), &offer.pipeline.shown);
        let payment = Payment {
            draft: Draft::new(tender.id, payer, &offer.pipeline, request.order.clone())?,
            terms: PaymentTerms {
                tokens: terms.tokens[..1].to_vec(),
                ..terms
            },
            resource: offer.resource,
            requirements: offer.requirements,
            signed: tender.payload.payload.clone(),
            from_block,
            created_at: now,
            updated_at: now,
            version: 0,
            state: PaymentState::Settling,
            transaction: None,
            settlements: (1, now),
            look_at: now + FIRST_PAUSE,
        };
        let pass = Pass::new(
            tender.id,
            tender.wallet(),
            &request.order,
            now,
            &self.chance,
        );
        let mut writes = vec![payment.write(), pass.write()];
        writes.extend(tender.key.iter().map(|key| {
            Write::put(item(key, &tender.id).with(KEY_TASK, tender.id.to_string()))
                .only_if_unchanged(KEY_TASK, unpaid.map(String::from))
        }));
        // The SDK repeats a write whose reply was lost, and the repeat is refused.
        if !self.table.transact(writes).await?.is_applied() && !self.is_stored(&pass).await? {
            return Err(TaskError::contended(tender.id));
        }

        // From here on the queue sees the payment through, so nothing may fail the request.
        self.hint(Message::Advance(tender.id), FIRST_PAUSE).await;
        let payment = self.settle(payment).await;
        Ok(Purchase {
            id: tender.id,
            opened: Some((payment.shown(), pass.token())),
            receipt: payment.receipt(),
        })
    }

    /// Gives the block from which the payment's settlement is to be looked for.
    async fn verify(
        &self,
        offer: &Offer,
        tender: &Tender,
        account: Option<&Account>,
    ) -> Result<u64, TaskError> {
        let signed = &tender.payload.payload;
        let trial = self
            .ask_node(self.chain.try_out(offer.requirements.asset, signed))
            .await?;
        let outcome = match trial {
            Trial::Good { from_block } => Ok(from_block),
            Trial::LacksFunds => Err("insufficient_funds"),
            Trial::Refused => Err("invalid_exact_evm_payload_signature"),
            Trial::Spent => {
                let cause = "this authorisation was spent before it came here: if it is yours, cite its transaction with your account";
                return Err(TaskError::Conflict(cause.into()));
            }
        };
        if tender.wallet() == offer.requirements.pay_to {
            return Err(TaskError::invalid(
                SIGNATURE_HEADER,
                "a transfer to oneself pays nothing",
            ));
        }
        if let Some(account) = account.filter(|account| account.wallet_address != tender.wallet()) {
            let fault = format!(
                "not signed by this account's wallet, {}",
                account.wallet_address
            );
            return Err(TaskError::invalid(SIGNATURE_HEADER, fault));
        }
        let seconds_left = signed
            .authorization
            .expires_at()
            .since(self.clock.now())
            .as_secs();
        offer.check(&tender.payload, seconds_left)?;
        outcome.map_err(|code| offer.asking(code))
    }

    /// A task and its token, for a payer who has shown that they are theirs.
    pub(super) async fn reopen(&self, id: TaskId) -> Result<(Task, String), TaskError> {
        let (task, pass) = futures::join!(self.task(&Viewer::Operator, id), self.pass(id));
        Ok((task?, pass?.ok_or(TaskError::NotFound)?.token()))
    }
}
