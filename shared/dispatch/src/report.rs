//! The log line and the metrics for each thing that happens to a card.

use placement::{CardEvent, EventKind, Status};
use settings::Unit;

use crate::Dispatcher;

impl Dispatcher {
    pub(crate) fn report(&self, event: &CardEvent) {
        self.measure(&event.what);
        let board = &event.card.board_id;
        let card = &event.card.card_id;
        let (decision, text) = match &event.what {
            EventKind::Held {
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
            EventKind::Declined {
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
            EventKind::Settled {
                decision,
                agent: Some(agent),
                refused: Some(code),
                ..
            } => (decision, format!("chose {agent}, hold refused ({code})")),
            EventKind::Settled {
                decision, outcome, ..
            } => {
                let by = outcome
                    .by
                    .as_ref()
                    .map(|agent| format!(" by {agent}"))
                    .unwrap_or_default();
                let detail = outcome
                    .case()
                    .map(|detail| format!(" ({detail})"))
                    .unwrap_or_default();
                (decision, format!("settled {}{by}{detail}", outcome.status))
            }
            EventKind::Waiting { on } => {
                return tracing::info!(%board, %card, "loop: {board} {card} {on}");
            }
            EventKind::Pulled { .. } => return,
        };
        tracing::info!(%board, %card, %decision, "loop: {board} {card} {decision} {text}");
    }

    fn measure(&self, what: &EventKind) {
        let metrics = &self.metrics;
        match what {
            EventKind::Held { ready_for, .. } => {
                metrics.count("Holds");
                if let Some(wait) = ready_for {
                    metrics.record(
                        "ReadyToHold",
                        Unit::Milliseconds,
                        wait.as_millis().try_into().unwrap_or(u64::MAX),
                    );
                }
            }
            EventKind::Settled { outcome, .. } => metrics.count(match outcome.status {
                Status::Claimed => "Claimed",
                Status::ClaimedByOther => "ClaimedByOther",
                Status::Expired => "Expired",
                Status::Superseded => "Superseded",
                Status::NotReserved => "NotReserved",
                Status::Unknown => return,
            }),
            EventKind::Waiting { .. } => metrics.count("Waits"),
            EventKind::Declined { .. } | EventKind::Pulled { .. } => {}
        }
        if let EventKind::Settled {
            outcome: placement::Outcome { defeated, .. },
            ..
        }
        | EventKind::Pulled { defeated, .. } = what
            && !defeated.is_empty()
        {
            metrics.count("RuleDefeated");
        }
    }
}
