//! Source files, and messages that point into them.
