//! The protocol between a proxy and its agent.
