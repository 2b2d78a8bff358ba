//! Where all that arrives is read to, so that a transfer costs no memory.

use std::cell::RefCell;

pub const BUFFER: usize = 256 << 10;

thread_local! {
    pub static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; BUFFER]);
}
