//! Keeps what a member's processes wrote, in `output/<member>.log` in the run's folder.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use downbeat_core::Nanos;
use downbeat_core::text::CUT_MARK;
use downbeat_operations::{Output, Unwritable};
use downbeat_secret::mask_cut;

/// For each member.
const CAP: usize = 64 << 20;

/// Why a log keeps nothing more.
#[derive(Debug, thiserror::Error)]
pub enum LogEnded {
    #[error("its output passed {} MiB, and the rest is cut", CAP >> 20)]
    Full,
    #[error(transparent)]
    Unwritable(Unwritable),
}

pub struct OutputLog {
    path: PathBuf,
    /// `None` once nothing more is kept.
    room: Cell<Option<usize>>,
}

impl OutputLog {
    pub fn new(run_folder: &Path, member: &str) -> Self {
        Self { path: run_folder.join("output").join(format!("{member}.log")), room: Cell::new(Some(CAP)) }
    }

    /// Fails once, when the log is full or cannot be written, and keeps nothing after that.
    pub fn append(&self, now: Nanos, command: &str, output: &Output) -> Result<(), LogEnded> {
        let Output { code, signal, stdout, stderr, .. } = output;
        let Some(room) = self.room.get().filter(|_| !stdout.is_empty() || !stderr.is_empty()) else { return Ok(()) };
        let ending = match (code, signal) {
            (Some(code), _) => format!("exit code {code}"),
            (_, Some(signal)) => format!("signal {signal}"),
            _ => "later".into(),
        };
        // The agent gives only the start of the command.
        let mut text = format!("==== {now}: {} ({ending})\n", mask_cut(command, false, true));
        for (heading, stream) in [("", stdout), ("---- standard error\n", stderr)] {
            if !stream.is_empty() {
                let stream = masked(stream, code.is_none() && signal.is_none());
                text.extend([heading, &stream, if stream.ends_with('\n') { "" } else { "\n" }]);
            }
        }
        let left = room.checked_sub(text.len());
        if left.is_none() {
            text.truncate(text.floor_char_boundary(room));
            text += &format!("\n[downbeat: {}]\n", LogEnded::Full);
        }
        self.room.set(None);
        let path = &self.path;
        let opened = fs::create_dir_all(path.parent().unwrap_or(path));
        let file = opened.and_then(|()| File::options().create(true).append(true).open(path));
        file.and_then(|file| append_whole(file, &text))
            .map_err(|why| LogEnded::Unwritable(Unwritable::new(path, &why)))?;
        self.room.set(left);
        left.map(drop).ok_or(LogEnded::Full)
    }
}

/// The agent knows no secrets, so it may have cut through one, or ended the output before this one within it.
fn masked(stream: &str, continues: bool) -> Cow<'_, str> {
    let [opening, closing] = CUT_MARK;
    let cut = Some(stream).filter(|_| downbeat_secret::any()).and_then(|stream| stream.split_once(closing));
    match cut.and_then(|(before, tail)| Some((before.rsplit_once(opening)?, tail))) {
        Some(((head, count), tail)) => {
            let (head, tail) = (mask_cut(head, continues, true), mask_cut(tail, true, false));
            format!("{head}{opening}{}{closing}{tail}", mask_cut(count, false, false)).into()
        }
        None => mask_cut(stream, continues, false),
    }
}

/// What does not fit is taken back, to leave room for the run's other files.
fn append_whole(mut file: File, text: &str) -> std::io::Result<()> {
    let length = file.metadata()?.len();
    file.write_all(text.as_bytes()).inspect_err(|_| drop(file.set_len(length)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_is_marked_and_says_so_once() {
        let folder = tempfile::tempdir().unwrap();
        let log = OutputLog::new(folder.path(), "a");
        let output = Output { code: Some(0), stdout: "é".repeat(CAP / 5), ..Output::default() };
        let kept = [(); 4].map(|()| log.append(Nanos::ZERO, "talk", &output).is_ok());
        assert_eq!(kept, [true, true, false, true]);
        let text = fs::read_to_string(folder.path().join("output/a.log")).unwrap();
        assert!(text.starts_with("==== 0s: talk (exit code 0)\né") && text.ends_with("the rest is cut]\n"));
        assert!((CAP..CAP + 100).contains(&text.len()));
    }
}
