//! The member's side of `copy` and `collect`. Relative paths start at its own folder.

use std::path::{Path, PathBuf};

use downbeat_operations::Answer;
use downbeat_protocol::files::{self, Clash};

use crate::job::Conversation;

/// A folder's files go under `to`. A single file becomes `to`, or goes into it if that is a folder.
pub async fn store(talk: &mut Conversation, home: &Path, to: &str, folder: bool) -> Result<Answer, String> {
    let target = home.join(to);
    let into = folder || to.ends_with(std::path::is_separator) || target.is_dir();
    if into {
        std::fs::create_dir_all(&target).map_err(|why| format!("cannot make {}: {why}", target.display()))?;
    }
    let place = |name: &str| if into { files::within(&target, name) } else { Ok(target.clone()) };
    files::receive(talk, place, |mode| mode, Clash::Replace).await.map(|()| Answer::Nothing)
}

pub async fn gather(talk: &mut Conversation, home: PathBuf, pattern: String) -> Result<Answer, String> {
    let found = tokio::task::spawn_blocking(move || matching(&home, &pattern)).await;
    files::send(talk, found.map_err(|why| why.to_string())??).await.map(|()| Answer::Nothing)
}

pub fn memo(folder: &Path, replacement: Option<String>) -> Result<Answer, String> {
    let path = folder.join(".downbeat-prepared");
    if let Some(text) = replacement {
        std::fs::write(&path, text).map_err(|why| format!("cannot write {}: {why}", path.display()))?;
    }
    Ok(Answer::Text(std::fs::read_to_string(path).unwrap_or_default()))
}

/// Each file is named from the last folder that the pattern spells out.
fn matching(folder: &Path, pattern: &str) -> Result<Vec<(PathBuf, String)>, String> {
    let literal = folder.join(pattern);
    let (base, matches) = if literal.exists() {
        (literal.parent().unwrap_or(folder).to_owned(), vec![literal])
    } else {
        let plain = |part: &std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[']);
        let base = folder.join(Path::new(pattern).iter().take_while(|part| plain(part)).collect::<PathBuf>());
        let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
        let matches = glob::glob(&whole.to_string_lossy()).map_err(|why| format!("`{pattern}`: {}", why.msg))?;
        (base, matches.collect::<Result<_, _>>().map_err(|why| why.to_string())?)
    };
    let mut found = Vec::new();
    for path in matches.iter().filter(|path| path.exists()) {
        found.extend(files::list(path, &base)?);
    }
    found.sort();
    found.dedup();
    if found.is_empty() { Err(format!("no file matches `{pattern}`")) } else { Ok(found) }
}
