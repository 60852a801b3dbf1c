//! Accounts: service tokens and the policy.

use std::collections::HashMap;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use effects::Response;
use placement::Time;
use serde_json::json;

use super::{Call, Kind, PRINCIPAL, Service, error, ok};
use crate::World;

const TOKEN_LIFE: Duration = Duration::from_secs(300);

/// The tokens that are out, each with its audience and its end. Nothing checks their signatures.
#[derive(Debug, Default)]
pub(crate) struct Tokens {
    live: HashMap<String, (String, Time)>,
    issued: u64,
}

impl Tokens {
    /// An audience is judged by its path alone, since the suite does not know by what name it was reached.
    pub(super) fn admit(&self, token: &str, service: Service, now: Time) -> bool {
        self.live
            .get(token)
            .is_some_and(|(audience, end)| audience.ends_with(&service.url("")) && now < *end)
    }

    fn issue(&mut self, audience: &str, now: Time) -> String {
        self.issued += 1;
        let end = now + TOKEN_LIFE;
        let claims = json!({
            "sub": PRINCIPAL, "aud": audience, "iat": now.as_seconds(), "exp": end.as_seconds(),
            "jti": self.issued.to_string(), "principalKind": "service",
            "scope": "cards:read dispatch:read dispatch:reserve policy:decide",
        });
        let parts = [
            json!({"alg": "EdDSA", "kid": "simulated"}),
            claims,
            json!("unsigned"),
        ];
        let token = parts
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        self.live.retain(|_, (_, end)| now < *end);
        self.live.insert(token.clone(), (audience.into(), end));
        token
    }
}

pub(super) fn answer(call: &Call, world: &World, tokens: &mut Tokens) -> Response {
    match (
        call.kind,
        call.body["audience"].as_str(),
        call.body["subject"].as_str(),
    ) {
        (Kind::Token, Some(audience), _) => ok(
            json!({"access_token": tokens.issue(audience, world.now()), "expires_in": TOKEN_LIFE.as_secs()}),
        ),
        (Kind::Token, None, _) => error(Service::Accounts, 400, "invalid_target"),
        (_, _, Some(subject)) => decide(world, subject),
        (_, _, None) => error(Service::Accounts, 400, "invalid_request"),
    }
}

fn decide(world: &World, subject: &str) -> Response {
    let Some(member) = world
        .members()
        .iter()
        .find(|member| member.principal.as_str() == subject)
    else {
        return error(Service::Accounts, 404, "unknown_principal");
    };
    let (allow, reason, limits) = match (world.policy_version, member.agent.allowed) {
        (None, _) => (true, "no-policy", &[][..]),
        (Some(_), true) => (true, "allowed", &member.agent.limits[..]),
        (Some(_), false) => (false, "denied", &[][..]),
    };
    ok(
        json!({"allow": allow, "reasons": [reason], "policyVersion": world.policy_version, "limits": limits}),
    )
}
