//! Advice on spending, from the records of how a board's runs went.

mod board;
mod outperformed;
#[cfg(test)]
mod tests;
mod worth;

pub use board::Results;

use crate::{Advice, Evidence};

impl Results<'_> {
    /// The advice for every lane of the board.
    pub fn advise(&self) -> Vec<Advice> {
        let mut found = Vec::new();
        for (stage, lane) in &self.records.lanes {
            let lane = self.without_the_gone(lane);
            let proposals = [
                outperformed::advise(self, &lane),
                worth::advise(self, &lane),
            ];
            found.extend(
                proposals
                    .into_iter()
                    .flatten()
                    .map(|(kind, content)| Advice {
                        kind,
                        stage_key: stage.clone(),
                        content,
                        evidence: Evidence::default(),
                    }),
            );
        }
        found
    }
}
