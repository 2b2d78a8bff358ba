//! Streams whose sender is a real machine. The model carries each datagram on once it has really come.

use downbeat_core::record::Ending;

use crate::Network;

/// What has come from a real sender for one receiver, or for one group.
#[derive(Clone, Copy, Debug, Default)]
pub struct Relayed {
    pub packets: u64,
    pub bytes: u64,
}

impl Network {
    /// Sends whatever a leg has yet to of what has `come`. With `is_over`, it then stops.
    pub(super) fn relay_leg(&mut self, id: u32, come: Relayed, is_over: bool) {
        loop {
            let leg = &mut self.legs[id as usize];
            let owed = come.packets.saturating_sub(leg.sent.packets());
            if leg.outcome.is_some() || owed == 0 {
                break;
            }
            // Only the last datagram can be short.
            leg.left = if owed == 1 && !come.bytes.is_multiple_of(leg.payload.into()) { 1 } else { u64::MAX };
            self.send_datagram(id, 0);
        }
        if is_over {
            self.stop_leg(id, Ending::Ok);
        }
    }
}
