//! Paying for a task: by citing a transfer, by x402, or with a refund.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use extract::JsonBody;
use serde::Serialize;
use tasks::{
    Order, PaymentReceipt, Purchase, Task, TaskError, TaskId, TaskToken, WalletProof, X402Request,
};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::caller::{Anyone, Party, Payer};
use crate::{Answer, Api, Refusal};

pub fn routes() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(submit_task))
        .routes(routes!(recover_task_tokens))
}

#[derive(Serialize, ToSchema)]
struct SubmittedTask {
    task: ShownTask,
    /// For a task that x402 or a refund paid for: the bearer token that reads it, and spends its refund.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum ShownTask {
    Whole(Box<Task>),
    /// All that a repeat of an x402 payment is told without the first request's `Idempotency-Key`.
    Named {
        id: TaskId,
    },
}

#[derive(Serialize, ToSchema)]
struct TaskTokens {
    tokens: Vec<TaskToken>,
}

/// Fund a task, which is then pushed to its pipeline. For a published pipeline, x402 needs no token.
#[utoipa::path(post, path = "/v1/tasks", tag = "paid tasks", security(("bearer" = []), ()), request_body = Order,
    params(
        ("Idempotency-Key" = Option<String>, Header,
            description = "The same key gives the same task, for ever. With x402 it is a secret of 16 or more characters."),
        ("PAYMENT-SIGNATURE" = Option<String>, Header, description = "A payment of x402 version 2.")),
    responses(
        (status = 202, body = SubmittedTask, description = "Once an x402 payment is settled, `PAYMENT-RESPONSE` has its receipt."),
        (status = 400, body = Refusal, description = "A wrong parameter, which `field` names."),
        (status = 402, body = Refusal,
            description = "The payment is missing or not verified, or the balance is too low. `PAYMENT-REQUIRED` has the terms of x402."),
        (status = 409, body = Refusal, description = "The key, the authorisation or the refund was used for something else."),
        (status = 429, body = Refusal, description = "There are too many requests without a token."),
        (status = 503, body = Refusal, description = "The node or the store cannot be reached. Do not pay again."),
        (status = "default", body = Refusal)))]
async fn submit_task(
    State(api): State<Api>,
    Payer(party): Payer,
    headers: HeaderMap,
    JsonBody(order): JsonBody<Order>,
) -> Answer<Response> {
    let header = |name| {
        headers
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
    };
    let key = header("idempotency-key");
    let payment = header("payment-signature");
    let account = match (&party, order.transaction_hash) {
        (Some(Party::Holder(pass)), _) => {
            return Ok(answer(api.tasks.spend_refund(pass, order).await?));
        }
        (None, Some(_)) => return Err(TaskError::Unauthorized.into()),
        (Some(_), Some(_)) if payment.is_some() => {
            return Err(TaskError::invalid(
                "transactionHash",
                "cannot stand beside an x402 payment",
            )
            .into());
        }
        (Some(Party::Viewer(viewer)), Some(hash)) => {
            let task = api
                .tasks
                .submit(viewer, order.citing(hash)?, key.as_deref())
                .await?;
            let body = SubmittedTask {
                task: ShownTask::Whole(Box::new(task)),
                token: None,
            };
            return Ok((StatusCode::ACCEPTED, Json(body)).into_response());
        }
        (Some(Party::Viewer(viewer)), None) => Some(viewer.as_account()?),
        (None, None) => None,
    };
    let request = X402Request {
        account,
        order,
        payment: payment.as_deref(),
        idempotency_key: key.as_deref(),
        public_url: api.url(),
    };
    Ok(answer(api.tasks.purchase(request).await?))
}

fn answer(purchase: Purchase) -> Response {
    let body = match purchase.opened {
        Some((task, token)) => SubmittedTask {
            task: ShownTask::Whole(Box::new(task)),
            token: Some(token),
        },
        None => SubmittedTask {
            task: ShownTask::Named { id: purchase.id },
            token: None,
        },
    };
    let receipt = purchase
        .receipt
        .map(|receipt| (PaymentReceipt::HEADER, receipt.header_value()));
    (StatusCode::ACCEPTED, AppendHeaders(receipt), Json(body)).into_response()
}

/// Get the tokens of a wallet's x402 tasks again, with a fresh signature of that wallet.
#[utoipa::path(post, path = "/v1/tasks/tokens", tag = "paid tasks", request_body = WalletProof,
    responses((status = 200, body = TaskTokens), (status = "default", body = Refusal)))]
async fn recover_task_tokens(
    State(api): State<Api>,
    _: Anyone,
    JsonBody(proof): JsonBody<WalletProof>,
) -> Answer<Json<TaskTokens>> {
    let tokens = api.tasks.task_tokens(&proof, api.url()).await?;
    Ok(Json(TaskTokens { tokens }))
}
