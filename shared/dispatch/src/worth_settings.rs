//! The settings that put a price on cards and runs.

use std::collections::BTreeMap;

use placement::Usd;
use settings::Reader;

/// What a finished card is worth on a board that does not say.
pub fn read_worth(reader: &mut Reader) -> Usd {
    let expected = "an amount of US dollars from 0.01 to 1000000";
    let parse = |text: &str| Usd::parse_worth(text).ok();
    let worth = reader.parsed("SUPERDISPATCH_WORTH_USD", expected, parse);
    worth.unwrap_or(Usd::DEFAULT_WORTH)
}

/// What a run costs, for the models whose runs cannot say: flat rates and local models.
pub fn read_model_costs(reader: &mut Reader) -> BTreeMap<String, Usd> {
    let expected =
        "a list of models with the US dollars that a run costs, such as llama-3=0, opus=0.80";
    let costs = reader.parsed("SUPERDISPATCH_MODEL_COSTS", expected, parse_model_costs);
    costs.unwrap_or_default()
}

/// Model names have colons, slashes and dots in them, so only `=` can stand between a name and its cost.
fn parse_model_costs(text: &str) -> Option<BTreeMap<String, Usd>> {
    let entry = |entry: &str| {
        let (model, cost) = entry.rsplit_once('=')?;
        let model = model.trim().trim_matches(['"', '\'']);
        let cost = cost.parse().ok()?;
        (!model.is_empty()).then(|| (model.to_owned(), cost))
    };
    (text.split([',', ';', '\n']))
        .filter(|entry| !entry.trim().is_empty())
        .map(entry)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn model_costs_are_read_as_people_type_them() {
        let costs = parse_model_costs("ollama/llama3:8b = 0;\r\n opus-4.5=$0.80, ").unwrap();
        let costs: Vec<_> = costs
            .iter()
            .map(|(model, cost)| (model.as_str(), cost.get()))
            .collect();
        assert_eq!(costs, [("ollama/llama3:8b", 0.0), ("opus-4.5", 0.8)]);
        for text in ["opus", "=1", "opus=-1", "opus=free", "opus=0,80"] {
            assert_eq!(parse_model_costs(text), None, "{text}");
        }
    }
}
