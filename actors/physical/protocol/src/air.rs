//! What keeps an access point's laptops with it while it changes.

use std::fmt;
use std::time::Duration;

use downbeat_core::Nanos;
use serde::{Deserialize, Serialize};

/// The longest that a laptop takes to find an access point, join it and get an address.
pub const REJOIN: Duration = Duration::from_secs(60);
/// The longest that an access point takes to restart, with its laptops back. It listens for radar for a minute, or for
/// ten near weather radar (ETSI EN 301 893, table D.1).
pub const RESTART: Duration = Duration::from_secs(12 * 60);

/// How often a member says that it is still cutting the link that its commands travel on.
pub const CUTTING: Duration = Duration::from_millis(50);

#[derive(Debug, Serialize, Deserialize)]
pub enum Air {
    /// For an access point. Gives [`Piece::Cell`](crate::Piece::Cell), once any change under way is complete.
    Identify,
    /// Tells a laptop that an access point is about to change, and may take it off the air until then.
    Brace { until: Nanos },
    /// One of those changes is over.
    Relax,
    /// Tells a laptop how an access point now is.
    Note(CellStatus),
    /// The same, and ends when the laptop is back on it with an address, if it belongs there.
    Recall(CellStatus),
}

/// A MAC address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mac(pub [u8; 6]);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CellStatus {
    /// One for each network that its radio offers.
    pub bssids: Vec<Mac>,
    /// MHz.
    pub frequency: Option<u32>,
    pub off: bool,
    /// It takes no further laptop.
    pub full: bool,
    /// It takes fewer laptops than it had.
    pub crowded: bool,
    /// How often the run has stopped its radio.
    pub restarts: u32,
}

impl Mac {
    pub fn parse(text: &str) -> Option<Self> {
        let bytes: Option<Vec<_>> =
            text.trim().split([':', '-']).map(|byte| u8::from_str_radix(byte, 16).ok()).collect();
        bytes?.try_into().ok().map(Self)
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}
