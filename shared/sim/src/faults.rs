//! What can go wrong with one request.

use std::time::Duration;

/// A fault. Once sent, a request that is to land does so even if its sender has given up or died.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It does not land, and is answered with this status.
    Fail(u16),
    /// It does not land, and is answered with this status and body.
    Answer(u16, String),
    /// It does not land, and is answered 429 with this `Retry-After`.
    Throttle(Duration),
    /// It does not land, and the connection breaks.
    DropRequest,
    /// It lands, and the connection breaks.
    DropReply,
    /// It lands, and is answered with this status all the same.
    LandAndFail(u16),
    /// The connection breaks at once, and it lands this much later.
    LandLate(Duration),
    /// It lands this much later, and is then answered.
    Delay(Duration),
    /// It lands, and is answered this much later.
    SlowReply(Duration),
}
