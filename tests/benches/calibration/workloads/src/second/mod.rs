//! A held-out set of workloads, written without sight of the measuring method.

pub mod arena;
pub mod bytecode;
pub mod convolve;
pub mod decimal;
pub mod escape;
pub mod glob;
pub mod interner;
pub mod intersect;
pub mod lock;
pub mod lru;
pub mod pool;
pub mod render;
pub mod sorted_runs;
pub mod utf8;
