//! A process's output: its start and its end, however much there was between.

use std::cell::RefCell;
use std::collections::VecDeque;

use tokio::io::{AsyncRead, AsyncReadExt};

const HEAD: usize = 768 << 10;
const TAIL: usize = 256 << 10;

#[derive(Default)]
pub struct Capture(RefCell<Kept>);

#[derive(Default)]
struct Kept {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Capture {
    /// Reads `pipe` to its end.
    pub async fn fill(&self, pipe: Option<impl AsyncRead + Unpin>) {
        let Some(mut pipe) = pipe else { return };
        let mut bytes = Vec::with_capacity(4096);
        while let Ok(1..) = pipe.read_buf(&mut bytes).await {
            let kept = &mut *self.0.borrow_mut();
            let (head, tail) = bytes.split_at(bytes.len().min(HEAD - kept.head.len()));
            kept.head.extend(head);
            kept.tail.extend(tail);
            let excess = kept.tail.len().saturating_sub(TAIL);
            kept.tail.drain(..excess);
            kept.cut += excess as u64;
            bytes.clear();
            bytes.reserve(64 << 10);
        }
    }

    /// What has been read since the last call.
    pub fn take(&self) -> String {
        let Kept { mut head, tail, cut } = self.0.take();
        if cut > 0 {
            head.extend(format!("\n[downbeat: {cut} bytes of output were cut here]\n").bytes());
        }
        head.extend(Vec::from(tail));
        String::from_utf8_lossy(&head).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn captured(bytes: &[u8]) -> String {
        let capture = Capture::default();
        capture.fill(Some(bytes)).await;
        capture.take()
    }

    #[tokio::test]
    async fn output_is_whole_up_to_the_cap_and_marked_past_it() {
        let whole = format!("a{}z", "é".repeat((HEAD + TAIL) / 2 - 1));
        assert!(captured(whole.as_bytes()).await == whole);
        let cut = captured(format!("{whole}12345").as_bytes()).await;
        assert!(cut.starts_with("aé") && cut.contains("5 bytes of output were cut") && cut.ends_with("z12345"));
        assert_eq!(captured(b"a\xffb").await, "a\u{fffd}b");
    }
}
