//! Asks a lab's agents how they are, without taking them.

use std::path::Path;

use downbeat_core::record::Host;
use downbeat_core::{ComponentId, Lab};
use downbeat_protocol::keys::{CONDUCTOR_FILE, Key};
use futures_util::future::join_all;
use tokio::sync::Semaphore;

use crate::clock::Epoch;
use crate::endpoint::{self, Endpoint, agent_of};
use crate::error::Error;
use crate::lease;

const CLOCKS_AT_ONCE: usize = 4;

pub struct Status {
    pub host: Host,
    /// The run that holds it, in words.
    pub holder: Option<String>,
}

/// For each component that an agent acts for, in the lab's order: its status, or why there is none.
pub async fn of_lab(lab: &Lab, keys: &Path) -> Result<Vec<(ComponentId, Result<Status, String>)>, Error> {
    downbeat_platform::raise_open_files();
    let (connector, turns) = (Key::read(keys.join(CONDUCTOR_FILE))?.connector()?, Semaphore::new(CLOCKS_AT_ONCE));
    let each = lab
        .ids()
        .filter_map(|id| Some((id, agent_of(lab, id)?.clone())))
        .map(async |(id, address)| (id, of(&Endpoint::Remote { address, connector: connector.clone() }, &turns).await));
    Ok(join_all(each).await)
}

pub(crate) async fn of(endpoint: &Endpoint, turns: &Semaphore) -> Result<Status, String> {
    let mut connection = endpoint.dial().await?;
    let _turn = turns.acquire().await;
    let clock = endpoint::read_clock(&mut connection, &Epoch::new()).await?;
    let (host, holder) = endpoint::ask_status(&mut connection).await?;
    Ok(Status { host: clock.describe(host), holder: holder.as_ref().map(lease::who) })
}
