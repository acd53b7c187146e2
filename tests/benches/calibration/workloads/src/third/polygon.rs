//! Tests points against a geofence, by counting the edges that a ray from each one crosses.

use crate::{scaled, trace};

pub type Point = (f64, f64);

pub fn count_inside(fence: &[Point], points: &[Point]) -> usize {
    trace();
    points[..scaled(400)].iter().filter(|&&point| contains(fence, point)).count()
}

fn contains(fence: &[Point], (x, y): Point) -> bool {
    let Some(&(mut from)) = fence.last() else { return false };
    let mut inside = false;
    for &to in fence {
        if (from.1 > y) != (to.1 > y) {
            inside ^= x < from.0 + (to.0 - from.0) * (y - from.1) / (to.1 - from.1);
        }
        from = to;
    }
    inside
}
