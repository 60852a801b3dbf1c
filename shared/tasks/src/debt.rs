//! Collecting a debt from a balance.

use aws::{Attribute, AwsError, Write};

use crate::ledger::{AVAILABLE, DEBT, balance_key, sides};
use crate::table::Parties;
use crate::{Amount, Tasks};

impl Tasks {
    /// Pays off as much of a debt as the balance covers, and gives what is left to spend.
    pub(crate) async fn collect_debt(&self, parties: &Parties) -> Result<Amount, AwsError> {
        let key = balance_key(parties);
        let Some(item) = self.table.get(&key).await? else {
            return Ok(Amount::ZERO);
        };
        let (available, debt) = sides(&item)?;
        let covered = available.min(debt);
        if covered > Amount::ZERO {
            // Both sides fall alike, so the balance is the same however often this is applied.
            let collect = Write::update(&key, format!("ADD {AVAILABLE} :change, {DEBT} :change"))
                .only_if(format!("{AVAILABLE} >= :covered AND {DEBT} >= :covered"))
                .value(":covered", Attribute::number(covered))
                .value(":change", Attribute::number(format!("-{covered}")));
            self.table.write(collect).await?;
        }
        Ok(available.saturating_sub(debt))
    }
}
