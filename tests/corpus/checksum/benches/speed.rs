#![feature(test)]
extern crate test;

use fixture::sample::bytes;
use test::{Bencher, black_box};

#[bench]
fn crc(bencher: &mut Bencher) {
    let data = bytes(8);
    bencher.iter(|| fixture::crc(black_box(&data)));
}

#[bench]
fn salted(bencher: &mut Bencher) {
    let data = bytes(8);
    bencher.iter(|| fixture::salted(black_box(&data)));
}

#[bench]
fn inverted(bencher: &mut Bencher) {
    let data = bytes(8);
    bencher.iter(|| fixture::inverted(black_box(&data)));
}

#[bench]
fn digest(bencher: &mut Bencher) {
    let data = bytes(8);
    bencher.iter(|| fixture::digest(black_box(&data)));
}

#[bench]
fn sum(bencher: &mut Bencher) {
    let (data, summer) = (bytes(8), fixture::Summer::default());
    bencher.iter(|| summer.sum(black_box(&data)));
}

#[bench]
fn sum_mut(bencher: &mut Bencher) {
    let (data, mut summer) = (bytes(8), fixture::Summer::default());
    bencher.iter(|| summer.sum_mut(black_box(&data)));
}

#[bench]
fn document(bencher: &mut Bencher) {
    let document = fixture::Document::new(bytes(8));
    bencher.iter(|| black_box(&document).crc());
}

#[bench]
fn buffer(bencher: &mut Bencher) {
    let mut data = bytes(8);
    bencher.iter(|| fixture::crc_of_buffer(black_box(&mut data)));
}

#[bench]
fn included(bencher: &mut Bencher) {
    let data = vec![7; include_str!("../src/size.txt").trim().parse().unwrap()];
    bencher.iter(|| fixture::crc(black_box(&data)));
}
