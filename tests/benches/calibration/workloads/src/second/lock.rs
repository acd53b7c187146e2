//! Reads settings under a lock, which a background thread now and then holds to reload them.

use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use crate::{scaled, stretch, trace};

/// The background thread ends soon after this is dropped.
pub struct Settings {
    values: Arc<RwLock<Vec<u64>>>,
}

impl Default for Settings {
    fn default() -> Self {
        let values = Arc::new(RwLock::new((0..256).collect::<Vec<u64>>()));
        let watched = Arc::downgrade(&values);
        thread::spawn(move || {
            while let Some(values) = watched.upgrade() {
                for value in values.write().unwrap().iter_mut() {
                    *value = stretch(*value, 200);
                }
                thread::sleep(Duration::from_millis(2));
            }
        });
        Self { values }
    }
}

impl Settings {
    pub fn read_batch(&self) -> u64 {
        trace();
        (0..scaled(100)).fold(0, |digest, key| digest ^ self.values.read().unwrap()[key])
    }
}
