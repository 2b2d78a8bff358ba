//! Finds and kills the processes that left their tree, such as daemons, by a mark in their environment.

use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::os;

/// The environment variable that says whose a process is.
pub const MARK: &str = "DOWNBEAT_TREE";

/// A process may fork while it is being killed, so the search repeats.
const ROUNDS: usize = 50;
const PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// This process's descendants that carry the mark.
    Marked,
    /// Also its descendants that have shed the mark, where the system can list them.
    Descendants,
    /// Any process that carries the mark: for those of an agent that has died.
    Machine,
}

/// Kills every process whose mark starts with `prefix`, with its descendants.
pub async fn sweep(prefix: &str, reach: Reach) {
    let entry = format!("{MARK}={prefix}");
    for _ in 0..ROUNDS {
        if kill_once(entry.as_bytes(), reach) == 0 {
            return;
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn kill_once(entry: &[u8], reach: Reach) -> usize {
    let ours = if reach == Reach::Machine { None } else { os::descendants() };
    let ours: Option<Vec<Pid>> = ours.map(|pids| pids.into_iter().map(Pid::from_u32).collect());
    if ours.as_ref().is_some_and(Vec::is_empty) {
        return 0;
    }
    let Ok(mut system) = System::new() else { return 0 };
    system.refresh_processes_specifics(
        ours.as_deref().map_or(ProcessesToUpdate::All, ProcessesToUpdate::Some),
        true,
        ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always),
    );
    let marked = |process: &Process| process.environ().iter().any(|pair| pair.as_encoded_bytes().starts_with(entry));
    // Windows keeps the number of a dead parent, which a younger process may since have taken.
    let parent = |child: &&Process| system.process(child.parent()?).filter(|p| p.start_time() <= child.start_time());
    let all = reach == Reach::Descendants && ours.is_some();
    let doomed = |process| all || std::iter::successors(Some(process), parent).take(64).any(marked);
    let alive = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    alive.filter(|&process| doomed(process) && process.kill()).count()
}
