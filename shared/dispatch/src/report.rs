//! The log line and the metrics for each thing that happens to a card.

use placement::{Happening, Status, What};
use settings::Unit;

use crate::Dispatcher;

impl Dispatcher {
    pub(crate) fn report(&self, happening: &Happening) {
        self.measure(&happening.what);
        let (board, card) = (&happening.card.board_id, &happening.card.card_id);
        let (decision, text) = match &happening.what {
            What::Held {
                decision,
                agent,
                tier,
                until,
                ..
            } => (
                decision,
                format!(
                    "held for {agent} ({} step {}) until {until}",
                    tier.name, tier.step
                ),
            ),
            What::Declined {
                decision,
                reason,
                tier,
                candidates,
            } => (
                decision,
                format!(
                    "none ({reason}) of {candidates}, {} step {}",
                    tier.name, tier.step
                ),
            ),
            What::Settled {
                decision,
                agent: Some(agent),
                refused: Some(code),
                ..
            } => (decision, format!("chose {agent}, hold refused ({code})")),
            What::Settled {
                decision, outcome, ..
            } => {
                let by = outcome
                    .by
                    .as_ref()
                    .map(|agent| format!(" by {agent}"))
                    .unwrap_or_default();
                let detail = outcome
                    .detail
                    .map(|detail| format!(" ({detail})"))
                    .unwrap_or_default();
                (decision, format!("settled {}{by}{detail}", outcome.status))
            }
            What::Waiting { on } => {
                return tracing::info!(%board, %card, "loop: {board} {card} {on}");
            }
            What::Pulled { .. } => return,
        };
        tracing::info!(%board, %card, %decision, "loop: {board} {card} {decision} {text}");
    }

    fn measure(&self, what: &What) {
        let metrics = &self.metrics;
        match what {
            What::Held { ready_for, .. } => {
                metrics.count("Holds");
                if let Some(wait) = ready_for {
                    metrics.record(
                        "ReadyToHold",
                        Unit::Milliseconds,
                        wait.as_millis().try_into().unwrap_or(u64::MAX),
                    );
                }
            }
            What::Settled { outcome, .. } => metrics.count(match outcome.status {
                Status::Claimed => "Claimed",
                Status::ClaimedByOther => "ClaimedByOther",
                Status::Expired => "Expired",
                Status::Superseded => "Superseded",
                Status::NotReserved => "NotReserved",
            }),
            What::Waiting { .. } => metrics.count("Waits"),
            What::Declined { .. } | What::Pulled { .. } => {}
        }
        if let What::Settled {
            outcome: placement::Outcome { defeated, .. },
            ..
        }
        | What::Pulled { defeated, .. } = what
            && !defeated.is_empty()
        {
            metrics.count("RuleDefeated");
        }
    }
}
