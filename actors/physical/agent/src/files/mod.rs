//! The member's side of `copy`, `write` and `collect`. Relative paths start at its own folder.

mod pattern;

use std::path::{Path, PathBuf};

use downbeat_operations::Answer;
use downbeat_protocol::files::{self, Clash};

use crate::job::Conversation;

/// A folder's files go under `to`. A single file becomes `to`, or goes into it if that is a folder and
/// the file has a name.
pub async fn store(talk: &mut Conversation, home: &Path, to: &str, folder: bool) -> Result<Answer, String> {
    let target = home.join(to);
    let into = folder || to.ends_with(std::path::is_separator) || target.is_dir();
    if into {
        std::fs::create_dir_all(&target).map_err(|why| format!("cannot make {}: {why}", target.display()))?;
    }
    let place = |name: &[u8]| if into && !name.is_empty() { files::within(&target, name) } else { Ok(target.clone()) };
    files::receive(talk, place, |mode| mode, Clash::Replace)
        .await
        .map(|()| Answer::Nothing)
        .map_err(|why| why.to_string())
}

pub async fn gather(talk: &mut Conversation, home: PathBuf, pattern: String) -> Result<Answer, String> {
    let found = tokio::task::spawn_blocking(move || pattern::matching(&home, &pattern)).await;
    files::send(talk, found.map_err(|why| why.to_string())??).await.map(|()| Answer::Nothing)
}

pub fn memo(folder: &Path, replacement: Option<String>) -> Result<Answer, String> {
    let path = folder.join(".downbeat-prepared");
    if let Some(text) = replacement {
        std::fs::write(&path, text).map_err(|why| format!("cannot write {}: {why}", path.display()))?;
    }
    Ok(Answer::Text(std::fs::read_to_string(path).unwrap_or_default()))
}
