//! The start of every test datagram: the transfer's token, and then the time that it left, as far as they fit.

use downbeat_core::{Bytes, Nanos};

const TOKEN: usize = 8;
const HEADER: usize = TOKEN + 8;

/// A datagram that is sent again and again.
pub struct Datagram(Vec<u8>);

/// What a datagram of the right transfer says of itself.
pub struct Header {
    /// `None` if it is too short to say.
    pub sent: Option<Nanos>,
}

impl Datagram {
    pub fn new(token: u64, payload: Bytes) -> Self {
        let mut bytes = vec![0; HEADER.max(payload.0 as usize)];
        bytes[..TOKEN].copy_from_slice(&token.to_be_bytes());
        Self(bytes)
    }

    /// Its first `length` bytes, as they leave `now`.
    pub fn stamped(&mut self, now: Nanos, length: usize) -> &[u8] {
        self.0[TOKEN..HEADER].copy_from_slice(&now.0.to_be_bytes());
        &self.0[..length]
    }
}

impl Header {
    /// `None` if the datagram does not belong to the transfer with this token.
    pub fn read(datagram: &[u8], token: u64) -> Option<Self> {
        let (start, rest) = datagram.split_at(datagram.len().min(TOKEN));
        let sent = rest.first_chunk().map(|&time| Nanos(i64::from_be_bytes(time)));
        (!start.is_empty() && token.to_be_bytes().starts_with(start)).then_some(Self { sent })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_datagram_of_any_length_is_known_by_its_token() {
        const OURS: u64 = 0x0102_0304_0506_0708;
        let mut datagram = Datagram::new(OURS, Bytes(20));
        assert_eq!(datagram.stamped(Nanos(0x0a0b), 17), [1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0, 0, 0, 10, 11, 0]);
        let mut read = |length, token| Header::read(datagram.stamped(Nanos(7), length), token).map(|it| it.sent);
        assert_eq!(
            [0, 1, 15, 16].map(|length| read(length, OURS)),
            [None, Some(None), Some(None), Some(Some(Nanos(7)))]
        );
        assert_eq!(read(20, OURS + 1), None);
    }
}
