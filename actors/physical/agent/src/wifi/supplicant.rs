//! wpa_supplicant's control socket. It is used under NetworkManager too, which cannot choose an access point without
//! changing a profile.

use std::path::Path;

use downbeat_core::radio::Standard;
use downbeat_protocol::Mac;

use super::hostapd::Status;
use super::transport;

const SOCKETS: &str = "/var/run/wpa_supplicant";

pub struct Supplicant<'a>(pub &'a str);

impl Supplicant<'_> {
    async fn ask(&self, command: &str) -> Result<String, String> {
        let socket = Path::new(SOCKETS).join(self.0);
        let reply = transport::control(&socket, command).await.map_err(|why| {
            format!("cannot reach wpa_supplicant at {}: {why}; its option -O {SOCKETS} opens that", socket.display())
        });
        Ok(reply?.0)
    }

    /// Says whether it was accepted.
    pub async fn command(&self, command: &str) -> Result<bool, String> {
        Ok(self.ask(command).await?.trim() == "OK")
    }

    /// It has the form of hostapd's.
    pub async fn status(&self) -> Result<Status, String> {
        Ok(Status::parse(&self.ask("STATUS").await?))
    }

    /// What the last scans saw of an access point.
    pub async fn seen(&self, bssid: Mac) -> Result<Status, String> {
        Ok(Status::parse(&self.ask(&format!("BSS {bssid}")).await?))
    }

    /// With no frequency, it looks at all. The kernel forgets what it saw before. With `joins`, it then moves to the
    /// access point that it likes best. Says whether the scan began.
    pub async fn scan(&self, frequencies: &[u32], joins: bool) -> Result<bool, String> {
        let list = frequencies.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        let (kind, list) =
            (if joins { "" } else { " TYPE=ONLY" }, if list.is_empty() { list } else { format!(" freq={list}") });
        self.command(&format!("SCAN{kind} only_new=1{list}")).await
    }

    /// The standard that it agreed on, where its configuration may have held it back.
    pub async fn held_to(&self) -> Option<Standard> {
        match self.status().await.ok()?.get("wifi_generation")? {
            "4" => Some(Standard::N),
            "5" => Some(Standard::Ac),
            _ => None,
        }
    }
}
