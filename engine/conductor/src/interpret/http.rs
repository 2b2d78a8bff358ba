//! `http`: a real call where both ends can make one, and otherwise a request to the model.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use downbeat_core::record::{Mode, Origin};
use downbeat_core::{Bytes, ComponentId, Nanos};
use downbeat_diagnostic::Span;
use downbeat_operations::{HttpCall, HttpFailure, HttpMeasures, HttpPhase, HttpRequest};
use downbeat_operations::{Op, Presence, RequestOp, Responder, Service};
use downbeat_score::library::{Arguments, Hosts, Http, shown_url};
use downbeat_score::{Doubt, Record, Value};

use super::call::CallTotals;
use super::request::Asked;
use crate::context::{Context, FailureKind, Flow, Unwind};
use crate::runtime::Urgency;

/// Guesses: the bytes of a request's head beyond its URL and the score's headers, and those of a response's head.
const REQUEST_HEAD: u64 = 60;
const RESPONSE_HEAD: u64 = 200;
/// A guess at a call that no model carries.
const NOMINAL: Nanos = Nanos::millis(10);
/// What a server says whose queue is full.
const UNAVAILABLE: u16 = 503;

/// A call as a model makes it.
pub(super) struct Modelled {
    /// Heads included.
    pub up: Bytes,
    pub down: Bytes,
    /// `None` if the URL names no component, and no fit times the call.
    pub service: Option<Service>,
    /// Whether its time rests on a guess.
    pub is_assumed: bool,
}

/// What came of a call: its status and its value, or why it has none.
type Answered = Result<(u16, Value), (HttpFailure, HttpMeasures)>;

impl Context<'_> {
    /// `is_read` says whether the score makes any use of its value.
    pub(super) async fn http(
        &self,
        arguments: &Arguments,
        is_read: bool,
        totals: &CallTotals,
        span: Span,
    ) -> Flow<Value> {
        let http = match Http::of(arguments, self.run.hosts.get_or_init(|| Hosts::of(self.run.lab)), is_read) {
            // A dry run may have made the URL of output that it only guessed at.
            Err(misuse) if !misuse.by_type && self.is_dry() && self.strand.doubt.get() == Doubt::Guessed => {
                totals.assumed.set(true);
                self.run.sleep_until(self.run.now() + NOMINAL, Urgency::Prompt).await;
                return Ok(Value::Unknown);
            }
            http => self.at(span, http)?,
        };
        let (origin, path) = shown_url(arguments.text("url").expect("it is required"));
        let mut asked = Asked::new(self, arguments.builtin, http.request.server);
        (asked.row.method, asked.row.path) = (Some(http.request.method.as_str().into()), Some(path));
        let answered = if self.is_really_called(http.request.server) {
            self.call_really(http.request, &mut asked, arguments, totals, span).await
        } else {
            Box::pin(self.call_model(http, &mut asked, arguments, totals, span)).await
        };
        let (method, path) =
            (asked.row.method.as_deref().unwrap_or_default(), asked.row.path.as_deref().unwrap_or_default());
        let result = answered.and_then(|answered| match answered {
            Ok((status, _)) if status >= 400 && arguments.flag("check") != Some(false) => {
                Err(FailureKind::Declared
                    .at(span, format!("{method} {origin}{path} was answered with status {status}")))
            }
            Ok((_, value)) => Ok(value),
            Err((why, measures)) => Err(failure(&format!("{method} {origin}{path}"), &why, &measures, span)),
        });
        asked.end(result)
    }

    fn is_dry(&self) -> bool {
        self.run.config.mode == Mode::Simulated
    }

    /// A mixed run makes a simulated member's calls itself. Only emulated components reach one another.
    fn is_really_called(&self, server: Option<ComponentId>) -> bool {
        let presence = |id: Option<ComponentId>| id.map(|id| &self.run.config.presence[id.index()]);
        match (presence(self.member), presence(server)) {
            (Some(Presence::Assumed), _) | (_, Some(Presence::Simulated | Presence::Assumed)) => false,
            (client, Some(Presence::Emulated)) => client == Some(&Presence::Emulated),
            _ => !self.is_dry(),
        }
    }

    async fn call_really(
        &self,
        request: HttpRequest,
        asked: &mut Asked<'_, '_>,
        arguments: &Arguments,
        totals: &CallTotals,
        span: Span,
    ) -> Flow<Answered> {
        let is_read = request.is_read;
        self.perform(Op::Http(Box::new(request)), arguments, totals, span).await?;
        let call = totals.http.take().expect("a call is answered with one");
        self.rules.trial.iter().for_each(|trial| trial.see_http(&call));
        let HttpCall { result, measures } = *call;
        let row = &mut asked.row;
        (row.bytes_up, row.bytes_down) = (Some(measures.up.0), Some(measures.down.0));
        (row.connect, row.sent, row.first_byte) = (measures.connect, measures.sent, measures.first_byte);
        row.status = result.as_ref().ok().map(|response| response.status);
        Ok(match result {
            Ok(response) if is_read => {
                Ok((response.status, self.at(span, Record::response(response, &measures))?.into()))
            }
            Ok(response) => Ok((response.status, Value::Nothing)),
            Err(why) => Err((why, measures)),
        })
    }

    /// What the score and the lab say that a call asks of the network and of its server.
    fn modelled(&self, Http { request, assumption, .. }: &Http) -> Modelled {
        let lab = self.run.lab;
        let headers: usize = request.headers.iter().map(|(name, value)| name.len() + value.len() + 4).sum();
        let body = request.body.as_ref().map_or(0, |body| body.size().0);
        let has_work = request.server.is_some_and(|server| assumption.work.is_some() || lab[server].work > Nanos::ZERO);
        Modelled {
            up: Bytes(body.saturating_add(REQUEST_HEAD + (request.url.len() + headers) as u64)),
            down: Bytes(RESPONSE_HEAD + assumption.size().unwrap_or_default().0),
            service: request.server.map(|server| Service::of(lab, server, assumption.work)),
            is_assumed: !has_work || assumption.size().is_none(),
        }
    }

    async fn call_model(
        &self,
        http: Http,
        asked: &mut Asked<'_, '_>,
        arguments: &Arguments,
        totals: &CallTotals,
        span: Span,
    ) -> Flow<Answered> {
        let (run, server, timeout) = (&self.run, http.request.server, http.request.timeout);
        let mut modelled = self.modelled(&http);
        let fitted = self.fit_http(&http, &mut modelled);
        let Modelled { up, down, service, is_assumed } = modelled;
        asked.row.origin = Origin::Simulated;
        if fitted.is_none() {
            self.assume_outcome();
        }
        // The network model has no way from a machine to itself, nor from the conductor or a switch.
        let client =
            self.member.filter(|&id| run.is_modelled(self.member) && run.abilities.refusal_as_peer(id).is_none());
        let to = server.filter(|_| client.is_some() && client != server);
        let is_assumed = is_assumed || to.is_none() && fitted.is_none();
        totals.assumed.set(is_assumed);
        if server.is_some_and(|server| !self.finds_live(server)) {
            return Ok(Err((HttpFailure::Refused, HttpMeasures::default())));
        }
        let start = run.now();
        let exchange = async {
            let work = service.as_ref().map(|service| service.time).or(http.assumption.work).unwrap_or_default();
            if let Some(fitted) = fitted {
                self.begin_http(fitted, span).await?;
            }
            let Some((to, service)) = to.zip(service.clone()) else {
                let is_refused = match service.filter(|_| fitted.is_some()) {
                    Some(service) => self.take_worker(service, totals, span).await?.refused,
                    None => {
                        run.sleep_until(start + NOMINAL + work, Urgency::Prompt).await;
                        false
                    }
                };
                return Ok((
                    HttpMeasures { first_byte: Some(run.now() - start), ..HttpMeasures::default() },
                    is_refused,
                ));
            };
            let delay = run.now() - start;
            let op = RequestOp { to, up, secure: http.is_secure, reply: Responder::Workers { down, service } };
            let exchange = self.ask_workers(asked, op, arguments, totals, span).await?;
            let (connect, first_byte) = (exchange.connect, Some(delay + exchange.first_byte));
            Ok((HttpMeasures { connect, first_byte, ..HttpMeasures::default() }, exchange.refused))
        };
        let Some((measures, is_refused)) = self.in_time(timeout, exchange).await.transpose()? else {
            return Ok(Err((HttpFailure::TimedOut(timeout, HttpPhase::Waiting), HttpMeasures::default())));
        };
        totals.assumed.update(|so_far| so_far || is_assumed);
        let status = if is_refused { UNAVAILABLE } else { http.assumption.status() };
        asked.row.status = Some(status);
        let size = Bytes(down.0.saturating_sub(RESPONSE_HEAD));
        let time = if totals.assumed.get() { Doubt::Guessed } else { run.loads.doubt_since(self.member, start) };
        let response = match is_refused {
            true => Record::refusal(status, &measures, time),
            false => self.at(span, http.assumption.response(size, &measures, time))?,
        };
        Ok(Ok((status, response.into())))
    }

    /// `None` if `work` has not ended after that long.
    async fn in_time<T>(&self, time: Nanos, work: impl Future<Output = Flow<T>>) -> Option<Flow<T>> {
        let run = &self.run;
        let (timer, mut work) = (run.timers.set(run.now() + time, Urgency::Deadline, run.tasks.current()), pin!(work));
        poll_fn(|task| match work.as_mut().poll(task) {
            Poll::Pending if timer.has_fired() => Poll::Ready(None),
            polled => polled.map(Some),
        })
        .await
    }
}

fn failure(call: &str, why: &HttpFailure, measures: &HttpMeasures, span: Span) -> Unwind {
    let after = match measures.redirects {
        _ if *why == HttpFailure::TooManyRedirects => String::new(),
        0 => String::new(),
        1 => " after a redirect".into(),
        redirects => format!(" after {redirects} redirects"),
    };
    let (kind, so_far) = match why {
        HttpFailure::TimedOut(_, HttpPhase::Reading) => {
            (FailureKind::Timelimit, format!(", of which {} had come", measures.down))
        }
        HttpFailure::TimedOut(..) => (FailureKind::Timelimit, String::new()),
        _ => (FailureKind::Error, String::new()),
    };
    kind.at(span, format!("{call} failed{after}: {why}{so_far}"))
}
