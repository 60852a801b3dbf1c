//! Making and clearing holds. An agent's lease rests on these answers, so each says whether it is certain.

use std::time::Duration;

use http::Method;
use placement::{Answer, CardRef, Hold, HoldRequest, PrincipalId, Time};
use serde::Deserialize;

use crate::Suite;
use crate::call::{Call, Reply};
use crate::lenient::or_none;
use crate::pipeline::card_path;
use crate::tokens::locked;

/// Short, since the placement window is running out meanwhile.
const WRITE_LIMIT: Duration = Duration::from_secs(4);

#[derive(Deserialize)]
struct Granted {
    reservation: GrantedHold,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GrantedHold {
    reserved_until: Time,
    #[serde(default, deserialize_with = "or_none")]
    reserved_by: Option<PrincipalId>,
}

impl Suite {
    /// Asks for a hold, unless `send_by` has passed.
    pub async fn hold(&self, card: &CardRef, request: &HoldRequest, send_by: Time) -> Answer {
        let call = Call::new(
            "hold the card",
            Method::PUT,
            card_path(card, "/reservation"),
        )
        .json(request);
        let reply = match self.write(call, send_by).await {
            Ok(reply) => reply,
            Err(answer) => return answer,
        };
        let GrantedHold {
            reserved_until,
            reserved_by,
        } = match reply.json::<Granted>() {
            Ok(granted) => granted.reservation,
            Err(error) => return Answer::Unclear(error.code),
        };
        if reserved_by.is_some() {
            locked(&self.reserved_by).clone_from(&reserved_by);
        }
        let (agent_id, decision_id) = (
            request.agent_id.clone(),
            Some(request.decision_id.to_string()),
        );
        Answer::Granted(Hold {
            agent_id,
            reserved_until,
            decision_id,
            reserved_by,
        })
    }

    /// Clears the card's hold, whoever made it, unless `send_by` has passed.
    pub async fn release(&self, card: &CardRef, send_by: Time) -> Answer {
        let call = Call::new(
            "clear the hold",
            Method::DELETE,
            card_path(card, "/reservation"),
        );
        self.write(call, send_by)
            .await
            .err()
            .unwrap_or(Answer::Cleared)
    }

    async fn write(&self, call: Call, send_by: Time) -> Result<Reply, Answer> {
        let token = self
            .pipeline
            .token()
            .await
            .map_err(|error| Answer::Refused(error.code))?;
        // Minting can take seconds, so the deadline is checked after it, with nothing left to wait for.
        if self.clock.now() > send_by {
            return Err(Answer::Refused("send_deadline".to_owned()));
        }
        let result = self
            .pipeline
            .send_with(&token, call.within(WRITE_LIMIT))
            .await;
        result.map_err(|error| match error.status {
            300..500 => Answer::Refused(error.code),
            _ => Answer::Unclear(error.code),
        })
    }
}
