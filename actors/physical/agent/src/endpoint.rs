//! Where the processes that a score started reach their run: a loopback port, opened for the first of them.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use downbeat_http::{Refusal, Request, Response, TOKEN_VARIABLE, URL_VARIABLE, answer, read_steer};
use downbeat_protocol::JobId;
use tokio::net::TcpListener;

use crate::callers::Callers;

const NOT_ALLOWED: &str = "a process may only log, record, set its status, get, lock, unlock and publish";

#[derive(Default)]
pub struct Endpoint {
    /// Empty on a machine whose loopback is down, where processes still run.
    url: OnceCell<String>,
    members: RefCell<Vec<Weak<Callers>>>,
}

impl Endpoint {
    /// Answers one member's processes, until its end.
    pub fn serve(&self, callers: &Rc<Callers>) {
        let mut members = self.members.borrow_mut();
        members.retain(|member| member.strong_count() > 0);
        members.push(Rc::downgrade(callers));
    }

    /// What tells a job's process where to ask.
    pub fn variables(self: &Rc<Self>, callers: &Callers, job: JobId) -> [(&'static str, String); 2] {
        let url = self.url.get_or_init(|| open(self.clone()).unwrap_or_default());
        [(URL_VARIABLE, url.clone()), (TOKEN_VARIABLE, callers.token_of(job))]
    }
}

/// What an agent's own environment needs for its processes to inherit: `program` on the `PATH`, and no web proxy
/// between them and the endpoint. With a `PATH` set for each process instead, the standard library would have to fork.
pub fn inherited_variables(program: &Path, folder: &Path) -> Vec<(&'static str, OsString)> {
    let get = std::env::var_os;
    let path = get("PATH").unwrap_or("/usr/bin:/bin".into());
    let path = std::env::join_paths(std::env::split_paths(&path).chain(folder_with_downbeat(program, folder)));
    let mut variables = Vec::from_iter(path.map(|path| ("PATH", path)));
    variables.push(("DOWNBEAT_PROGRAM", program.into()));
    if ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].into_iter().any(|name| get(name).is_some()) {
        let mut spared = get("no_proxy").or_else(|| get("NO_PROXY")).unwrap_or_default();
        if spared != "*" {
            spared.push(if spared.is_empty() { "127.0.0.1" } else { ",127.0.0.1" });
        }
        variables.extend([("no_proxy", spared.clone()), ("NO_PROXY", spared)]);
    }
    variables
}

/// The program's own folder. If it goes by another name, as a download may, a link to it is kept in `folder`.
fn folder_with_downbeat(program: &Path, folder: &Path) -> Option<PathBuf> {
    let name = format!("downbeat{}", std::env::consts::EXE_SUFFIX);
    if program.ends_with(&name) {
        return program.parent().map(Into::into);
    }
    let bin = std::path::absolute(folder.join(".bin")).ok()?;
    let _ = std::fs::remove_file(bin.join(&name));
    std::fs::create_dir_all(&bin).and_then(|()| downbeat_platform::link_file(program, &bin.join(name))).ok()?;
    Some(bin)
}

fn open(endpoint: Rc<Endpoint>) -> std::io::Result<String> {
    let listener = TcpListener::from_std(downbeat_http::bind(0)?)?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::task::spawn_local(downbeat_http::serve(listener, async move |request| handle(&endpoint, request).await));
    Ok(url)
}

async fn handle(endpoint: &Endpoint, request: Request) -> Result<Response, Refusal> {
    let known = |member: Rc<Callers>| Some((member.job_of(request.token())?, member));
    let caller = endpoint.members.borrow().iter().filter_map(Weak::upgrade).find_map(known);
    let (job, member) = caller.ok_or_else(Refusal::stranger)?;
    if request.method() != downbeat_http::Method::POST {
        return Err(Refusal::forbidden(&format!("{NOT_ALLOWED}, each with a POST")));
    }
    let steer = read_steer(request).await?;
    if !steer.is_for_processes() {
        return Err(Refusal::forbidden(NOT_ALLOWED));
    }
    answer(member.ending.run_until_cancelled(member.ask(job, steer)).await.ok_or_else(Refusal::over)?)
}
