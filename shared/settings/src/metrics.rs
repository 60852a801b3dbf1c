//! CloudWatch embedded metrics: log lines that CloudWatch turns into numbers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use primitives::Time;
use serde_json::{Value, json};

use crate::Reader;

/// CloudWatch drops a line that has more values for one metric.
const MAX_VALUES_A_LINE: usize = 100;

/// What a metric's values measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Unit {
    /// Events, which are summed.
    Count,
    /// A duration, whose every sample is kept.
    Milliseconds,
    /// An age, whose every sample is kept.
    Seconds,
}

type Pending = BTreeMap<&'static str, (Unit, Vec<u64>)>;

/// Gathers an invocation's metrics. Without an environment to report them for, it drops them.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    environment: Option<String>,
    pending: Arc<Mutex<Pending>>,
}

impl Metrics {
    /// Metrics for the deployed environment that the settings name, if they name one.
    pub fn read(reader: &mut Reader) -> Self {
        Self {
            environment: reader.text("SUPERDISPATCH_ENVIRONMENT").map(str::to_owned),
            pending: Arc::default(),
        }
    }

    /// Adds one to a counter.
    pub fn count(&self, name: &'static str) {
        self.record(name, Unit::Count, 1);
    }

    /// Adds to a counter, or takes a sample.
    pub fn record(&self, name: &'static str, unit: Unit, value: u64) {
        if self.environment.is_none() {
            return;
        }
        let mut pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        let (_, values) = pending.entry(name).or_insert((unit, Vec::new()));
        match (unit, values.first_mut()) {
            (Unit::Count, Some(total)) => *total += value,
            _ => values.push(value),
        }
    }

    /// Prints what was gathered. `_aws` must be at a line's root, so this bypasses `tracing`.
    pub fn flush(&self, now: Time) {
        for line in self.take_lines(now) {
            println!("{line}");
        }
    }

    /// What was gathered, as embedded metric lines.
    pub fn take_lines(&self, now: Time) -> Vec<Value> {
        let mut pending =
            std::mem::take(&mut *self.pending.lock().unwrap_or_else(PoisonError::into_inner));
        let mut lines = Vec::new();
        while !pending.is_empty() {
            let described = pending
                .iter()
                .map(|(name, (unit, _))| json!({"Name": name, "Unit": <&str>::from(unit)}));
            let directive = json!({
                "Namespace": "SuperDispatch",
                "Dimensions": [["Environment"]],
                "Metrics": described.collect::<Vec<_>>(),
            });
            let mut line = json!({
                "_aws": {"Timestamp": now.as_millis(), "CloudWatchMetrics": [directive]},
                "Environment": self.environment,
            });
            pending.retain(|name, (_, values)| {
                line[*name] = values
                    .split_off(values.len().saturating_sub(MAX_VALUES_A_LINE))
                    .into();
                !values.is_empty()
            });
            lines.push(line);
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Environment;

    #[test]
    fn counters_are_summed_and_samples_are_split_into_lines_that_cloudwatch_accepts() {
        let metrics = Environment::default()
            .with("SUPERDISPATCH_ENVIRONMENT", "dev")
            .read(Metrics::read)
            .unwrap();
        for sample in 0..150 {
            metrics.count("Holds");
            metrics.record("ReadyToHold", Unit::Milliseconds, sample);
        }
        let lines = metrics.take_lines(Time::from_millis(7));
        let sizes: Vec<_> = lines
            .iter()
            .map(|line| line["ReadyToHold"].as_array().unwrap().len())
            .collect();
        assert_eq!(sizes, [100, 50]);
        assert_eq!(
            (&lines[0]["Holds"], &lines[1]["Holds"]),
            (&json!([150]), &Value::Null)
        );
        assert_eq!(
            lines[1]["_aws"]["CloudWatchMetrics"][0]["Metrics"],
            json!([{"Name": "ReadyToHold", "Unit": "Milliseconds"}])
        );
        assert!(metrics.take_lines(Time::from_millis(8)).is_empty());
    }
}
