//! Checksums of whole files, which tell that one need not be sent.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use tokio::sync::OnceCell;
use xxhash_rust::xxh3::Xxh3;

use super::pipe::{CHUNK, on_disk};

pub async fn checksum(path: &Path, size: u64) -> Option<u128> {
    let mut file = File::open(path).ok()?;
    let read = move || {
        let (mut sum, mut buffer) = (Xxh3::new(), vec![0; size.clamp(1, CHUNK as u64) as usize]);
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(sum.digest128()),
                count => sum.update(&buffer[..count]),
            }
        }
    };
    on_disk(size, read).await.ok()
}

/// A file that goes to a whole class is summed once.
pub async fn remembered_checksum(path: &Path, size: u64, modified: Option<SystemTime>) -> Option<u128> {
    type Version = (PathBuf, u64, SystemTime);
    thread_local!(static SUMS: RefCell<HashMap<Version, Rc<OnceCell<Option<u128>>>>> = RefCell::default());
    // File times are coarse, so a file that has only just changed may change again unseen.
    let settled = modified.filter(|time| time.elapsed().is_ok_and(|age| age > Duration::from_secs(2)));
    let Some(modified) = settled else { return checksum(path, size).await };
    let sum = SUMS.with_borrow_mut(|sums| {
        // Only transfers under way share a sum.
        sums.retain(|_, sum| Rc::strong_count(sum) > 1);
        sums.entry((path.to_owned(), size, modified)).or_default().clone()
    });
    *sum.get_or_init(|| checksum(path, size)).await
}
