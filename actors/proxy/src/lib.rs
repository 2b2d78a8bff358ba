//! Proxies for the lab's real components, on the wall clock.
