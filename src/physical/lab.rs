//! `downbeat lab`.

use std::path::{Path, PathBuf};

use downbeat_core::{ComponentId, ExitCode, Lab, Nanos};
use downbeat_diagnostic::Sources;
use downbeat_protocol::keys::{AGENT_FILE, CONDUCTOR_FILE, Keys};
use downbeat_proxy::status::{self, Status};
use downbeat_run::{Access, add_file, mistakes};
use downbeat_stage::block_on;
use serde_json::json;

use crate::flags::AccessFlags;
use crate::{Failure, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Makes the keys with which a lab's conductors and agents know each other.
    Keys {
        /// The folder for them.
        #[arg(default_value = "keys")]
        dir: PathBuf,
    },
    /// Installs and starts the agent on every machine, over ssh.
    Deploy {
        #[command(flatten)]
        lab: LabFlags,
        #[command(flatten)]
        access: AccessFlags,
    },
    /// Shows who answers, with their version, their clock and the run that holds them.
    Status {
        #[command(flatten)]
        lab: LabFlags,
        /// The folder that `lab keys` made.
        #[arg(long, value_name = "DIR", default_value = "keys")]
        keys: PathBuf,
        /// Prints it as JSON.
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct LabFlags {
    /// The lab file.
    #[arg(long)]
    lab: PathBuf,
    /// Only this group or component of the lab.
    #[arg(long, value_name = "GROUP", default_value = "all")]
    only: String,
}

impl Command {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let all_well = match self {
            Self::Keys { dir } => make_keys(&dir)?,
            Self::Deploy { lab, access } => deploy(&lab.read()?, &access.access())?,
            Self::Status { lab, keys, json } => show_status(&lab.read()?, &keys, json)?,
        };
        Ok(if all_well { ExitCode::Success } else { ExitCode::Unavailable })
    }
}

impl LabFlags {
    /// The lab, with agents on the chosen components only.
    fn read(&self) -> Result<Lab, Failure> {
        let mut sources = Sources::default();
        let file = add_file(&mut sources, &self.lab, "lab")?;
        let read = downbeat_lab::read(&sources, file, "lab", &[]);
        let mut lab = read.lab.ok_or_else(|| mistakes(&sources, &read.diagnostics))?;
        let chosen = lab.groups.get(&*self.only).cloned();
        let chosen = chosen.ok_or_else(|| Failure::Input(format!("the lab has no group named `{}`", self.only)))?;
        for id in lab.ids().filter(|id| !chosen.contains(id)) {
            lab.components[id.index()].machine = Default::default();
        }
        if lab.components.iter().all(|component| component.machine.agent.is_none()) {
            return Err(Failure::Input(format!("{} gives no `agent` for `{}`", self.lab.display(), self.only)));
        }
        Ok(lab)
    }
}

fn make_keys(dir: &Path) -> Result<bool, Failure> {
    Keys::generate().save(dir).map_err(|why| Failure::Input(why.to_string()))?;
    let (conductor, agent) = (dir.join(CONDUCTOR_FILE), dir.join(AGENT_FILE));
    output::line(format_args!("{}: commands every machine in the lab; keep it secret", conductor.display()));
    output::line(format_args!("{}: goes on every machine; `downbeat lab deploy` puts it there", agent.display()));
    Ok(true)
}

fn deploy(lab: &Lab, access: &Access) -> Result<bool, Failure> {
    let (mut deployed, mut failed) = (0, Vec::new());
    block_on(access.deployer()?.deploy(lab, |target, result| {
        let name = &*lab[target.component].name;
        if result.is_ok() {
            deployed += 1
        } else {
            failed.push(name)
        }
        output::line(format_args!("{name}: {}", result.unwrap_or_else(|why| format!("FAILED: {why}"))));
    }))?;
    failed.sort();
    output::line(format_args!("{deployed} deployed, {} failed {}", failed.len(), failed.join(" ")).to_string().trim());
    Ok(failed.is_empty())
}

fn show_status(lab: &Lab, keys: &Path, as_json: bool) -> Result<bool, Failure> {
    let statuses = block_on(status::of_lab(lab, keys))?;
    let name = |id: &ComponentId| &*lab[*id].name;
    if as_json {
        let each = statuses.iter().map(|(id, status)| match status {
            Ok(Status { host, holder }) => {
                json!({"component": name(id), "answers": true, "host": host, "held_by": holder})
            }
            Err(why) => json!({"component": name(id), "answers": false, "error": why}),
        });
        output::json(&each.collect::<Vec<_>>());
    } else {
        let width = statuses.iter().map(|(id, _)| name(id).chars().count()).fold("component".len(), usize::max);
        let row = |[name, version, clock, state]: [&str; 4]| {
            output::line(format_args!("{name:width$}  {version:8}  {clock:22}  {state}"));
        };
        row(["component", "version", "clock offset", "state"]);
        for (id, status) in &statuses {
            match status {
                Ok(Status { host, holder }) => {
                    let micros = |time: Option<Nanos>| Nanos::micros(time.unwrap_or_default().0 / 1000);
                    let clock = format!("{} ± {}", micros(host.clock_offset), micros(host.clock_error));
                    let state = holder.as_ref().map_or("free".into(), |holder| format!("held by {holder}"));
                    row([name(id), host.agent_version.as_deref().unwrap_or("-"), &clock, &state]);
                }
                Err(why) => row([name(id), "-", "-", &format!("no answer: {why}")]),
            }
        }
    }
    Ok(statuses.iter().all(|(_, status)| status.is_ok()))
}
