//! Which call of the SDK a request is.

use effects::Request;

/// The service and the operation that a request of the SDK names, as in `("AmazonSQS", "SendMessage")`.
pub fn target(request: &Request) -> (&str, &str) {
    let target = request
        .headers()
        .get("x-amz-target")
        .and_then(|value| value.to_str().ok());
    target
        .and_then(|target| target.split_once('.'))
        .unwrap_or_default()
}
