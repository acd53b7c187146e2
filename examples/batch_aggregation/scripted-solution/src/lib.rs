//! Sums up a batch of payments by account.

use std::collections::HashMap;

#[derive(Clone, Debug)]
pub struct Payment {
    pub account: String,
    pub cents: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub account: String,
    pub count: usize,
    pub total_cents: i64,
    pub largest_cents: i64,
}

/// One summary for each account, in order of first appearance. Totals wrap on overflow.
pub fn aggregate(payments: &[Payment]) -> Vec<Summary> {
    let mut summaries: Vec<Summary> = Vec::new();
    let mut positions: HashMap<&str, usize> = HashMap::new();
    for payment in payments {
        let position = *positions.entry(&payment.account).or_insert(summaries.len());
        if position == summaries.len() {
            let account = payment.account.clone();
            summaries.push(Summary { account, count: 0, total_cents: 0, largest_cents: i64::MIN });
        }
        let summary = &mut summaries[position];
        summary.count += 1;
        summary.total_cents = summary.total_cents.wrapping_add(payment.cents);
        summary.largest_cents = summary.largest_cents.max(payment.cents);
    }
    summaries
}
