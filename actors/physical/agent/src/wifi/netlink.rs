//! nl80211's messages, as attributes that are read only when asked for. So what a newer kernel adds does no harm.
//!
//! The numbers, here and in the modules that use this one, are those of `linux/nl80211.h`.

use std::io;
use std::path::Path;

use netlink_packet_core::{DefaultNla, Emitable, NLA_F_NESTED, NlasIterator};

use super::transport;

const ATTR_IFINDEX: u16 = 3;

#[derive(Clone, Copy)]
pub enum Command {
    GetWiphy = 1,
    SetWiphy = 2,
    GetStation = 17,
    GetScan = 32,
    GetSurvey = 50,
    SetTxBitrateMask = 57,
    Frame = 59,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(Vec<(u16, Vec<u8>)>);

impl Attributes {
    fn parse(bytes: &[u8]) -> Self {
        Self(NlasIterator::new(bytes).map_while(Result::ok).map(|nla| (nla.kind(), nla.value().to_vec())).collect())
    }

    fn encode(&self) -> Vec<u8> {
        let nlas: Vec<_> = self.0.iter().map(|(kind, value)| DefaultNla::new(*kind, value.clone())).collect();
        let mut bytes = vec![0; nlas.as_slice().buffer_len()];
        nlas.as_slice().emit(&mut bytes);
        bytes
    }

    pub fn with(mut self, kind: u16, value: impl Into<Vec<u8>>) -> Self {
        self.0.push((kind, value.into()));
        self
    }

    pub fn with_nested(self, kind: u16, inner: &Self) -> Self {
        self.with(kind | NLA_F_NESTED, inner.encode())
    }

    pub fn bytes(&self, kind: u16) -> Option<&[u8]> {
        self.0.iter().find(|(its, _)| *its & !NLA_F_NESTED == kind).map(|(_, value)| &**value)
    }

    pub fn has(&self, kind: u16) -> bool {
        self.bytes(kind).is_some()
    }

    /// Of any size.
    pub fn number(&self, kind: u16) -> Option<u64> {
        match *self.bytes(kind)? {
            [a] => Some(a.into()),
            [a, b] => Some(u16::from_ne_bytes([a, b]).into()),
            [a, b, c, d] => Some(u32::from_ne_bytes([a, b, c, d]).into()),
            ref longer => longer.try_into().ok().map(u64::from_ne_bytes),
        }
    }

    /// Empty if it is missing.
    pub fn nested(&self, kind: u16) -> Self {
        self.bytes(kind).map(Self::parse).unwrap_or_default()
    }

    /// The items of a nested list, each with its number.
    pub fn list(&self, kind: u16) -> impl Iterator<Item = (u16, Self)> + use<> {
        self.nested(kind).0.into_iter().map(|(number, item)| (number, Self::parse(&item)))
    }
}

/// One line of what sysfs says of an interface.
pub fn property(interface: &str, name: &str) -> io::Result<String> {
    std::fs::read_to_string(Path::new("/sys/class/net").join(interface).join(name)).map(|text| text.trim().to_owned())
}

/// Sends a command that concerns an interface, or its radio. Each `Get` is a dump.
pub async fn ask(interface: &str, command: Command, attributes: Attributes) -> io::Result<Vec<Attributes>> {
    let index: u32 = property(interface, "ifindex")?.parse().map_err(io::Error::other)?;
    let request = attributes.with(ATTR_IFINDEX, index.to_ne_bytes()).encode();
    let dump = !matches!(command, Command::SetWiphy | Command::SetTxBitrateMask | Command::Frame);
    Ok(transport::nl80211(command as u8, dump, request).await?.iter().map(|bytes| Attributes::parse(bytes)).collect())
}
