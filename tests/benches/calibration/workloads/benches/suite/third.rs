//! Further held-out benchmarks, written without sight of the measuring method.

use std::hint::black_box;

use workloads::third::{
    bitboard, collector, crc, headers, histogram, ipv4, knapsack, lazy_dfa, persistent, polygon,
    run_length, timers,
};
use workloads::Random;

use super::{Case, Timer};

pub fn all<T: Timer>() -> [Case<T>; 12] {
    [
        ("third/crc", 20, |timer| {
            let packet = noise(1320);
            timer.iter(|| crc::checksum(black_box(&packet)));
        }),
        ("third/ipv4", 20, |timer| {
            let addresses =
                ["192.168.1.20", "10.0.0.7", "203.0.113.195", "172.20.14.3", "198.51.300.1"]
                    .repeat(22);
            timer.iter(|| ipv4::count_private(black_box(&addresses)));
        }),
        ("third/knapsack", 20, |timer| {
            let mut random = Random::default();
            let item = |_| (5 + random.number() as usize % 30, random.number() as u32 % 1000);
            let items: Vec<_> = (0..66).map(item).collect();
            timer.iter(|| knapsack::best_value(black_box(&items)));
        }),
        ("third/bitboard", 20, |timer| {
            // Every variant adds or drops whole pairs, so it has the same mix of positions.
            let positions =
                [(0x0004_0042, 0x1024_efff), (0x0010_0000_0000, 0x0010_0c20_e361)].repeat(22);
            timer.iter(|| bitboard::mobility(black_box(&positions)));
        }),
        ("third/run_length", 20, |timer| {
            let runs =
                noise(8000).into_iter().flat_map(|shade| vec![shade; 1 + usize::from(shade % 12)]);
            let pixels: Vec<_> = runs.take(132 * run_length::WIDTH).collect();
            let mut packed = Vec::new();
            timer.iter(|| run_length::encode(black_box(&pixels), black_box(&mut packed)));
        }),
        ("third/polygon", 20, |timer| {
            let corner = |number: u32| {
                let (sine, cosine) = (f64::from(number) * std::f64::consts::TAU / 36.0).sin_cos();
                let radius = 0.7 + 0.15 * f64::from(number % 3);
                (radius * cosine, radius * sine)
            };
            let fence: Vec<_> = (0..36).map(corner).collect();
            let mut random = Random::default();
            let mut coordinate = || (random.number() % 2000) as f64 / 1000.0 - 1.0;
            let points: Vec<_> = (0..440).map(|_| (coordinate(), coordinate())).collect();
            timer.iter(|| polygon::count_inside(black_box(&fence), black_box(&points)));
        }),
        ("third/lazy_dfa", 100, |timer| {
            let mut matcher = lazy_dfa::Matcher::default();
            timer.iter(|| matcher.scan_block());
        }),
        ("third/timers", 100, |timer| {
            let mut queue = timers::Queue::default();
            timer.iter(|| queue.advance());
        }),
        ("third/persistent", 250, |timer| {
            let mut history = persistent::History::default();
            timer.iter(|| history.edit_batch());
        }),
        ("third/collector", 100, |timer| {
            let mut heap = collector::Heap::default();
            timer.iter(|| heap.run_batch());
        }),
        ("third/headers", 50, |timer| {
            let request = |number| {
                format!(
                    "Host: example.org\r\nAccept: text/html, image/webp, */*\r\n\
                     Accept-Encoding: gzip, br\r\nCookie: theme=dark\r\nCookie: visit={number}\r\n"
                )
            };
            let requests: Vec<_> = (100..122).map(request).collect();
            timer.iter(|| headers::parse_requests(black_box(&requests)));
        }),
        ("third/histogram", 100, |timer| {
            let pixels = noise(330 * histogram::WIDTH);
            timer.iter(|| histogram::of_image(black_box(&pixels)));
        }),
    ]
}

fn noise(length: usize) -> Vec<u8> {
    let mut random = Random::default();
    (0..length).map(|_| random.number() as u8).collect()
}
