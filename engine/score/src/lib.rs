//! The score language: syntax and checks.
