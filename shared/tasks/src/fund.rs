//! Funding a task: one transaction credits a new payment, debits the amount, and writes the task.

use std::time::Duration;

use aws::{Tried, Write, Written};

use crate::chain::Transfer;
use crate::credit::{Credit, Mark};
use crate::ledger::post;
use crate::life::Transition;
use crate::{EntryKind, LedgerEntry, Message, PaymentTerms, TaskError, Tasks, Unpaid};

/// A task that is ready to be written, however it is paid for.
pub(crate) struct Funding {
    pub change: Transition,
    pub terms: PaymentTerms,
    /// What the chain shows of its payment. Whatever has not been credited yet is credited with the task.
    pub transfers: Vec<Transfer>,
    /// A conditional write that must be made with the task, such as that of its idempotency key.
    pub guard: Option<Write>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Funded {
    /// A task with this id is written and queued.
    Yes,
    /// The guard was refused, so another request came first.
    Forestalled,
}

impl Funding {
    pub(crate) fn unpaid(&self, cause: Unpaid) -> TaskError {
        TaskError::Unpaid(cause, Box::new(self.terms.clone()))
    }

    /// Refuses a payment that `marks` show to have gone to another pipeline's balance.
    pub(crate) fn check(&self, marks: &[Mark]) -> Result<(), TaskError> {
        let ours = self.change.task.parties.pipeline;
        match marks
            .iter()
            .find(|mark| mark.is_credited() && mark.pipeline != ours)
        {
            Some(other) => Err(self.unpaid(Unpaid::CreditedElsewhere(other.pipeline))),
            None => Ok(()),
        }
    }
}

impl Tasks {
    /// Writes the task and queues it. `marks` are its payment's, as they were last read.
    pub(crate) async fn fund(
        &self,
        funding: &Funding,
        marks: Vec<Mark>,
    ) -> Result<Funded, TaskError> {
        let task = &funding.change.task;
        let debit = LedgerEntry::for_task(EntryKind::Debit, task);
        let attempt = async |marks: Vec<Mark>| {
            funding.check(&marks)?;
            let credit =
                |transfer| Credit::of(transfer, &marks, &funding.terms, task.parties, &debit);
            let (credits, new_marks): (Vec<_>, Vec<_>) =
                funding.transfers.iter().filter_map(credit).unzip();

            let mut writes = post(
                &task.parties,
                &[&credits[..], std::slice::from_ref(&debit)].concat(),
            )?;
            writes.extend(new_marks.clone());
            let task_position = writes.len();
            writes.extend(funding.change.writes()?);
            let guard_position = writes.len();
            writes.extend(funding.guard.clone());

            let written = self.table.transact(writes).await?;
            let is_refused = |wanted| match &written {
                Written::Applied => false,
                Written::Refused(refusals) => {
                    refusals.iter().any(|(position, _)| *position == wanted)
                }
            };
            // A task that is there already was written by this same transaction, whose reply was lost, or by its twin.
            if written.is_applied() || is_refused(task_position) {
                self.metrics.count("TasksFunded");
                self.hint(Message::Advance(task.id), Duration::ZERO).await;
                return Ok(Tried::Done(Funded::Yes));
            }
            if is_refused(guard_position) {
                return Ok(Tried::Done(Funded::Forestalled));
            }
            if !credits.is_empty() {
                // A payment that cannot fund this task is credited all the same, to be added to.
                // If another request has credited it meanwhile, this is refused, as it should be.
                let mut writes = post(&task.parties, &credits)?;
                writes.extend(new_marks);
                self.table.transact(writes).await?;
                let marks = self.marks(&funding.terms, debit.transaction_hash).await?;
                return Ok(Tried::Again(marks));
            }
            let available = self.collect_debt(&task.parties).await?;
            let needed = debit.amount_fnd;
            if available < needed {
                return Err(funding.unpaid(Unpaid::BalanceTooLow { available, needed }));
            }
            Ok(Tried::Again(marks))
        };
        let funded = self.table.retry_races(marks, attempt).await?;
        funded.ok_or_else(|| TaskError::contended("the balance"))
    }
}
