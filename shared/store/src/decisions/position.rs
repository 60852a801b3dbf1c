//! The order of all decisions, which is also what a cursor holds.

use std::fmt;
use std::str::FromStr;

use aws::Item;
use placement::{Decision, DecisionId, Time, has_id_shape};

use crate::StoreError;

/// The attribute that holds a decision's position.
pub(super) const ORDER: &str = "orderKey";
const TIME_BITS: u32 = 48;
const SEQUENCE_BITS: u32 = 40;
const ID_BITS: u32 = 40;

/// A place among all decisions: the time, then the writer's sequence, then some digits of the id.
///
/// No two decisions share one, so a list can go on from exactly where it stopped. As text it sorts the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(u128);

/// Text that no list gave out.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a cursor")]
pub struct NotACursor;

fn low_bits(number: u128, bits: u32) -> u128 {
    number % (1 << bits)
}

/// The random digits of `id`, as a number.
pub(super) fn digits(id: &DecisionId) -> u128 {
    u128::from_str_radix(id.as_str().trim_start_matches("pld_"), 16).unwrap_or_default()
}

impl Position {
    pub(super) const FIRST: Self = Self(u128::MIN);
    pub(super) const LAST: Self = Self(u128::MAX);

    pub(super) fn of(decision: &Decision, sequence: u64) -> Self {
        let sequence = low_bits(sequence.into(), SEQUENCE_BITS) << ID_BITS;
        Self(
            Self::start_of(decision.created_at).0
                | sequence
                | low_bits(digits(&decision.id), ID_BITS),
        )
    }

    /// The first position of the millisecond `time`.
    pub(super) fn start_of(time: Time) -> Self {
        let millis = time
            .as_millis()
            .clamp(0, (1 << TIME_BITS) - 1)
            .unsigned_abs();
        Self(u128::from(millis) << (SEQUENCE_BITS + ID_BITS))
    }

    pub(super) fn in_item(item: &Item) -> Result<Self, StoreError> {
        let text = item.text(ORDER).unwrap_or_default();
        text.parse()
            .map_err(|_| StoreError::new(format!("read item {}", item.key()), "it has no position"))
    }

    pub(super) fn sequence(self) -> u64 {
        low_bits(self.0 >> ID_BITS, SEQUENCE_BITS) as u64
    }

    pub(super) fn next(self) -> Option<Self> {
        self.0.checked_add(1).map(Self)
    }

    pub(super) fn previous(self) -> Option<Self> {
        self.0.checked_sub(1).map(Self)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for Position {
    type Err = NotACursor;

    fn from_str(text: &str) -> Result<Self, NotACursor> {
        if !has_id_shape(text, "", 32) {
            return Err(NotACursor);
        }
        u128::from_str_radix(text, 16)
            .map(Self)
            .map_err(|_| NotACursor)
    }
}
