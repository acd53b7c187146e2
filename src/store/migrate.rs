//! Brings the events of an earlier release to what this one would have written.

use crate::record::{Event, EventKind};

/// Earlier logs have no `HoldoutMet`. There, `independently_checked` said that a finalist met the holdout.
pub fn with_holdout_meetings(events: Vec<Event>) -> Vec<Event> {
    let mut migrated = Vec::with_capacity(events.len());
    let mut records_meetings = false;
    for event in events {
        match event.kind {
            EventKind::HoldoutMet => records_meetings = true,
            EventKind::FinalistRejected { independently_checked: true, .. }
            | EventKind::Judged { independently_checked: true, .. }
                if !records_meetings =>
            {
                migrated.push(Event { at: event.at, kind: EventKind::HoldoutMet });
            }
            _ => {}
        }
        migrated.push(event);
    }
    migrated
}
