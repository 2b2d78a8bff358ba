//! `downbeat agent`.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use downbeat_agent::{Config, Error, Exit, REBOOT, Reach};
use downbeat_core::ExitCode;
use downbeat_protocol::keys::{AGENT_FILE, Key};

use crate::{Failure, output};

#[derive(clap::Args)]
pub struct Flags {
    /// Where it listens for conductors.
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "0.0.0.0:7470")]
    listen: SocketAddr,
    /// The folder that holds agent.pem.
    #[arg(long, value_name = "DIR", default_value = "keys")]
    keys: PathBuf,
    /// Where it keeps a working folder for each component.
    #[arg(long, value_name = "DIR", default_value = "downbeat-work")]
    dir: PathBuf,
    /// The shell script that `reboot()` runs.
    #[arg(long, value_name = "SCRIPT", default_value = REBOOT)]
    reboot_command: String,
    /// For `run --local`.
    #[arg(long, hide = true)]
    throwaway: bool,
    /// Only cleans up after agents that were killed.
    #[arg(long, hide = true)]
    recover: bool,
    /// For `run --mixed`: moves into a network namespace, as the component with this name and address.
    #[arg(long, hide = true, requires = "throwaway", value_name = "NAME=ADDRESS")]
    emulate: Option<String>,
    #[arg(skip)]
    bound: Option<TcpListener>,
}

impl Flags {
    /// A process can only change its namespaces while it has one thread.
    pub fn prepare(&mut self) -> Result<(), Failure> {
        if let Some(component) = &self.emulate {
            // The socket stays in the conductor's network, so commands never cross the model.
            let bound = TcpListener::bind(self.listen);
            self.bound = Some(bound.map_err(|why| Failure::Lab(Error::Listen(self.listen, why).to_string()))?);
            if !downbeat_mixed::enter_namespace(component, &self.dir) {
                // The conductor has been told why, and says so once for all its agents.
                std::process::exit(ExitCode::Unavailable.number().into());
            }
        }
        Ok(())
    }
}

pub fn run(
    Flags { listen, keys, dir, reboot_command, throwaway, recover, bound, .. }: Flags,
) -> Result<ExitCode, Failure> {
    let failure = |error| match error {
        Error::Key(_) => Failure::Input(error.to_string()),
        _ => Failure::Lab(error.to_string()),
    };
    if recover {
        return downbeat_agent::recover(&dir).map(|()| ExitCode::Success).map_err(failure);
    }
    for (name, value) in downbeat_agent::inherited_variables(&downbeat_run::this_program()?, &dir) {
        // SAFETY: the only other thread is the main one, which is waiting for this one to end.
        #[allow(unsafe_code)]
        unsafe {
            std::env::set_var(name, value);
        }
    }
    let config = Config {
        listen,
        bound,
        key: Key::read(keys.join(AGENT_FILE)).map_err(|why| failure(why.into()))?,
        reach: if throwaway { Reach::Throwaway } else { Reach::Machine { reboot: reboot_command } },
        recovery: vec![
            downbeat_run::this_program()?.into(),
            "agent".into(),
            "--recover".into(),
            "--dir".into(),
            (&dir).into(),
        ],
        folder: dir.clone(),
    };
    let ready = |address| output::line(format_args!("listening on {address}"));
    if downbeat_agent::serve(config, ready).map_err(failure)? == Exit::InputClosed {
        downbeat_proxy::local::discard(&dir);
    }
    Ok(ExitCode::Success)
}
