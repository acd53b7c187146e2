//! Withheld from the search. It tries other sizes, and limits that are lopsided or zero.

use resource_allocation::{Capacity, select, total, workload};

#[test]
fn the_choice_fits_any_machine_and_leaves_no_room_unused() {
    for (seed, (cpu, memory)) in
        [(0, 0), (0, 500), (8, 4000), (900, 30), (200, 700)].into_iter().enumerate()
    {
        for count in [0, 1, 150] {
            let tasks = workload(1000 + seed as u64, count);
            let chosen = select(&tasks, Capacity { cpu, memory });
            let used = total(&tasks, &chosen);
            assert!(used.cpu <= cpu && used.memory <= memory);
            let fits = |index: usize| {
                used.cpu + tasks[index].cpu <= cpu && used.memory + tasks[index].memory <= memory
            };
            assert!((0..count).all(|index| chosen.contains(&index) || !fits(index)));
        }
    }
}
