//! The payload of test traffic. It is all read to one place and written from there, so it costs no memory.

use std::cell::RefCell;
use std::io::{self, ErrorKind};

use tokio::net::TcpStream;

use crate::Role;

pub const BUFFER: usize = 256 << 10;

thread_local! {
    pub static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; BUFFER]);
}

/// Writes or reads `size` bytes, and tells `count` of each part.
pub async fn carry(stream: &TcpStream, role: Role, size: u64, count: impl Fn(Role, usize)) -> io::Result<()> {
    let mut left = size;
    while left > 0 {
        let most = left.min(BUFFER as u64) as usize;
        tokio::task::coop::consume_budget().await;
        let moved = if role == Role::Source {
            stream.writable().await?;
            SCRATCH.with_borrow(|buffer| stream.try_write(&buffer[..most]))
        } else {
            stream.readable().await?;
            SCRATCH.with_borrow_mut(|buffer| stream.try_read(&mut buffer[..most]))
        };
        match moved {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(bytes) => {
                left -= bytes as u64;
                count(role, bytes);
            }
            Err(why) if why.kind() == ErrorKind::WouldBlock => {}
            Err(why) => return Err(why),
        }
    }
    Ok(())
}
