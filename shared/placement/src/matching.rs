//! Gives cards their agents: as many cards as possible, earlier cards first, and then their best agents.

use std::collections::VecDeque;

/// For each card the agent that it gets, if any. `wishes[card]` lists agents below `agent_count`, best first.
///
/// A card is placed if it can be without unplacing an earlier one. Among the assignments that place those
/// cards, each card in turn gets the best agent that still leaves the later ones a place.
pub(crate) fn assign(wishes: &[&[usize]], agent_count: usize) -> Vec<Option<usize>> {
    let mut matching = Matching {
        wishes,
        agent_of: vec![None; wishes.len()],
        card_of: vec![None; agent_count],
        closed: vec![false; agent_count],
        reached_from: vec![0; agent_count],
    };
    // The agents that a failed search met are all needed by earlier cards, so they stay closed.
    for card in 0..wishes.len() {
        matching.seat(card);
    }
    matching.closed.fill(false);
    for card in 0..wishes.len() {
        matching.improve(card);
    }
    matching.agent_of
}

struct Matching<'a> {
    wishes: &'a [&'a [usize]],
    agent_of: Vec<Option<usize>>,
    card_of: Vec<Option<usize>>,
    /// The agents that no search may pass through.
    closed: Vec<bool>,
    /// For an agent that the current search has met: the card that wants it.
    reached_from: Vec<usize>,
}

impl Matching<'_> {
    /// Finds `card` an agent by moving other cards along. On failure, gives the agents that it has closed.
    fn seat(&mut self, card: usize) -> Option<Vec<usize>> {
        let mut met = Vec::new();
        let mut cards = VecDeque::from([card]);
        while let Some(asking) = cards.pop_front() {
            for &agent in self.wishes[asking] {
                if self.closed[agent] {
                    continue;
                }
                self.reached_from[agent] = asking;
                let Some(owner) = self.card_of[agent] else {
                    self.shift_towards(agent, card);
                    self.reopen(met);
                    return None;
                };
                self.closed[agent] = true;
                met.push(agent);
                cards.push_back(owner);
            }
        }
        Some(met)
    }

    /// Each card on the path from `first` to the `free` agent takes the next agent along.
    fn shift_towards(&mut self, free: usize, first: usize) {
        let mut next = Some(free);
        while let Some(agent) = next {
            let card = self.reached_from[agent];
            self.card_of[agent] = Some(card);
            let given_up = self.agent_of[card].replace(agent);
            next = if card == first { None } else { given_up };
        }
    }

    /// Moves `card` to the best agent whose owner can go elsewhere, and closes that agent for good.
    fn improve(&mut self, card: usize) {
        let Some(current) = self.agent_of[card] else {
            return;
        };
        self.card_of[current] = None;
        let mut dead_ends = Vec::new();
        for &agent in self.wishes[card] {
            if std::mem::replace(&mut self.closed[agent], true) {
                continue;
            }
            match self.card_of[agent].and_then(|owner| self.seat(owner)) {
                Some(met) => dead_ends.extend(met.into_iter().chain([agent])),
                None => {
                    (self.agent_of[card], self.card_of[agent]) = (Some(agent), Some(card));
                    break;
                }
            }
        }
        self.reopen(dead_ends);
    }

    fn reopen(&mut self, agents: Vec<usize>) {
        for agent in agents {
            self.closed[agent] = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::subsequence;
    use proptest::test_runner::RngSeed;

    use super::*;

    const AGENTS: usize = 5;

    fn every_assignment(wishes: &[&[usize]]) -> Vec<Vec<Option<usize>>> {
        let Some((last, earlier)) = wishes.split_last() else {
            return vec![Vec::new()];
        };
        let extend = |start: Vec<Option<usize>>| {
            let free = last
                .iter()
                .map(|agent| Some(*agent))
                .filter(|agent| !start.contains(agent));
            free.chain([None])
                .map(|agent| [start.as_slice(), &[agent]].concat())
                .collect::<Vec<_>>()
        };
        every_assignment(earlier)
            .into_iter()
            .flat_map(extend)
            .collect()
    }

    /// Less is better: fewest unplaced, then the earliest placed, then the best ranks in order.
    fn cost(
        wishes: &[&[usize]],
        assignment: &[Option<usize>],
    ) -> (usize, Vec<bool>, Vec<Option<usize>>) {
        let unplaced: Vec<_> = assignment.iter().map(Option::is_none).collect();
        let ranks = assignment
            .iter()
            .zip(wishes)
            .map(|(got, wished)| wished.iter().position(|agent| Some(*agent) == *got));
        (
            unplaced.iter().filter(|is| **is).count(),
            unplaced,
            ranks.collect(),
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn agrees_with_brute_force(
            wishes in prop::collection::vec(subsequence((0..AGENTS).collect::<Vec<_>>(), 0..=4).prop_shuffle(), 0..=6)
        ) {
            let wishes: Vec<&[usize]> = wishes.iter().map(Vec::as_slice).collect();
            let best = every_assignment(&wishes).into_iter().min_by_key(|assignment| cost(&wishes, assignment));
            prop_assert_eq!(Some(assign(&wishes, AGENTS)), best);
        }
    }

    #[test]
    fn a_generalist_is_not_spent_on_a_card_that_a_specialist_could_take() {
        assert_eq!(assign(&[&[0, 1], &[0]], 2), [Some(1), Some(0)]);
    }
}
