//! Installs the agent, its key and a service definition, over the system's ssh.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use downbeat_core::{ComponentId, Lab};
use downbeat_protocol::keys::{AGENT_FILE, CONDUCTOR_FILE, Key};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::status;

const SCRIPT: &str = include_str!("install.sh");
const AT_ONCE: usize = 16;
const INSTALL: Duration = Duration::from_secs(15 * 60);
const START: Duration = Duration::from_secs(15);

pub struct Deployer {
    /// The folder of the lab's keys.
    pub keys: PathBuf,
    /// The program to install.
    pub binary: PathBuf,
    pub ssh_config: Option<PathBuf>,
}

/// One agent to install.
pub struct Target {
    pub component: ComponentId,
    address: String,
    destination: String,
    listen: String,
}

impl Target {
    pub(crate) fn of(lab: &Lab, component: ComponentId) -> Option<Self> {
        let machine = &lab[component].machine;
        let address = machine.agent.clone()?;
        let (host, port) = address.rsplit_once(':')?;
        let listen = format!("{}:{port}", if host.starts_with('[') { "[::]" } else { "0.0.0.0" });
        let destination = machine.ssh.clone().unwrap_or_else(|| host.trim_matches(['[', ']']).to_owned());
        Some(Self { component, destination, listen, address })
    }
}

impl Deployer {
    /// Installs every agent of the lab once. `done` hears how each was started, or why it was not.
    pub async fn deploy(&self, lab: &Lab, mut done: impl FnMut(&Target, Result<String, String>)) -> Result<(), Error> {
        let connector = Key::read(self.keys.join(CONDUCTOR_FILE))?.connector()?;
        Key::read(self.keys.join(AGENT_FILE))?.acceptor()?;
        self.binary.metadata().map_err(|why| Error::Input(format!("cannot read {}: {why}", self.binary.display())))?;
        let mut seen = BTreeSet::new();
        let targets =
            lab.ids().filter_map(|id| Target::of(lab, id)).filter(|target| seen.insert(target.address.clone()));
        let each = futures_util::stream::iter(targets).map(async |target| {
            let endpoint = Endpoint::Remote { address: target.address.clone(), connector: connector.clone() };
            let result = self.replace(&target, &endpoint).await;
            (target, result)
        });
        let mut each = std::pin::pin!(each.buffer_unordered(AT_ONCE));
        while let Some((target, result)) = each.next().await {
            done(&target, result);
        }
        Ok(())
    }

    async fn replace(&self, target: &Target, endpoint: &Endpoint) -> Result<String, String> {
        let turn = Semaphore::new(1);
        if let Ok(status::Status { holder: Some(holder), .. }) = status::of(endpoint, &turn).await {
            return Err(format!("left alone, since it is held by {holder}"));
        }
        let how = self.install(target, "").await?;
        let deadline = Instant::now() + START;
        while let Err(why) = status::of(endpoint, &turn).await {
            if Instant::now() > deadline {
                return Err(format!("{how}, but it does not answer: {why}"));
            }
            sleep(Duration::from_millis(100)).await;
        }
        Ok(how)
    }

    /// Refuses while the machine is still in `old_boot`. The key travels on standard input, where no other user
    /// can see it.
    pub(crate) async fn install(&self, target: &Target, old_boot: &str) -> Result<String, String> {
        let key = Key::read(self.keys.join(AGENT_FILE)).map_err(|why| why.to_string())?;
        let unreadable = |why| format!("cannot read {}: {why}", self.binary.display());
        let mut binary = tokio::fs::File::open(&self.binary).await.map_err(unreadable)?;
        let size = binary.metadata().await.map_err(unreadable)?.len().to_string();
        let remote = shlex::try_join(["sh", "-c", SCRIPT, "install", &target.listen, &size, old_boot]);
        let mut ssh = Command::new("ssh");
        ssh.args(self.ssh_config.iter().flat_map(|path| ["-F".as_ref(), path.as_os_str()]));
        ssh.args(["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=10", "--"]);
        ssh.arg(&target.destination).arg(remote.map_err(|why| why.to_string())?);
        ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut ssh = ssh.spawn().map_err(|why| format!("cannot run ssh: {why}"))?;
        let mut stdin = ssh.stdin.take().expect("it is piped");
        // If this fails, ssh says why.
        let feed = async move {
            stdin.write_all(format!("{}\n.\n", key.text.trim_end()).as_bytes()).await?;
            tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(1 << 20, &mut binary), &mut stdin).await
        };
        let ended = timeout(INSTALL, async { tokio::join!(feed, ssh.wait_with_output()).1 }).await;
        let output = ended.map_err(|_| "ssh took too long")?.map_err(|why| format!("cannot run ssh: {why}"))?;
        let last_line = |bytes| String::from_utf8_lossy(bytes).trim().lines().last().unwrap_or("ssh failed").to_owned();
        if output.status.success() { Ok(last_line(&output.stdout)) } else { Err(last_line(&output.stderr)) }
    }
}
