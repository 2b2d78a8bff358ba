//! Reads lab files.
