//! The policy that the search may change.

use crate::{Capacity, Task};

/// The positions of the tasks to run.
pub fn select(tasks: &[Task], capacity: Capacity) -> Vec<usize> {
    // The most value for its share of both limits goes first.
    let density = |task: &Task| {
        let share =
            task.cpu as f64 / capacity.cpu as f64 + task.memory as f64 / capacity.memory as f64;
        task.value as f64 / share
    };
    let mut order: Vec<usize> = (0..tasks.len()).collect();
    order.sort_by(|&a, &b| density(&tasks[b]).total_cmp(&density(&tasks[a])));
    let mut left = capacity;
    let mut chosen = Vec::new();
    for index in order {
        let task = tasks[index];
        if task.cpu <= left.cpu && task.memory <= left.memory {
            left = Capacity { cpu: left.cpu - task.cpu, memory: left.memory - task.memory };
            chosen.push(index);
        }
    }
    chosen
}
