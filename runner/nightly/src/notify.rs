//! The plan's `notify` command.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::plan::Heading;

const LIMIT: Duration = Duration::from_secs(300);

/// Runs it in the plan's folder with `message` as its input and these variables, or says why that failed.
pub fn notify(plan: &Heading, message: &str, variables: &[(&str, String)]) -> Result<(), String> {
    let Some((program, arguments)) = plan.notify.split_first() else { return Ok(()) };
    let run = || {
        let mut input = tempfile::tempfile()?;
        writeln!(input, "{message}")?;
        input.rewind()?;
        let folder = std::path::absolute(Path::new(".").join(&plan.folder))?;
        let mut command = Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
        command.args(arguments).envs(variables.iter().cloned()).current_dir(folder);
        let mut child = command.stdin(input).stdout(std::io::stderr()).spawn()?;
        let began = Instant::now();
        while child.try_wait()?.is_none() && began.elapsed() < LIMIT {
            std::thread::sleep(Duration::from_millis(20));
        }
        let status = child.try_wait()?;
        if status.is_none() {
            child.kill().and_then(|()| child.wait())?;
        }
        std::io::Result::Ok(status)
    };
    match run() {
        Ok(Some(status)) if status.success() => Ok(()),
        Ok(Some(status)) => Err(format!("`{program}` ended with {status}")),
        Ok(None) => Err(format!("`{program}` was stopped after {} s", LIMIT.as_secs())),
        Err(why) => Err(format!("cannot run `{program}`: {why}")),
    }
}
