//! Ids and choices as people type them, for clap.

use std::fmt::Debug;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use placement::BadId;
use strum::VariantNames;

/// An id in any case, with any space that was pasted around it.
pub fn id<T: FromStr<Err = BadId>>(text: &str) -> Result<T, BadId> {
    text.trim().to_ascii_lowercase().parse()
}

/// One of an enum's words, which help and completions then list.
pub fn choice<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err: Debug> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).map(|word| {
        word.to_lowercase()
            .parse()
            .expect("a variant's name parses")
    })
}
