//! What a call asks of Kafka, and the right that it takes.

use std::fmt;

use kafka_protocol::ResponseError::{
    ClusterAuthorizationFailed, InvalidRequest, PolicyViolation, TopicAuthorizationFailed, UnsupportedVersion,
};

use crate::Code;

pub(crate) const MOVES_BLOCKED: &str = "this service blocks reassignments, as MSK Express does while its own \
                                        rebalancing is on; pause that, or ask whoever runs it";

/// One of Kafka's ACL operations.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Right {
    Describe,
    DescribeConfigs,
    Alter,
    AlterConfigs,
    Delete,
    Create,
    Read,
    Write,
}

/// Displays as what completes "Kafka refused to ...".
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Action {
    pub(crate) words: &'static str,
    right: Right,
}

impl Right {
    pub(crate) const fn to(self, words: &'static str) -> Action {
        Action { words, right: self }
    }
}

impl Action {
    pub const DESCRIBE_CONFIGS: Self = Right::DescribeConfigs.to("describe configs");
    pub(crate) const START_MOVE: Self = Right::Alter.to("start the move");

    /// What to do about a refusal, with the right named if it is a denial.
    pub(crate) fn cure(self, code: Code) -> String {
        let resource = match code.0 {
            ClusterAuthorizationFailed => "the cluster",
            TopicAuthorizationFailed => "the topic",
            _ if self == Self::START_MOVE && is_block(code) => return MOVES_BLOCKED.to_owned(),
            _ => return code.cure().to_owned(),
        };
        format!("grant this user {:?} on {resource}", self.right)
    }
}

/// Apache Kafka has other codes for all that can be wrong with a reassignment, so these are a service's own doing.
pub(crate) fn is_block(code: Code) -> bool {
    matches!(code.0, PolicyViolation | InvalidRequest | UnsupportedVersion)
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_names_the_right_whatever_the_words() {
        let cure = Right::Delete.to("list things").cure(Code(TopicAuthorizationFailed));
        assert_eq!(cure, "grant this user Delete on the topic");
    }

    #[test]
    fn only_a_vetoed_move_is_blamed_on_the_service() {
        assert_eq!(Action::START_MOVE.cure(Code(PolicyViolation)), MOVES_BLOCKED);
        assert_eq!(Action::DESCRIBE_CONFIGS.cure(Code(PolicyViolation)), "see the broker's log");
    }
}
