//! Runs the system's own programs, such as `tc` and `nmcli`.

use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use downbeat_platform::Group;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

/// A program and its arguments.
pub type Tool = Vec<String>;

const TIME: Duration = Duration::from_secs(45);
const OUTPUT: u64 = 4 << 20;

/// Splits `line` at spaces, and then puts `values` in place of each `{}`, so that a value stays one word.
pub fn words(line: &str, values: &[&str]) -> Tool {
    let mut values = values.iter();
    line.split(' ').map(|word| if word == "{}" { values.next().unwrap_or(&word) } else { word }.to_owned()).collect()
}

/// Gives its standard output.
pub async fn run(tool: &[String]) -> Result<String, String> {
    let Some((program, args)) = tool.split_first() else { return Ok(String::new()) };
    let mut command = Command::new(program);
    command.args(args).env("LC_ALL", "C").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut group, pipes) = Group::spawn(command).map_err(|why| match why.kind() {
        ErrorKind::NotFound => format!("the program `{program}` is not installed, or not on the agent's PATH"),
        _ => format!("cannot run `{program}`: {why}"),
    })?;
    let ended =
        tokio::time::timeout(TIME, async { tokio::join!(group.exited(), text(pipes.stdout), text(pipes.stderr)) })
            .await;
    let line = tool.join(" ");
    let (status, stdout, stderr) = ended.map_err(|_| format!("`{line}` hung"))?;
    if status.is_ok_and(|status| status.success()) {
        return Ok(stdout);
    }
    Err(format!("`{line}` said: {}", stderr.lines().chain(stdout.lines().rev()).next().unwrap_or("nothing")))
}

async fn text(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(OUTPUT).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
