//! What a pass is to do, and why it does no more.

use ballast_model::Plan;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Decision {
    pub action: Option<Action>,
    pub notes: Vec<Note>,
    /// The soonest that a hold ends by itself.
    pub recheck_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Action {
    /// A clause, such as "broker 3 has been down for 31 min".
    pub why: String,
    pub plan: Plan,
    /// Whether it is for a disk that is full or filling.
    pub is_emergency: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub hold: Hold,
    /// Whole sentences.
    pub text: String,
}

/// Why a pass stands back, from everything or from a part of its work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    Paused,
    /// Another run has the cluster, or has yet to be finished.
    Busy,
    Cancelled,
    StaleFigures,
    /// A broker or a log dir has not been down for long enough to count as dead.
    Waiting,
    Restarting,
    Brake,
    FullDisk,
    ForeignMoves,
    Window,
    Budget,
    /// Only partitions that moved lately would help.
    CoolDown,
    /// The planner cannot do all that is needed.
    OutOfReach,
    /// Traffic is uneven, but has not been so for long enough, or no plan helps enough.
    Traffic,
    /// Another process makes the passes.
    Standby,
    /// The shared state cannot be used, so only a repair may start.
    SharedState,
}

impl Hold {
    pub const ALL: [Self; 16] = [
        Self::Paused,
        Self::Busy,
        Self::Cancelled,
        Self::StaleFigures,
        Self::Waiting,
        Self::Restarting,
        Self::Brake,
        Self::FullDisk,
        Self::ForeignMoves,
        Self::Window,
        Self::Budget,
        Self::CoolDown,
        Self::OutOfReach,
        Self::Traffic,
        Self::Standby,
        Self::SharedState,
    ];

    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Paused => "paused",
            Self::Busy => "busy",
            Self::Cancelled => "cancelled",
            Self::StaleFigures => "stale_figures",
            Self::Waiting => "waiting",
            Self::Restarting => "restarting",
            Self::Brake => "brake",
            Self::FullDisk => "full_disk",
            Self::ForeignMoves => "foreign_moves",
            Self::Window => "window",
            Self::Budget => "budget",
            Self::CoolDown => "cool_down",
            Self::OutOfReach => "out_of_reach",
            Self::Traffic => "traffic",
            Self::Standby => "standby",
            Self::SharedState => "shared_state",
        }
    }

    /// Whether waiting will not end it.
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Brake | Self::FullDisk | Self::OutOfReach | Self::SharedState)
    }
}

impl Decision {
    pub(crate) fn note(&mut self, hold: Hold, text: String) {
        self.notes.push(Note { hold, text });
    }

    pub(crate) fn note_until(&mut self, end: Timestamp, hold: Hold, text: String) {
        self.recheck_at = Some(self.recheck_at.map_or(end, |soonest| soonest.min(end)));
        self.note(hold, text);
    }
}
