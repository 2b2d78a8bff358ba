//! hostapd's control socket.

mod config;
mod keys;
mod status;

use std::path::{Path, PathBuf};
use std::time::Duration;

use downbeat_protocol::Claim;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use self::config::Config;
pub use self::keys::{Found, Key, Keys, LIMIT, Tuning};
pub use self::status::Status;
use super::transport;

const SOCKETS: &str = "/var/run/hostapd";
/// For the scans that come before it starts. The check for radar comes on top.
const STARTING: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Serialize, Deserialize)]
pub struct Hostapd {
    socket: PathBuf,
}

impl Hostapd {
    /// The lab file names its control socket, or else the interface whose socket is in the usual place.
    pub fn of(claim: &Claim) -> Result<Self, String> {
        let socket = match (&claim.hostapd, &claim.interface) {
            (Some(socket), _) => socket.into(),
            (None, Some(interface)) => Path::new(SOCKETS).join(interface),
            (None, None) if claim.gear => return Err("it has no `hostapd` in the lab file".into()),
            (None, None) => {
                let sockets = std::fs::read_dir(SOCKETS).into_iter().flatten().flatten().map(|entry| entry.path());
                let first = sockets.filter(|socket| !socket.ends_with("global")).min();
                first.ok_or(format!("cannot reach its hostapd: there is no socket in {SOCKETS}; give it `hostapd`"))?
            }
        };
        Ok(Self { socket })
    }

    /// That of one network of the same radio, if it has a socket.
    pub fn sibling(&self, interface: &str) -> Option<Self> {
        Some(Self { socket: self.socket.with_file_name(interface) }).filter(|sibling| sibling.socket.exists())
    }

    async fn ask(&self, command: &str) -> Result<(String, Option<i32>), String> {
        let reply = transport::control(&self.socket, command).await;
        reply.map_err(|why| format!("cannot reach its hostapd at {}: {why}", self.socket.display()))
    }

    /// Says whether hostapd accepted it.
    pub async fn command(&self, command: &str) -> Result<bool, String> {
        Ok(self.ask(command).await?.0.trim() == "OK")
    }

    pub async fn set(&self, key: &str, value: &str) -> Result<(), String> {
        let accepted = self.command(&format!("SET {key} {value}")).await?;
        accepted
            .then_some(())
            .ok_or(format!("hostapd refused `{key}={value}`; it may be too old, or built without that"))
    }

    pub async fn status(&self) -> Result<Status, String> {
        Ok(Status::parse(&self.ask("STATUS").await?.0))
    }

    /// Waits until the radio is either on or off.
    pub async fn settled(&self) -> Result<Status, String> {
        let start = Instant::now();
        loop {
            let status = self.status().await?;
            let radar = Duration::from_secs(status.number("cac_time_seconds").unwrap_or(0));
            match status.get("state").unwrap_or_default() {
                "ENABLED" | "DISABLED" | "NO_IR" => return Ok(status),
                state if start.elapsed() > STARTING + radar => {
                    return Err(format!("hostapd is stuck in state {state}"));
                }
                _ => sleep(POLL).await,
            }
        }
    }

    pub async fn find(&self) -> Result<Found, String> {
        let status = self.settled().await?;
        let (security, process) = self.ask("GET_CONFIG").await?;
        let config = process.and_then(|process| Config::of(process, &status));
        let key_management = Status::parse(&security).get("key_mgmt").unwrap_or_default().to_owned();
        Ok(Found { status, config, key_management })
    }
}
