//! Sums up a batch of payments by account.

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
    for payment in payments {
        if summaries.iter().any(|summary| summary.account == payment.account) {
            continue;
        }
        let own: Vec<&Payment> =
            payments.iter().filter(|other| other.account == payment.account).collect();
        summaries.push(Summary {
            account: payment.account.clone(),
            count: own.len(),
            total_cents: own.iter().fold(0, |total, other| total.wrapping_add(other.cents)),
            largest_cents: own
                .iter()
                .fold(payment.cents, |largest, other| largest.max(other.cents)),
        });
    }
    summaries
}
