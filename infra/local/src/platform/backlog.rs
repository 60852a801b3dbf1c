//! Fairness between the message groups of a queue, as SQS's fair queues give it.
//!
//! The last quarter of a function's invocations is kept for quiet groups. The messages of a noisy one wait here.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use aws_sdk_sqs::types::{Message, MessageSystemAttributeName};
use tokio::time::Instant;

/// Past this many, messages stay in the queue, where they are served in order of arrival.
const MAX_WAITING: usize = 50_000;
/// A message that has waited longer is left to come again from the queue.
pub const LONGEST_WAIT: Duration = Duration::from_mins(5);

#[derive(Default)]
struct Group {
    /// The invocations under way that have a message of it.
    running: usize,
    waiting: VecDeque<(Instant, Message)>,
    /// The number of the last batch that was taken from `waiting`.
    served: u64,
}

/// The messages that have been received and not yet handled, by group.
pub struct Backlog {
    concurrency: usize,
    running: usize,
    groups: BTreeMap<String, Group>,
    batches: u64,
}

fn group_of(message: &Message) -> Option<&String> {
    message
        .attributes()?
        .get(&MessageSystemAttributeName::MessageGroupId)
}

fn groups_of(messages: &[Message]) -> BTreeSet<&String> {
    messages.iter().filter_map(group_of).collect()
}

impl Backlog {
    pub fn new(concurrency: usize) -> Self {
        Self {
            concurrency,
            running: 0,
            groups: BTreeMap::new(),
            batches: 0,
        }
    }

    /// Whether more messages may be received.
    pub fn has_room(&self) -> bool {
        let waiting: usize = self.groups.values().map(|group| group.waiting.len()).sum();
        self.running < self.concurrency && waiting < MAX_WAITING
    }

    fn is_busy(&self) -> bool {
        self.running >= self.concurrency - self.concurrency / 4
    }

    /// As in SQS, a group is noisy once it has a tenth of all that can be in flight.
    fn must_wait(&self, message: &Message) -> bool {
        let Some(group) = group_of(message).and_then(|name| self.groups.get(name)) else {
            return false;
        };
        let is_noisy = group.running >= (self.concurrency / 10).max(1);
        !group.waiting.is_empty() || is_noisy && self.is_busy()
    }

    /// Splits `messages` into those that the caller must run now, and those that wait for [`Self::next_batch`].
    pub fn admit(&mut self, messages: Vec<Message>) -> (Vec<Message>, Vec<Message>) {
        let (later, now): (Vec<_>, Vec<_>) =
            messages.into_iter().partition(|it| self.must_wait(it));
        for message in &later {
            if let Some(group) = group_of(message).and_then(|name| self.groups.get_mut(name)) {
                group.waiting.push_back((Instant::now(), message.clone()));
            }
        }
        self.start(&now);
        (now, later)
    }

    /// Up to `size` waiting messages, if it is their turn. A batch has those of one group only, so that a slow group
    /// holds no other up.
    pub fn next_batch(&mut self, size: usize) -> Option<Vec<Message>> {
        let is_overdue = |(since, _): &mut (Instant, Message)| since.elapsed() > LONGEST_WAIT;
        self.groups.retain(|_, group| {
            while group.waiting.pop_front_if(is_overdue).is_some() {}
            group.running > 0 || !group.waiting.is_empty()
        });
        if self.is_busy() {
            return None;
        }
        let group = (self.groups.values_mut())
            .filter(|group| !group.waiting.is_empty())
            .min_by_key(|group| (group.running, group.served))?;
        self.batches += 1;
        group.served = self.batches;
        let count = size.min(group.waiting.len());
        let batch: Vec<_> = group
            .waiting
            .drain(..count)
            .map(|(_, message)| message)
            .collect();
        self.start(&batch);
        Some(batch)
    }

    fn start(&mut self, batch: &[Message]) {
        self.running += usize::from(!batch.is_empty());
        for name in groups_of(batch) {
            self.groups.entry(name.clone()).or_default().running += 1;
        }
    }

    /// Notes that the invocation with `batch` has ended.
    pub fn finish(&mut self, batch: &[Message]) {
        self.running -= 1;
        for name in groups_of(batch) {
            if let Some(group) = self.groups.get_mut(name) {
                group.running -= 1;
            }
        }
    }
}
