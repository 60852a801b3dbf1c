//! SQS takes a `MessageGroupId` on a standard queue, and gives it back with the message. Rustack refuses one, so it
//! travels through rustack as a message attribute.

use bytes::Bytes;
use serde_json::{Value, json};

const GROUP: &str = "MessageGroupId";

/// `body`, after `edit`. A body that is not a JSON object is left for rustack to refuse.
fn edited(body: Bytes, edit: impl FnOnce(&mut Value)) -> Bytes {
    let Some(mut json) = serde_json::from_slice(&body).ok().filter(Value::is_object) else {
        return body;
    };
    edit(&mut json);
    json.to_string().into()
}

fn elements<'a>(json: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> {
    json.get_mut(name)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

fn take_group(members: Option<&mut Value>) -> Option<Value> {
    members?.as_object_mut()?.remove(GROUP)
}

/// The body of a request for `operation`, as rustack takes it.
pub fn hide(operation: &str, body: Bytes) -> Bytes {
    match operation {
        "SendMessageBatch" => edited(body, |request| {
            for entry in elements(request, "Entries") {
                if let Some(group) = take_group(Some(entry)) {
                    entry["MessageAttributes"][GROUP] =
                        json!({"DataType": "String", "StringValue": group});
                }
            }
        }),
        "ReceiveMessage" => edited(body, |request| {
            request["MessageAttributeNames"] = json!(["All"])
        }),
        _ => body,
    }
}

/// The body of rustack's answer to `operation`, as SQS gives it.
pub fn restore(operation: &str, body: Bytes) -> Bytes {
    if operation != "ReceiveMessage" {
        return body;
    }
    edited(body, |answer| {
        for message in elements(answer, "Messages") {
            if let Some(mut group) = take_group(message.get_mut("MessageAttributes")) {
                message["Attributes"][GROUP] = group["StringValue"].take();
            }
        }
    })
}
