//! What a trial asks of each way of placing.

use placement::{CardRef, Time};

use crate::World;

/// A dispatcher. Each pass returns its timers: when to pass over which card again.
pub(super) trait Placer {
    fn sweep(&mut self, world: &mut World) -> Vec<(Time, CardRef)>;
    fn pass_over(&mut self, world: &mut World, card: &CardRef) -> Vec<(Time, CardRef)>;
}
