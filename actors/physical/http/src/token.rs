//! The secret that lets a client in.

use subtle::ConstantTimeEq;

pub struct Token(String);

impl Token {
    /// 128 random bits.
    pub fn generate() -> Self {
        Self(format!("{:016x}{:016x}", downbeat_protocol::random(), downbeat_protocol::random()))
    }

    pub fn secret(&self) -> &str {
        &self.0
    }

    /// Takes the same time wherever they differ.
    pub fn admits(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
}
