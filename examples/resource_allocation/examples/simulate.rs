//! The benchmark. Its last line holds the metrics that the job is judged on.

use resource_allocation::{Capacity, select, total, workload};

fn main() {
    let capacity = Capacity { cpu: 96, memory: 320 };
    let (mut value, mut cpu, mut memory) = (0, 0, 0);
    for seed in 0..20 {
        let tasks = workload(seed, 60);
        let used = total(&tasks, &select(&tasks, capacity));
        (value, cpu, memory) = (value + used.value, cpu.max(used.cpu), memory.max(used.memory));
    }
    let (cpu, memory) = (cpu as f64 / capacity.cpu as f64, memory as f64 / capacity.memory as f64);
    println!(
        r#"{{"metrics": {{"total_value": {value}, "cpu_share": {cpu}, "memory_share": {memory}}}}}"#
    );
}
