use resource_allocation::{Capacity, select, total, workload};

#[test]
fn the_choice_fits_and_repeats() {
    let (tasks, capacity) = (workload(7, 40), Capacity { cpu: 50, memory: 200 });
    let chosen = select(&tasks, capacity);
    let used = total(&tasks, &chosen);
    assert!(used.value > 0 && used.cpu <= capacity.cpu && used.memory <= capacity.memory);
    assert_eq!(chosen, select(&tasks, capacity));
}
