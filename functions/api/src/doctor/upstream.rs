//! Checks of the suite. Each also has Accounts mint a token for its audience.

use placement::{BoardId, Needs, Owner, Stage, Time};
use suite::Suite;

use super::finding::{Finding, Trouble};

const RESERVE_SCOPE: &str = "dispatch:reserve";

/// The other services check who asks and then answer for any board, so they can be tried before an opt-in.
fn no_board() -> BoardId {
    BoardId::from(0)
}

fn no_stage() -> Stage {
    Stage {
        key: "doctor".into(),
        owner: Owner::Capability,
        requires: None,
        needs: Needs::default(),
    }
}

/// Each read scope is tried. The scope to write cannot be, so the token's own word is taken for it.
pub(super) async fn pipeline(suite: &Suite) -> Finding {
    let (boards, agents) = futures::try_join!(suite.boards(), suite.load())?;
    let found = format!("{} boards, {} agents", boards.len(), agents.len());
    match suite.scopes() {
        Some(scopes) if scopes.iter().any(|scope| scope == RESERVE_SCOPE) => Ok(found),
        Some(_) => Err(Trouble::failure(
            format!("our token lacks the scope {RESERVE_SCOPE}, so every hold will be refused"),
            "Grant the credential that scope in Accounts.",
        )),
        None => Err(Trouble::warning(
            format!("{found}, but our token does not state its scopes"),
            format!("See in Accounts that the credential has {RESERVE_SCOPE}."),
        )),
    }
}

pub(super) async fn roster(suite: &Suite) -> Finding {
    suite.roster(&no_board()).await?;
    Ok("readable".to_owned())
}

pub(super) async fn registry(suite: &Suite) -> Finding {
    match suite.stations().await {
        Err(error) if (error.service, error.status) == (suite::Product::AgentPod, 404) => {
            Err(Trouble::warning(
                "this hub has no registry, so stages' needs go unchecked",
                "Upgrade the hub, or set SUPERDISPATCH_STATION_FILTERS=off.",
            ))
        }
        stations => Ok(format!("{} stations", stations?.len())),
    }
}

/// Asks about ourselves. Whether we may take a card is of no interest: only that Accounts says.
pub(super) async fn policy(suite: &Suite) -> Finding {
    suite.boards().await?;
    let unknown = || {
        Trouble::warning(
            "not asked: our token names no subject",
            "Watch for waiting-on-policy.",
        )
    };
    match suite
        .policy(
            &suite.principal().ok_or_else(unknown)?,
            &no_board(),
            &no_stage(),
            None,
        )
        .await
    {
        Ok(answer) => Ok(answer
            .policy_version
            .map_or("there is no policy".to_owned(), |n| format!("version {n}"))),
        // A service is not an agent, and Accounts may say so.
        Err(error) if error.code.eq_ignore_ascii_case("unknown_principal") => {
            Ok("answers".to_owned())
        }
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn witness(suite: &Suite, now: Time) -> Finding {
    suite.runs(&no_board(), &no_stage().key, now).await?;
    Ok("readable".to_owned())
}
