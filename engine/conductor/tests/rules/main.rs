//! The rules of a score, each as a score and the story of its run.

mod assumptions;
mod coordination;
mod data;
mod deadlines;
mod failures;
mod harness;
mod language;
mod limits;
mod load;
mod robustness;
mod steering;
mod steps;
mod summaries;
mod tests;
mod verdicts;
mod waiting;
