//! Carries out operations on a real machine.
