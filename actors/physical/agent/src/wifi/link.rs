//! The access point that a laptop is on.

use downbeat_core::radio::{Band, Standard};
use downbeat_protocol::Mac;

use super::netlink::{Attributes, Command, ask, property};

const ATTR_BSS: u16 = 47;
const ATTR_FRAME: u16 = 51;
const ATTR_DONT_WAIT_FOR_ACK: u16 = 142;
const BSS_BSSID: u16 = 1;
const BSS_FREQUENCY: u16 = 2;
const BSS_INFORMATION_ELEMENTS: u16 = 6;
const BSS_STATUS: u16 = 9;
const BSS_STATUS_ASSOCIATED: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub bssid: Mac,
    /// MHz.
    pub frequency: u32,
    /// The newest standard in its beacon.
    pub offers: Standard,
}

impl Link {
    /// None until the keys are agreed, and several for a multi-link association.
    pub async fn all(interface: &str) -> Result<Vec<Self>, String> {
        let unknown = |why| format!("cannot tell what `{interface}` is associated with: {why}");
        if !matches!(&*property(interface, "operstate").map_err(unknown)?, "up" | "unknown") {
            return Ok(Vec::new());
        }
        let seen = ask(interface, Command::GetScan, Attributes::default()).await.map_err(unknown)?;
        Ok(seen.iter().filter_map(|seen| Self::parse(&seen.nested(ATTR_BSS))).collect())
    }

    fn parse(bss: &Attributes) -> Option<Self> {
        bss.number(BSS_STATUS).filter(|&status| status == BSS_STATUS_ASSOCIATED)?;
        let frequency = bss.number(BSS_FREQUENCY)? as u32;
        let offers = newest(bss.bytes(BSS_INFORMATION_ELEMENTS).unwrap_or_default(), frequency);
        Some(Self { bssid: Mac(bss.bytes(BSS_BSSID)?.try_into().ok()?), frequency, offers })
    }

    /// Tells its access point that it is going. A laptop that roams says nothing, and so keeps its place for minutes.
    /// A driver that refuses this does its own roaming.
    pub async fn say_goodbye(&self, interface: &str) {
        let Some(own) = property(interface, "address").ok().and_then(|address| Mac::parse(&address)) else { return };
        // A Deauthentication frame with the reason "leaving" (IEEE 802.11-2020, 9.3.3.12 and table 9-49).
        let frame = [&[0xc0, 0, 0, 0][..], &self.bssid.0, &own.0, &self.bssid.0, &[0, 0, 3, 0]].concat();
        let request = Attributes::default().with(ATTR_FRAME, frame).with(ATTR_DONT_WAIT_FOR_ACK, []);
        let _ = ask(interface, Command::Frame, request).await;
    }

    pub fn band(&self) -> Option<Band> {
        Band::at(self.frequency).map(|(band, _)| band)
    }
}

/// By the operation elements, and for b and g by the ERP element (IEEE 802.11-2020, table 9-92).
fn newest(mut elements: &[u8], frequency: u32) -> Standard {
    let is_low = frequency < 5000;
    let mut newest = if is_low { Standard::B } else { Standard::A };
    while let [id, length, rest @ ..] = elements
        && let Some((body, next)) = rest.split_at_checked(usize::from(*length))
    {
        newest = newest.max(match (id, body.first()) {
            (42, _) => Standard::G,
            (61, _) => Standard::N,
            (192, _) if !is_low => Standard::Ac,
            (255, Some(36)) => Standard::Ax,
            (255, Some(106)) => Standard::Be,
            _ => newest,
        });
        elements = next;
    }
    newest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_beacon_shows_its_standard_however_quiet_the_link() {
        let (ssid, erp, ht, vht): (&[u8], &[u8], &[u8], &[u8]) = (&[0, 1, 61], &[42, 1, 0], &[61, 1, 0], &[192, 1, 1]);
        assert_eq!(newest(ssid, 2412), Standard::B);
        assert_eq!(newest(&[ssid, erp].concat(), 2412), Standard::G);
        assert_eq!(newest(&[erp, ht, vht].concat(), 2412), Standard::N);
        assert_eq!(newest(&[ssid, ht, vht, &[255, 9]].concat(), 5180), Standard::Ac);
        assert_eq!(newest(&[ssid, &[255, 2, 106, 0], &[255, 2, 36, 0]].concat(), 5955), Standard::Be);
    }
}
