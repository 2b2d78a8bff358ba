//! Files over a job, the same in both directions: streamed, checksummed, and skipped when already there.
//!
//! The sender offers a file, and the receiver says what it has. Unless that is the same, chunks follow, a few
//! at a time so that other messages are not held up, and then the checksum of what was read.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::future::Future;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::OnceCell;
use xxhash_rust::xxh3::Xxh3;

use crate::FilePiece;

/// The size of the first chunk.
const CHUNK: usize = 128 << 10;
/// How many chunks may be on their way.
const WINDOW: usize = 4;
const QUICK: Duration = Duration::from_millis(50);
/// Files such as those in /proc claim to be empty, and are read up to this size.
const UNSIZED_LIMIT: u64 = 16 << 20;

/// One end of a job.
pub trait Pipe {
    fn put(&self, piece: FilePiece);
    fn take(&mut self) -> impl Future<Output = Result<FilePiece, String>>;
}

/// What happens to a different file that is already there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clash {
    Replace,
    /// The new one gets a number, as in `app.2.log`.
    KeepBoth,
}

fn failed(verb: &str, path: &Path) -> impl Fn(io::Error) -> String {
    move |why| format!("cannot {verb} {}: {why}", path.display())
}

fn out_of_turn<T>() -> Result<T, String> {
    Err("the other side broke the rules of a file transfer".into())
}

/// The regular files at or under `path`, each with its name relative to `base`.
pub fn list(path: &Path, base: &Path) -> Result<Vec<(PathBuf, String)>, String> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let path = entry.map_err(|why| failed("read", path)(why.into()))?.into_path();
        if path.is_file() {
            let parts = path.strip_prefix(base).unwrap_or(&path).components();
            let parts = parts.filter(|part| matches!(part, Component::Normal(_)));
            let name = parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/");
            files.push((path, name));
        }
    }
    Ok(files)
}

/// `name`, which came from the other side, as a path that cannot leave `folder`.
pub fn within(folder: &Path, name: &str) -> Result<PathBuf, String> {
    let plain = |part: &str| Path::new(part).components().eq([Component::Normal(part.as_ref())]);
    if name.split('/').all(plain) {
        Ok(name.split('/').fold(folder.to_owned(), |path, part| path.join(part)))
    } else {
        Err(format!("the name {name:?} would lead out of its folder"))
    }
}

/// Sends every file that can be read, and then fails if one could not.
pub async fn send(pipe: &mut impl Pipe, files: Vec<(PathBuf, String)>) -> Result<(), String> {
    let (mut unreadable, mut window) = (Ok(()), Window { sent: VecDeque::new(), chunk: CHUNK });
    for (path, name) in files {
        match fs::File::open(&path) {
            Ok(file) => send_one(pipe, &mut window, file, &path, name).await?,
            Err(why) => unreadable = unreadable.and(Err(failed("read", &path)(why))),
        }
    }
    window.shrink_to(0, pipe).await?;
    pipe.put(FilePiece::NoMore);
    unreadable
}

/// The chunks that are on their way. They grow on a quick link, and shrink on one where they hold others up.
struct Window {
    sent: VecDeque<Instant>,
    chunk: usize,
}

impl Window {
    async fn shrink_to(&mut self, chunks: usize, pipe: &mut impl Pipe) -> Result<(), String> {
        while self.sent.len() > chunks {
            let FilePiece::Took = pipe.take().await? else { return out_of_turn() };
            match self.sent.pop_front().map(|sent| sent.elapsed()) {
                Some(took) if took < QUICK => self.chunk = (self.chunk * 2).min(CHUNK * 8),
                Some(took) if took > QUICK * 4 => self.chunk = (self.chunk / 2).max(CHUNK / 8),
                _ => {}
            }
        }
        Ok(())
    }
}

async fn send_one(
    pipe: &mut impl Pipe,
    window: &mut Window,
    file: fs::File,
    path: &Path,
    name: String,
) -> Result<(), String> {
    let metadata = file.metadata().map_err(failed("read", path))?;
    let size = metadata.len();
    pipe.put(FilePiece::Offer { name, size, mode: downbeat_platform::file_mode(&metadata) });
    window.shrink_to(0, pipe).await?;
    let FilePiece::Have(theirs) = pipe.take().await? else { return out_of_turn() };
    if theirs.is_some() && theirs == remembered_checksum(path, size, metadata.modified().ok()).await {
        pipe.put(FilePiece::Same);
        return Ok(());
    }
    // A log that is still growing is sent as far as it had got.
    let mut left = if size == 0 { UNSIZED_LIMIT } else { size };
    let (file, mut sum) = (Arc::new(file), Box::new(Xxh3::new()));
    while left > 0 {
        let (file, most) = (file.clone(), left.min(window.chunk as u64));
        let read = move || {
            let mut chunk = Vec::with_capacity(most as usize);
            (&*file).take(most).read_to_end(&mut chunk).map(|_| chunk)
        };
        let chunk = on_disk(size, read).await.map_err(failed("read", path))?;
        if chunk.is_empty() {
            break;
        }
        left -= chunk.len() as u64;
        sum.update(&chunk);
        window.shrink_to(WINDOW - 1, pipe).await?;
        window.sent.push_back(Instant::now());
        pipe.put(FilePiece::Chunk(chunk.into()));
    }
    pipe.put(FilePiece::End(sum.digest128()));
    Ok(())
}

/// Does `work` for a file of this size on another thread, unless the file is so small that that would cost more.
async fn on_disk<T: Send + 'static>(size: u64, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    if (1..=CHUNK as u64).contains(&size) { work() } else { tokio::task::spawn_blocking(work).await? }
}

/// Takes every file on offer. `place` says where each name goes, and `permit` what mode it gets.
pub async fn receive(
    pipe: &mut impl Pipe,
    place: impl Fn(&str) -> Result<PathBuf, String>,
    permit: impl Fn(u32) -> u32,
    clash: Clash,
) -> Result<(), String> {
    loop {
        match pipe.take().await? {
            FilePiece::Offer { name, size, mode } => {
                let path = receive_one(pipe, place(&name)?, size, clash).await?;
                let mode = permit(mode.unwrap_or(0o644));
                downbeat_platform::set_file_mode(&path, mode).map_err(failed("set the permissions of", &path))?;
            }
            FilePiece::NoMore => return Ok(()),
            _ => return out_of_turn(),
        }
    }
}

/// The file appears under its name only once it is whole.
async fn receive_one(pipe: &mut impl Pipe, path: PathBuf, size: u64, clash: Clash) -> Result<PathBuf, String> {
    let (mut latest, mut target) = (path.clone(), path.clone());
    for number in (2..).take_while(|_| clash == Clash::KeepBoth) {
        if !target.exists() {
            break;
        }
        latest = std::mem::replace(&mut target, numbered(&path, number));
    }
    let existing = fs::metadata(&latest).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) && clash == Clash::Replace {
        return Err(format!("{} is there already, and is not a regular file", path.display()));
    }
    let alike = existing.is_some_and(|existing| existing.is_file() && existing.len() == size);
    pipe.put(FilePiece::Have(if alike { checksum(&latest, size).await } else { None }));
    let mut piece = pipe.take().await?;
    if alike && matches!(piece, FilePiece::Same) {
        return Ok(latest);
    }
    let (unwritable, folder) = (failed("write", &path), path.parent().unwrap_or(&path));
    fs::create_dir_all(folder).map_err(&unwritable)?;
    let partial = tempfile::Builder::new().prefix(".downbeat-").tempfile_in(folder).map_err(&unwritable)?;
    let (file, partial) = partial.into_parts();
    let (file, mut sum, mut written) = (Arc::new(file), Box::new(Xxh3::new()), 0);
    while let FilePiece::Chunk(chunk) = &piece {
        written += chunk.len() as u64;
        if written > size.max(UNSIZED_LIMIT) {
            return out_of_turn();
        }
        sum.update(chunk);
        let (file, chunk) = (file.clone(), chunk.clone());
        on_disk(size, move || (&*file).write_all(&chunk)).await.map_err(&unwritable)?;
        pipe.put(FilePiece::Took);
        piece = pipe.take().await?;
    }
    if !matches!(piece, FilePiece::End(theirs) if theirs == sum.digest128()) {
        return Err(format!("{} was damaged on its way", path.display()));
    }

    drop(file);
    partial.persist(&target).map_err(|why| unwritable(why.error))?;
    Ok(target)
}

fn numbered(path: &Path, number: u64) -> PathBuf {
    match path.extension() {
        Some(extension) => path.with_extension(format!("{number}.{}", extension.display())),
        None => path.with_added_extension(number.to_string()),
    }
}

async fn checksum(path: &Path, size: u64) -> Option<u128> {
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
async fn remembered_checksum(path: &Path, size: u64, modified: Option<SystemTime>) -> Option<u128> {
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

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

    use super::*;

    struct End {
        to: UnboundedSender<FilePiece>,
        from: UnboundedReceiver<FilePiece>,
        chunks: Cell<usize>,
        damages: bool,
    }

    impl Pipe for End {
        fn put(&self, mut piece: FilePiece) {
            if let FilePiece::Chunk(chunk) = &mut piece {
                self.chunks.set(self.chunks.get() + 1);
                chunk.truncate(chunk.len() - usize::from(self.damages));
            }
            let _ = self.to.send(piece);
        }

        async fn take(&mut self) -> Result<FilePiece, String> {
            self.from.recv().await.ok_or("closed".into())
        }
    }

    /// Gives the number of chunks that it took.
    async fn transfer(file: &Path, name: &str, into: &Path, damages: bool) -> Result<usize, String> {
        let ((to_far, at_far), (to_near, at_near)) = (unbounded_channel(), unbounded_channel());
        let mut near = End { to: to_far, from: at_near, chunks: Cell::new(0), damages };
        let mut far = End { to: to_near, from: at_far, chunks: Cell::new(0), damages };
        tokio::try_join!(
            send(&mut near, vec![(file.to_owned(), name.to_owned())]),
            receive(&mut far, |name| within(into, name), |mode| mode, Clash::KeepBoth)
        )?;
        Ok(near.chunks.get())
    }

    #[tokio::test]
    async fn a_file_is_skipped_when_it_is_there_and_kept_beside_a_different_one() {
        let folder = tempfile::tempdir().unwrap();
        let (file, into) = (folder.path().join("source"), folder.path().join("into"));
        fs::write(&file, vec![1; 9 * CHUNK]).unwrap();
        assert_eq!(transfer(&file, "a/app.log", &into, false).await.map(|chunks| chunks > 1), Ok(true));
        assert_eq!(transfer(&file, "a/app.log", &into, false).await, Ok(0));
        fs::write(&file, vec![2; 9 * CHUNK]).unwrap();
        assert_eq!(transfer(&file, "a/app.log", &into, false).await.map(|chunks| chunks > 1), Ok(true));
        assert_eq!(transfer(&file, "a/app.log", &into, false).await, Ok(0));
        assert_eq!(fs::read(into.join("a/app.log")).unwrap(), vec![1; 9 * CHUNK]);
        assert_eq!(fs::read(into.join("a/app.2.log")).unwrap(), vec![2; 9 * CHUNK]);
    }

    #[tokio::test]
    async fn a_damaged_file_or_a_name_that_leads_out_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (file, into) = (folder.path().join("source"), folder.path().join("into"));
        fs::write(&file, "text").unwrap();
        assert!(transfer(&file, "a", &into, true).await.unwrap_err().contains("damaged"));
        let absolute = folder.path().join("out").display().to_string();
        for name in ["../out", "a/../../out", &absolute, "", ".", "a//b"] {
            assert!(transfer(&file, name, &into, false).await.unwrap_err().contains("lead out"), "{name}");
        }
        assert_eq!(list(folder.path(), folder.path()).unwrap().len(), 1);
    }
}
