//! The planner through its two entry points. Every plan made here is also judged by the checker.

mod absurd;
mod causes;
mod cleaner;
mod constraints;
mod controls;
mod cuts;
mod exhaustive;
mod finishing;
mod hand_picked;
mod horizon;
mod jobs;
mod leadership;
mod missing_racks;
mod properties;
mod random;
mod support;
mod tiered;
mod traffic;
mod trouble;
mod waste;
