//! No bytes from a peer make the decoder panic or take much memory.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    downbeat_protocol::try_decoding(bytes);
    downbeat_protocol::try_decoding(&[&(bytes.len() as u32).to_be_bytes(), bytes].concat());
});
