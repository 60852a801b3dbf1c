//! A mean over seeds, and how far it can be trusted.

use serde::Serialize;

/// A mean over seeds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// Half the width of its 95% interval, by Student's t. One seed gives none.
    pub margin: Option<f64>,
}

/// The 97.5th percentile of Student's t. Past the table, the formula is within 0.3%.
fn students_t(freedom: usize) -> Option<f64> {
    const TABLE: [f64; 10] = [
        12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
    ];
    Some(
        TABLE
            .get(freedom.checked_sub(1)?)
            .copied()
            .unwrap_or(1.96 + 2.6 / freedom as f64),
    )
}

impl Estimate {
    pub(super) fn of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let freedom = values.len().checked_sub(1)?;
        let mean = values.iter().sum::<f64>() / count;
        let variance = values
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f64>()
            / (count - 1.0);
        Some(Self {
            mean,
            margin: students_t(freedom).map(|t| t * (variance / count).sqrt()),
        })
    }

    /// Whether its interval leaves out zero.
    pub fn is_beyond_chance(self) -> bool {
        self.margin.is_some_and(|margin| self.mean.abs() > margin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_students() {
        let estimate = Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert_eq!(
            format!("{:.3} ± {:.3}", estimate.mean, estimate.margin.unwrap()),
            "3.000 ± 1.963"
        );
        assert_eq!(
            Estimate::of(&[7.0]),
            Some(Estimate {
                mean: 7.0,
                margin: None
            })
        );
        assert_eq!(Estimate::of(&[]), None);
    }
}
