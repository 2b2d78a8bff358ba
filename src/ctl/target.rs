//! Which run `ctl` talks to.

use std::path::Path;

use downbeat_http::{Client, StatusCode, TOKEN_VARIABLE, URL_VARIABLE, Unanswered};
use downbeat_live::{Card, live_runs};

use crate::Failure;

/// The live run in `folder`, or within it as a turn of `--rotate` is. Without a folder, it is the one that the
/// environment names, or else the user's only one.
pub fn find(folder: Option<&Path>) -> Result<Option<Card>, Failure> {
    if let (None, Ok(url)) = (folder, std::env::var(URL_VARIABLE)) {
        let token = std::env::var(TOKEN_VARIABLE).unwrap_or_default();
        return Ok(Some(Card { url, token, folder: String::new() }));
    }
    let mut cards = live_runs();
    if let Some(folder) = folder {
        let missing = |why| Failure::Input(format!("cannot read {}: {why}", folder.display()));
        let folder = folder.canonicalize().map_err(missing)?;
        cards.retain(|card| Path::new(&card.folder).starts_with(&*folder.to_string_lossy()));
    }
    if cards.len() > 1 {
        let choices: String = cards.iter().map(|card| format!("\n  --run {}", card.folder)).collect();
        return Err(Failure::Input(format!("{} runs are live; choose one:{choices}", cards.len())));
    }
    Ok(cards.pop())
}

pub fn card(folder: Option<&Path>) -> Result<Card, Failure> {
    find(folder)?.ok_or_else(|| {
        Failure::Lab(match folder {
            Some(folder) => format!("no run of yours is live in {}", folder.display()),
            None => "no run of yours is live on this machine; `ctl logs --run DIR` reads one that is over".into(),
        })
    })
}

pub fn client(folder: Option<&Path>) -> Result<Client, Failure> {
    connect(&card(folder)?)
}

pub fn connect(card: &Card) -> Result<Client, Failure> {
    Client::new(&card.url, &card.token).map_err(Failure::Input)
}

impl From<Unanswered> for Failure {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Refused(status, why) if status.is_client_error() && status != StatusCode::GONE => {
                Self::Input(why)
            }
            Unanswered::Refused(_, why) | Unanswered::Unreachable(why) => Self::Lab(why),
        }
    }
}
