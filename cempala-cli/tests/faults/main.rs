//! The real binary under faults. Run it with `scripts/checks/faults.sh`; docs/durability.md says what it shows.

#![cfg(target_os = "linux")]

#[path = "../../../cempala-core/src/fuzz.rs"]
mod fuzz;
#[path = "../support/mod.rs"]
mod support;

mod attempts;
mod chaos;
mod clock;
mod disk;
mod fuzzing;
mod limits;
mod migration;
mod model;
mod processes;
mod runs;
mod transfers;
