//! One command of a change, with those that undo it.

use downbeat_platform::station;

use crate::tool::Tool;

#[derive(Default)]
pub struct Step {
    pub run: Tool,
    pub undo: Vec<Tool>,
    /// What is missing if it fails.
    pub needs: Option<&'static str>,
}

impl From<station::Reversible> for Step {
    fn from((run, undo): station::Reversible) -> Self {
        Self { run, undo: vec![undo], needs: None }
    }
}
