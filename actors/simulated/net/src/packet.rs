//! A packet: a size, a destination, and a handle on whatever sent it.

use crate::Ns;

/// The largest IP packet on Ethernet (RFC 894).
pub const MTU: u32 = 1500;
/// RFC 791.
pub const IP_HEADER: u32 = 20;
/// RFC 768.
pub const UDP_HEADER: u32 = 8;

/// The destination of a multicast packet until the switch copies it to each branch.
pub const EVERYONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Datagram,
    /// A copy of a multicast datagram, for the access point or wired listener that it is addressed to.
    Group,
    Syn,
    SynAck,
    /// The handshake's third packet, which for a `fetch` asks for the data.
    Opened,
    Segment,
    Ack,
    Fin,
    LastAck,
    /// In-band commands or their outcomes.
    Message,
    /// A management frame between a laptop and the access point that it is joining.
    Handshake,
    /// A real program's packet.
    Foreign,
    /// As `Group`, for a real program's.
    ForeignGroup,
}

#[derive(Clone, Copy, Debug)]
pub struct Packet {
    /// When a datagram was sent, or TCP's timestamp or its echo.
    pub stamp: Ns,
    /// When its lifetime in the present radio queue ends.
    pub expires: Ns,
    /// The leg, connection or laptop that it belongs to, as `kind` says.
    pub handle: u32,
    pub to: u32,
    /// Bytes, from the IP header on.
    pub size: u16,
    /// The low bits of its segment's number, or of its datagram's if that is in fragments.
    pub number: u16,
    /// How many fragments its datagram is in, if any, or how many segments past `number` an ACK reports on.
    pub extent: u8,
    pub kind: Kind,
    /// Failed attempts on the present hop.
    pub tries: u8,
    pub flags: u8,
}

impl Packet {
    /// Its sender keeps count of it and never sends too many, so radio queues neither refuse nor expire it.
    pub const PACED: u8 = 1;
    /// Control traffic, which `degrade` spares.
    pub const SPARED: u8 = 2;
    /// It has crossed the air, and waits for an earlier frame of its aggregate to be sent again.
    pub const LANDED: u8 = 4;
    /// Part of the last datagram of a stream, which is shorter than the others.
    pub const SHORT: u8 = 8;

    #[inline]
    pub fn new(kind: Kind, handle: u32, to: u32, size: u32, stamp: Ns) -> Self {
        Self { stamp, expires: 0, handle, to, size: size as u16, number: 0, extent: 0, kind, tries: 0, flags: 0 }
    }

    #[inline]
    pub fn is(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    #[inline]
    pub fn is_group(&self) -> bool {
        matches!(self.kind, Kind::Group | Kind::ForeignGroup)
    }

    #[inline]
    pub fn is_foreign(&self) -> bool {
        matches!(self.kind, Kind::Foreign | Kind::ForeignGroup)
    }

    pub fn is_tcp(&self) -> bool {
        use Kind::*;
        matches!(self.kind, Syn | SynAck | Opened | Segment | Ack | Fin | LastAck)
    }

    #[inline]
    pub fn is_udp(&self) -> bool {
        matches!(self.kind, Kind::Datagram | Kind::Group)
    }
}
