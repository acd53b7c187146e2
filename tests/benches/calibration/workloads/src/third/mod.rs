//! A further held-out set of workloads, written without sight of the measuring method.

pub mod bitboard;
pub mod collector;
pub mod crc;
pub mod headers;
pub mod histogram;
pub mod ipv4;
pub mod knapsack;
pub mod lazy_dfa;
pub mod persistent;
pub mod polygon;
pub mod run_length;
pub mod timers;
