//! Withheld from the search. It covers refunds, overflow, odd names and a large batch.

use batch_aggregation::{Payment, aggregate};

#[test]
fn every_summary_agrees_with_its_own_payments() {
    let amounts = [-1, -250, i64::MAX, i64::MIN, 0, 99, i64::MAX];
    let names = ["", " ", "É", "é", "帳戶"];
    let payment = |index: usize| Payment {
        account: format!("{}{}", names[index % 5], index % 701),
        cents: amounts[index * 31 % 7],
    };
    let payments: Vec<Payment> = (0..5000).map(payment).collect();

    let summaries = aggregate(&payments);

    assert_eq!(summaries.len(), 5 * 701);
    for (summary, first) in summaries.iter().zip(&payments) {
        let own: Vec<i64> = payments
            .iter()
            .filter(|other| other.account == first.account)
            .map(|other| other.cents)
            .collect();
        assert_eq!(summary.account, first.account);
        assert_eq!(summary.count, own.len());
        assert_eq!(
            summary.total_cents,
            own.iter().map(|&cents| i128::from(cents)).sum::<i128>() as i64
        );
        assert_eq!(Some(summary.largest_cents), own.into_iter().max());
    }
}
