//! How far beyond the load that it saw a fit is believed.

/// How many times that load. A guess.
const MARGIN: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// The most that were under way at once.
    pub calls: u32,
    /// Whether they may have met a limit that no fitted queue explains. Then there is no margin.
    pub slows: bool,
}

impl Load {
    /// The most calls at once for which the fitted time is believed.
    pub fn limit(self) -> u32 {
        if self.slows { self.calls } else { self.calls * MARGIN }
    }
}
