//! A process's output: whole up to the limit on text, and past that its start and its end.

use std::cell::RefCell;
use std::collections::VecDeque;

use downbeat_core::text::{CUT_MARK, MAX_TEXT_BYTES};
use tokio::io::{AsyncRead, AsyncReadExt};

const HEAD: usize = 768 << 10;
const TAIL: usize = 256 << 10;

#[derive(Default)]
pub struct Capture(RefCell<Kept>);

#[derive(Default)]
struct Kept {
    /// All of it, until it is cut.
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// How many bytes came between the two.
    cut: u64,
}

impl Kept {
    fn add(&mut self, bytes: &[u8]) {
        if self.cut > 0 {
            return self.add_to_tail(bytes);
        }
        self.head.extend(bytes);
        if self.head.len() > MAX_TEXT_BYTES {
            self.cut();
        }
    }

    fn cut(&mut self) {
        let whole = std::mem::take(&mut self.head);
        self.head = whole[..HEAD].to_vec();
        self.add_to_tail(&whole[HEAD..]);
    }

    fn add_to_tail(&mut self, bytes: &[u8]) {
        let (passed, last) = bytes.split_at(bytes.len().saturating_sub(TAIL));
        let excess = (self.tail.len() + last.len()).saturating_sub(TAIL);
        self.tail.drain(..excess);
        self.tail.extend(last);
        self.cut += (passed.len() + excess) as u64;
    }
}

impl Capture {
    /// Reads `pipe` to its end.
    pub async fn fill(&self, pipe: Option<impl AsyncRead + Unpin>) {
        let Some(mut pipe) = pipe else { return };
        let mut bytes = Vec::with_capacity(4096);
        while let Ok(1..) = pipe.read_buf(&mut bytes).await {
            self.0.borrow_mut().add(&bytes);
            bytes.clear();
            bytes.reserve(64 << 10);
        }
    }

    /// What has been read since the last call, and whether it is cut.
    pub fn take(&self) -> (String, bool) {
        let mut kept = self.0.take();
        if kept.cut == 0 {
            // A byte that is not UTF-8 becomes three.
            let text = String::from_utf8_lossy(&kept.head);
            if text.len() <= MAX_TEXT_BYTES {
                return (text.into_owned(), false);
            }
            kept.cut();
        }
        let Kept { mut head, tail, cut } = kept;
        head.extend(CUT_MARK.join(&cut.to_string()).bytes());
        head.extend(Vec::from(tail));
        (String::from_utf8_lossy(&head).into_owned(), true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn captured(bytes: &[u8]) -> (String, bool) {
        let capture = Capture::default();
        capture.fill(Some(bytes)).await;
        capture.take()
    }

    #[tokio::test]
    async fn output_is_whole_up_to_the_limit_and_marked_past_it() {
        let whole = format!("a{}z", "é".repeat(MAX_TEXT_BYTES / 2 - 1));
        assert!(captured(whole.as_bytes()).await == (whole.clone(), false));
        let (text, is_cut) = captured(format!("{whole}12345").as_bytes()).await;
        let mark = format!(" {} bytes of output were cut", MAX_TEXT_BYTES + 5 - HEAD - TAIL);
        assert!(is_cut && text.starts_with("aé") && text.contains(&mark) && text.ends_with("z12345"));
    }

    #[tokio::test]
    async fn the_limit_is_on_the_text_that_bytes_become() {
        assert_eq!(captured(b"a\xffb").await, ("a\u{fffd}b".into(), false));
        let (text, is_cut) = captured(&vec![0xff; MAX_TEXT_BYTES / 3 + 1]).await;
        assert!(is_cut && text.len() < MAX_TEXT_BYTES);
    }
}
