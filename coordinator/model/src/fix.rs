//! Flags that were tried on a cluster because a plan without them fell short.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Goal, Options, Percent};

/// What advice may add to a `plan` command. None of them lifts an exclusion or deletes anything.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExtraFlags {
    pub max_used_percent: Option<Percent>,
    pub horizon_seconds: Option<u64>,
    pub move_leaders: bool,
    pub hard_limit_percent: Option<Percent>,
}

/// The least drastic flags that help a disk.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub flags: ExtraFlags,
    /// How full the plan with those flags leaves the disk, by today's sizes.
    pub used_percent: Percent,
}

impl ExtraFlags {
    pub fn over(self, options: &Options) -> Options {
        Options {
            goal: self.max_used_percent.map_or(options.goal, Goal::MaxUsed),
            horizon_seconds: self.horizon_seconds.or(options.horizon_seconds),
            move_leaders: self.move_leaders || options.move_leaders,
            hard_limit: self.hard_limit_percent.unwrap_or(options.hard_limit),
            ..options.clone()
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// As they are typed.
impl fmt::Display for ExtraFlags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = [
            self.max_used_percent.map(|most| format!("--max-used {}", most.0)),
            self.horizon_seconds.map(|seconds| format!("--horizon {}", typed_horizon(seconds))),
            self.move_leaders.then(|| "--move-leaders".to_owned()),
            self.hard_limit_percent.map(|limit| format!("--hard-limit {}", limit.0)),
        ];
        f.pad(&flags.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// Exact, and in the largest unit that allows it: `24h`, `90m`.
pub fn typed_horizon(seconds: u64) -> String {
    match seconds {
        172_800.. if seconds.is_multiple_of(86_400) => format!("{}d", seconds / 86_400),
        _ if seconds.is_multiple_of(3600) => format!("{}h", seconds / 3600),
        _ if seconds.is_multiple_of(60) => format!("{}m", seconds / 60),
        _ => format!("{seconds}s"),
    }
}
