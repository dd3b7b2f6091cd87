//! Says what keeps a broker's traffic outside its band.

use ballast_formats::text::printable;
use ballast_model::{BrokerTraffic, Cause, Direction, Side, TopicPartition, Traffic, TrafficShortfall};

use crate::problem::Problem;

/// `after` is the traffic that the plan leaves.
pub(crate) fn shortfalls(problem: &Problem<'_>, after: &Traffic, short_of_budget: bool) -> Vec<TrafficShortfall> {
    let snapshot = problem.snapshot;
    let hottest = Direction::ALL.map(|direction| {
        let rated = snapshot.partitions().map(|(topic, it)| (it.traffic(direction, it.replicas.len()), topic, it.id));
        rated.max_by_key(|it| it.0).map(|(rate, topic, id)| (rate, TopicPartition::new(&topic.name, id)))
    });
    let shortfall = |(broker, direction, side): (&BrokerTraffic, Direction, Side)| {
        let band = after.band(direction);
        let rack = snapshot.broker(broker.broker).and_then(|it| it.rack.as_deref());
        let in_rack =
            after.brokers.iter().zip(&snapshot.brokers).filter(|(it, of)| it.counts && of.rack.as_deref() == rack);
        let (sum, count) = in_rack.fold((0, 0), |(sum, count), (it, _)| (sum + it.rate(direction).0, count + 1));
        let is_the_racks =
            direction == Direction::Inbound && band.side(ballast_model::Rate(sum / count.max(1))) == Some(side);
        let (cause, blocked_by, remedy) = match (&hottest[direction as usize], rack) {
            (Some((rate, name)), _) if *rate > band.high => (
                Cause::PartitionTooLarge,
                format!("{name} alone makes {rate} of it, which is more than a broker's even share."),
                "Spread that topic's records over more keys or partitions.",
            ),
            _ if short_of_budget && direction == Direction::Inbound => (
                Cause::Budget,
                "The budget allows no further move for it.".to_owned(),
                "Raise it, or plan again once this plan has run.",
            ),
            (_, Some(rack)) if is_the_racks => (
                if side == Side::Above { Cause::RackTooSmall } else { Cause::RackTooLarge },
                format!("The brokers of rack {} share its replicas, which may not change racks.", printable(rack)),
                "Give each rack the same number of brokers.",
            ),
            _ if direction == Direction::Inbound => (
                Cause::NoRoom,
                "No further move that the rules allow would help it without taking a disk out of the band.".to_owned(),
                "Accept it, or widen the band for the disks or for the traffic.",
            ),
            _ => (
                Cause::TopicSpread,
                "No further change of leader would help it without piling up a topic's leaders.".to_owned(),
                "Accept it, or give the busiest topics more partitions.",
            ),
        };
        TrafficShortfall {
            broker: broker.broker,
            direction,
            side,
            rate: broker.rate(direction),
            cause,
            blocked_by,
            remedy: remedy.to_owned(),
        }
    };
    after.uneven().map(shortfall).collect()
}
