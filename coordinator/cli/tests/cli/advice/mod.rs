//! The commands that `status` and `plan` suggest, run as printed.
#![expect(clippy::unwrap_used, reason = "test helpers")]

mod cases;
mod property;
pub(crate) mod sick;

use ballast_model::{Plan, Snapshot};
use serde_json::Value;

use crate::{Ran, Scratch};

const GIB: u64 = 1 << 30;

/// A snapshot, saved as `s.json`.
struct Cluster {
    snapshot: Snapshot,
    scratch: Scratch,
}

impl Cluster {
    fn new(snapshot: Snapshot) -> Self {
        let scratch = Scratch::new();
        scratch.write("s.json", &serde_json::to_string(&snapshot).unwrap());
        Self { snapshot, scratch }
    }

    fn run(&self, line: &str) -> Ran {
        self.scratch.run(&format!("{line} --snapshot s.json"))
    }

    fn status(&self) -> Value {
        self.run("status --json").exits(0).json()
    }

    fn plan(&self, flags: &str) -> Value {
        self.run(&format!("plan --json {flags}")).json()
    }

    /// Runs a suggested command, which must write a plan that changes something.
    #[track_caller]
    fn follow(&self, command: &str) -> Plan {
        let ran = self.scratch.paste(command);
        assert!(matches!(ran.code, Some(0 | 3)), "`{command}`: {}", ran.stderr);
        let plan = self.written_plan();
        assert!(!plan.is_empty(), "`{command}`: {}", ran.stdout);
        plan
    }

    fn written_plan(&self) -> Plan {
        let plan = Plan::from_json(&self.scratch.read("plan.json")).unwrap();
        std::fs::remove_file(self.scratch.path("plan.json")).unwrap();
        plan
    }
}

/// Of each broker's first disk. A dead broker has 0.
fn percents(snapshot: &Snapshot) -> Vec<f64> {
    let percent = |disk: &ballast_model::Disk| disk.used_bytes.unwrap().percent_of(disk.capacity_bytes.unwrap()).0;
    snapshot.brokers.iter().map(|broker| broker.disks.first().map_or(0.0, percent)).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
