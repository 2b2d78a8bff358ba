//! Interprets a score: steps, deadlines and failure rules.
