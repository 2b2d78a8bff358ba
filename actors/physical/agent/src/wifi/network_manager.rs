//! NetworkManager, which reverses whatever is done behind its back. Nothing here outlasts a reboot, or touches a profile.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::tool::{self, words};

/// Of `NMDeviceState`.
const UNMANAGED: u32 = 10;
const DISCONNECTED: u32 = 30;
/// How long it may take to make a device ready.
const READY: Duration = Duration::from_secs(30);

/// One device that it manages.
#[derive(Clone, Serialize, Deserialize)]
pub struct NetworkManager {
    interface: String,
    /// The UUID of the profile that was active.
    profile: Option<String>,
}

impl NetworkManager {
    pub async fn of(interface: &str) -> Option<Self> {
        let mut it = Self { interface: interface.into(), profile: None };
        // The folder stays when it has stopped.
        if !Path::new("/run/NetworkManager").exists() || it.state().await.ok()? <= UNMANAGED {
            return None;
        }
        let active = tool::run(&words("nmcli -g UUID,DEVICE connection show --active", &[])).await.unwrap_or_default();
        let ours = active.lines().filter_map(|line| line.split_once(':')).find(|(_, device)| *device == interface);
        it.profile = ours.map(|(uuid, _)| uuid.to_owned());
        Some(it)
    }

    /// `{}` stands for the interface.
    async fn run(&self, line: &str) -> Result<String, String> {
        tool::run(&words(line, &[&self.interface])).await
    }

    async fn state(&self) -> Result<u32, String> {
        let said = self.run("nmcli -g GENERAL.STATE device show {}").await?;
        said.split(' ').next().and_then(|code| code.parse().ok()).ok_or(format!("nmcli gave the state {said:?}"))
    }

    pub async fn let_go(&self) -> Result<(), String> {
        self.run("nmcli device set {} managed no").await?;
        self.until(|state| state <= UNMANAGED).await
    }

    pub async fn take_back(&self) -> Result<(), String> {
        self.run("nmcli device set {} managed yes").await?;
        self.until(|state| state >= DISCONNECTED).await
    }

    async fn until(&self, is_ready: impl Fn(u32) -> bool) -> Result<(), String> {
        let deadline = Instant::now() + READY;
        loop {
            match self.state().await? {
                state if is_ready(state) => return Ok(()),
                state if Instant::now() > deadline => {
                    return Err(format!("NetworkManager kept its radio in state {state}"));
                }
                _ => sleep(Duration::from_millis(200)).await,
            }
        }
    }

    pub async fn disconnect(&self) -> Result<(), String> {
        self.run("nmcli device set {} autoconnect no").await?;
        if self.state().await? > DISCONNECTED {
            self.run("nmcli device disconnect {}").await?;
        }
        Ok(())
    }

    pub async fn reconnect(&self) -> Result<(), String> {
        self.run("nmcli device set {} autoconnect yes").await?;
        self.prompt().await
    }

    /// Starts to connect, unless it is at that already. By itself it may not look again for minutes.
    pub async fn prompt(&self) -> Result<(), String> {
        match &self.profile {
            Some(uuid) if self.state().await? == DISCONNECTED => {
                let up = words("nmcli --wait 0 connection up uuid {} ifname {}", &[uuid, &self.interface]);
                tool::run(&up).await.map(drop)
            }
            _ => Ok(()),
        }
    }
}
