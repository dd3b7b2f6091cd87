//! The nouns that every stage shares: a snapshot of a cluster, a goal for its disks, a plan, and their file formats.

mod after;
pub mod configs;
mod consistency;
mod constraint;
mod cut;
mod disk;
mod disk_table;
mod file;
mod fix;
mod forecast;
mod goal;
mod history;
mod holder;
mod ids;
mod json_fault;
mod lag;
mod move_limits;
mod new_broker;
mod pasted;
mod plan;
mod plan_file;
mod plan_options;
mod request_error;
mod schedule;
mod shift;
mod snapshot;
pub mod throttle;
mod tier;
mod traffic;
pub mod wording;

pub use ballast_formats::units::{Bytes, Percent, Rate};
pub use consistency::{Contradiction, Flaw};
pub use constraint::{Constraint, ConstraintDoubt};
pub use cut::{Cut, CutMethod, CutOffset, Freed, PartitionCut, Retention, RetentionLimit};
pub use disk::{DeletedFiles, Disk, DiskSource, Leftover, LeftoverKind, Measured, Pool, Unassigned, UnlistedReplica};
pub use disk_table::{DiskIndex, DiskLoad, DiskTable, Load};
pub use file::FormatError;
pub use fix::{ExtraFlags, Fix, typed_horizon};
pub use forecast::{Forecast, Growth, Keeping, LONGEST_FORECAST, Writes};
pub use goal::{Band, Goal, Options};
pub use history::{History, Mark, PartitionHistory, ReplicaLog, Segment, Tiering};
pub use holder::Holder;
pub use ids::{BrokerId, LogDir, Place, Site, TopicPartition};
pub use json_fault::json_fault;
pub use lag::{FollowerWatch, LaggingFollower, Pace, StuckFollower};
pub use move_limits::MoveLimits;
pub use new_broker::{NewBroker, WrongRack};
pub use pasted::find_json;
pub use plan::{
    Cause, Move, Origin, Plan, PlanInfo, PlanKind, Reason, Reassignment, Shortfall, Side, Summary, TrafficShortfall,
    Unplanned,
};
pub use plan_file::UnknownKeys;
pub use plan_options::{
    Heading, PLAN_OPTIONS, PlanOption, Scope, Takes, parse_broker_id, parse_broker_ids, parse_glob, parse_site,
};
pub use request_error::RequestError;
pub use schedule::{Lane, Schedule, ScheduledCopy, SizeCounts, WorkLeft};
pub use shift::Shift;
pub use snapshot::{Broker, DELETION_DELAY, HiddenMove, Partition, Replica, Snapshot, Topic};
pub use tier::Tier;
pub use traffic::{BrokerTraffic, Direction, Reads, Traffic, TrafficBand};
