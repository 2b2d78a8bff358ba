//! The routes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use downbeat_core::steer::{Snapshot, Steer};
use downbeat_http::{Method, Refusal, Request, Response, StatusCode, answer, json, page, read_steer};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::Question;
use crate::board::Board;
use crate::log::{Page, Query};

/// The longest wait for the conductor, which may be writing a report.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long a query waits for a line, and how often it looks. Looking costs the conductor less than waking would.
const LONG_POLL: Duration = Duration::from_secs(20);
const GLANCE: Duration = Duration::from_millis(100);

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The same for every run, and so open to all.
const FILES: &[(&str, &str, &str)] = &[
    ("/", HTML, include_str!("../page/index.html")),
    ("/report.css", CSS, include_str!("../../../analysis/report/src/page/style.css")),
    ("/live.css", CSS, include_str!("../page/live.css")),
    ("/live.js", SCRIPT, include_str!("../page/live.js")),
    ("/parts.js", SCRIPT, include_str!("../page/parts.js")),
    ("/chart.js", SCRIPT, include_str!("../page/chart.js")),
];

pub async fn handle(board: &Arc<Board>, request: Request) -> Result<Response, Refusal> {
    let is_get = request.method() == Method::GET;
    if let Some((_, media_type, text)) = FILES.iter().find(|(path, ..)| is_get && *path == request.path()) {
        return Ok(page(media_type, text));
    }
    if !board.token.admits(request.token()) {
        return Err(Refusal::stranger());
    }
    match request.path() {
        "/api/status" if is_get => Ok(json(&board.status(look(board).await?))),
        "/api/locks" if is_get => Ok(json(&look(board).await?.resources)),
        "/api/score" if is_get => Ok(json(&board.files)),
        "/api/logs" if is_get => Ok(json(&logs(board, request.query()).await?)),
        "/api/utilization" if is_get => {
            let mut latest = board.latest();
            latest.watched = Some(Instant::now());
            let series = latest.usage.busiest(&board.lab);
            drop(latest);
            Ok(json(&series))
        }
        _ => match read_steer(request).await? {
            Steer::Status { .. } => Err(Refusal::bad("only a process that the score started has a status to set")),
            steer => answer(ask(board, |reply| Question::Steer(steer, reply)).await?),
        },
    }
}

async fn ask<T>(board: &Board, question: impl FnOnce(oneshot::Sender<T>) -> Question) -> Result<T, Refusal> {
    let (reply, replied) = oneshot::channel();
    let asked = async {
        board.asking.send(question(reply)).await.ok()?;
        replied.await.ok()
    };
    let busy = |_| Refusal(StatusCode::SERVICE_UNAVAILABLE, "the run is too busy to answer; nothing changed".into());
    timeout(PATIENCE, asked).await.map_err(busy)?.ok_or_else(Refusal::over)
}

async fn look(board: &Board) -> Result<Snapshot, Refusal> {
    ask(board, Question::Look).await.or_else(|refusal| board.last.get().cloned().ok_or(refusal))
}

async fn logs(board: &Arc<Board>, query: &str) -> Result<Page, Refusal> {
    let mut query: Query = serde_urlencoded::from_str(query).map_err(Refusal::bad)?;
    let began = Instant::now();
    loop {
        let lab = board.lab.components.iter();
        let lab = lab.map(|one| (one.name.to_string(), one.kind, one.groups.iter().map(|g| g.to_string()).collect()));
        let (filter, last) = (query.filter(lab).map_err(Refusal::bad)?, query.last.take());
        let (shared, ended) = (board.clone(), board.verdict.get().is_some());
        let page = tokio::task::spawn_blocking(move || shared.history.page(filter, last)).await;
        let page = page.map_err(|_| Refusal::over())?;
        let page = page.map_err(|why| Refusal(StatusCode::INTERNAL_SERVER_ERROR, why.to_string()))?;
        if query.wait {
            board.latest().watched = Some(Instant::now());
        }
        if !query.wait || ended || !page.lines.is_empty() || began.elapsed() > LONG_POLL {
            return Ok(Page { ended, ..page });
        }
        query.from = page.next;
        sleep(GLANCE).await;
    }
}
