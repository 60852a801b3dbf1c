//! The scenarios and the trace that come with the program.

macro_rules! shipped {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../scenarios/", $name, ".toml")))),*]
    };
}

/// Each scenario's name and text.
pub const SHIPPED: [(&str, &str); 15] = shipped!(
    "tiered",
    "models",
    "review",
    "unseen",
    "broken",
    "urgent",
    "shared",
    "uniform",
    "unequal",
    "specialists",
    "no-shows",
    "absent",
    "bursts",
    "saturation",
    "large"
);

/// The name and the text of a made-up trace.
pub(super) const SYNTHETIC_TRACE: (&str, &str) = (
    "synthetic",
    include_str!("../../../../scenarios/synthetic.csv"),
);
