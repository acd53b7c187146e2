//! The policy that the search may change.

use crate::{Capacity, Task};

/// The positions of the tasks to run.
pub fn select(tasks: &[Task], capacity: Capacity) -> Vec<usize> {
    // First come, first served.
    let order = 0..tasks.len();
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
