//! Chooses which tasks a machine runs, under two hard limits. The workloads are synthetic.

mod policy;

pub use policy::select;

#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub value: u64,
    pub cpu: u64,
    pub memory: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub cpu: u64,
    pub memory: u64,
}

/// `count` tasks. The same seed always gives the same ones.
pub fn workload(seed: u64, count: usize) -> Vec<Task> {
    let mut state = seed;
    let mut up_to = |limit: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        1 + (state >> 33) % limit
    };
    (0..count).map(|_| Task { value: up_to(100), cpu: up_to(16), memory: up_to(64) }).collect()
}

/// The sum of the chosen tasks.
///
/// # Panics
/// Panics if a task is chosen twice or does not exist.
pub fn total(tasks: &[Task], chosen: &[usize]) -> Task {
    let distinct: std::collections::BTreeSet<_> = chosen.iter().collect();
    assert_eq!(distinct.len(), chosen.len(), "a task was chosen twice");
    let sum = |of: fn(&Task) -> u64| chosen.iter().map(|&index| of(&tasks[index])).sum();
    Task {
        value: sum(|task| task.value),
        cpu: sum(|task| task.cpu),
        memory: sum(|task| task.memory),
    }
}
