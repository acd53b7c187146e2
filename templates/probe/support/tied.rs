/// Only the first number is compared, so the second shows which of two equal values was kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tied(pub i32, pub bool);

impl PartialEq for Tied {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Tied {}

impl PartialOrd for Tied {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Tied {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0)
    }
}

impl std::hash::Hash for Tied {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        hasher.write_i32(self.0);
    }
}
