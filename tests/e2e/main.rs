//! Runs Ballast's two programs against real Apache Kafka.
