use batch_aggregation::{Payment, Summary, aggregate};

#[test]
fn accounts_keep_their_order_of_first_appearance() {
    let payments = [("b", 5), ("a", 1), ("b", 7)]
        .map(|(account, cents)| Payment { account: account.into(), cents });
    let expected = [
        Summary { account: "b".into(), count: 2, total_cents: 12, largest_cents: 7 },
        Summary { account: "a".into(), count: 1, total_cents: 1, largest_cents: 1 },
    ];
    assert_eq!(aggregate(&payments), expected);
}

#[test]
fn an_empty_batch_has_no_summaries() {
    assert_eq!(aggregate(&[]), []);
}
