//! The features that come from a card's labels and project.
//!
//! Each is 1 or 0, and is named after what it tests: `label:ui` is a card with that label, and `label:ui@opus` is
//! such a card in the hands of that model. The second kind is how a model learns who is good at what.

use placement::CardFacts;

const LABEL: &str = "label:";
const PROJECT: &str = "project:";

/// Whether `name` is that of a tag.
pub(crate) fn is_tag(name: &str) -> bool {
    name.starts_with(LABEL) || name.starts_with(PROJECT)
}

/// The tags that are 1 for `card`. `worker` is the agent's model, or its id if that is unknown.
pub(crate) fn tags_of(card: &CardFacts, worker: &str) -> Vec<String> {
    let labels = card.labels.iter().map(|label| format!("{LABEL}{label}"));
    let project = card
        .project
        .iter()
        .map(|project| format!("{PROJECT}{project}"));
    let alone_and_with_worker = |tag: String| [format!("{tag}@{worker}"), tag];
    labels
        .chain(project)
        .flat_map(alone_and_with_worker)
        .collect()
}
