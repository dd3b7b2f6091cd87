//! The JSON of `capacity`, spelled out so that renaming a field cannot break a script.

use std::time::Duration;

use ballast_diagnose::{Addition, Busiest, Drain, LastingPlan, Loss, Outlook, Trend};
use serde_json::{Value, json};

use super::CapacityView;

impl CapacityView<'_> {
    pub fn json(self) -> Value {
        let (capacity, retirement) = (self.capacity, &self.capacity.retirement);
        let (drain, outlook) = (retirement.now.as_ref().ok(), capacity.outlook.as_ref().ok());
        let until_limit = outlook.and_then(|outlook| match outlook.trend {
            Trend::OverAlready => Some(Duration::ZERO),
            Trend::ReachesLimit(time) => Some(time),
            Trend::LevelsOff(_) | Trend::Later => None,
        });
        let after_rebalance = retirement.after_rebalance.as_ref().map(|(command, drain)| {
            json!({"command": self.flags.plan(command), "brokers": drain.brokers, "fullest_percent": drain.fullest})
        });
        json!({
            "version": 1,
            "cluster_id": self.snapshot.cluster_id,
            "taken_at": self.snapshot.taken_at,
            "max_used_percent": capacity.max_used,
            "hard_limit_percent": capacity.hard_limit,
            "outage": capacity.outage,
            "losses": capacity.losses.iter().map(loss).collect::<Value>(),
            "removable_brokers": drain.map_or(&[][..], |drain| &drain.brokers),
            "drain": drain.map(|drain| self.drain(drain)),
            "why_none_removable": retirement.now.as_ref().err().map(|why| self.why_no_drain(why)),
            "removable_after_rebalance": after_rebalance,
            "seconds_until_hard_limit": until_limit.map(|time| time.as_secs()),
            "hard_limit_at": until_limit.and_then(|time| self.date(time)),
            "forecast": outlook.map(|outlook| self.forecast(outlook)),
            "notes": self.notes(),
            "warnings": self.snapshot.warnings,
        })
    }

    fn drain(self, drain: &Drain) -> Value {
        json!({
            "command": self.flags.plan(&drain.command),
            "copied_bytes": drain.copied_bytes,
            "estimated_seconds": drain.estimated_seconds,
            "fullest_percent": drain.fullest,
        })
    }

    fn forecast(self, outlook: &Outlook) -> Value {
        let (trend, level) = match outlook.trend {
            Trend::OverAlready => ("over_already", None),
            Trend::ReachesLimit(_) => ("reaches_limit", None),
            Trend::LevelsOff(level) => ("levels_off", Some(level)),
            Trend::Later => ("over_a_year", None),
        };
        let addition = |Addition { least_bytes, brokers, each }: &Addition| {
            json!({
                "rack": each.rack,
                "least_bytes": least_bytes,
                "broker_count": brokers,
                "disk_count": each.disks,
                "disk_bytes": each.disk_bytes,
            })
        };
        let plan = |LastingPlan { command, lasts, copied_bytes, fullest }: &LastingPlan| {
            json!({
                "command": self.flags.plan(command),
                "lasts": lasts,
                "copied_bytes": copied_bytes,
                "fullest_percent": fullest,
            })
        };
        json!({
            "trend": trend,
            "levels_off_at_percent": level,
            "first_rack": outlook.first_rack,
            "horizon_seconds": outlook.horizon.map(|time| time.as_secs()),
            "unrated_partitions": outlook.unrated_partitions,
            "estimated_partitions": outlook.estimated_partitions,
            "additions": outlook.additions.iter().map(addition).collect::<Value>(),
            "plan": outlook.plan.as_ref().map(plan),
        })
    }
}

fn loss(loss: &Loss) -> Value {
    let busiest = |Busiest { broker, before, after }| json!({"broker": broker, "bytes_per_second_before": before, "bytes_per_second_after": after});
    json!({
        "rack": loss.rack,
        "brokers": loss.brokers,
        "offline_partitions": loss.offline_partitions,
        "under_min_isr_partitions": loss.under_min_isr_partitions,
        "busiest_outbound": loss.outbound.map(busiest),
        "busiest_inbound": loss.inbound.map(busiest),
        "repair_fits": loss.repair.fits,
        "repair_copied_bytes": loss.repair.copied_bytes,
        "repair_estimated_seconds": loss.repair.estimated_seconds,
        "unrepaired_partitions": loss.repair.left_out.len(),
        "less_spread_partitions": loss.repair.less_spread,
        "fullest_percent_after_repair": loss.repair.fullest,
    })
}
