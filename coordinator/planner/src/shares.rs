//! How many of each topic's replicas a broker may hold.

use crate::problem::Problem;

/// How many of one topic's replicas a broker holds, and may hold.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Share {
    pub held: i32,
    pub most: i32,
}

/// Each topic's share of each broker, worked out when the search first looks at the topic.
#[derive(Clone)]
pub(crate) struct TopicShares(Vec<Option<Box<[Share]>>>);

impl TopicShares {
    pub(crate) fn new(problem: &Problem<'_>) -> Self {
        Self(vec![None; problem.snapshot.topics.len()])
    }

    pub(crate) fn of(&mut self, problem: &Problem<'_>, topic: u32) -> &mut [Share] {
        self.0[topic as usize].get_or_insert_with(|| {
            let mut shares = vec![Share::default(); problem.brokers.len()].into_boxed_slice();
            for partition in &problem.snapshot.topics[topic as usize].partitions {
                for broker in partition.settled_brokers() {
                    shares[problem.broker_index[&broker]].held += 1;
                }
            }
            let replicas: u128 = shares.iter().map(|share| share.held as u128).sum();
            for (share, broker) in shares.iter_mut().zip(&problem.brokers) {
                let twice_fair = (2 * replicas * broker.capacity).div_ceil(problem.live_capacity.max(1));
                share.most = share.held.max(twice_fair as i32);
            }
            shares
        })
    }
}
