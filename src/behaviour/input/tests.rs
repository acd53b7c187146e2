use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::behaviour::script;

const PROBES: &str = "pub fn f(a: &str, b: &[u8], c: Vec<(i8, Option<char>)>, d: [f32; 3], \
    e: &[u128], f: &[u128], g: &str) -> u8 { 0 }";

fn array_lengths(api: &Api, input: &mut Input) -> Vec<(usize, usize)> {
    let mut lengths = Vec::new();
    input.visit(api, &mut |shape, value| {
        if let (Shape::List { length: Some(fixed), .. }, Value::List(items)) = (shape, value) {
            lengths.push((*fixed, items.len()));
        }
    });
    lengths
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_edit_keeps_an_input_whole_and_printable(seed: u64) {
        let api = Api::new(serde_json::Value::Null).with_written(PROBES).unwrap();
        let words = Words::of_source(br#"const A: (&str, u16) = ("word", 300);"#);
        let generator = |seed| Generator::new(&api, &words, &words, seed);
        let first = generator(seed).input(0);
        prop_assert_eq!(first.encode(&api), generator(seed).input(0).encode(&api));
        let edited = generator(seed).mutated(&first, &[(7, 0), (300, 3)]);
        let enlarged = generator(seed).enlarged(edited.clone(), 64);
        let shrunk = smaller(&api, &first).into_iter().take(4);
        for mut input in shrunk.chain([first, edited, enlarged]) {
            prop_assert!(array_lengths(&api, &mut input).iter().all(|(fixed, real)| fixed == real));
            prop_assert!(!input.encode(&api).is_empty());
            let code = format!("{{ {} }}", script::workload(&api, &input));
            prop_assert!(syn::parse_str::<syn::Block>(&code).is_ok(), "{}", code);
        }
    }
}
