//! Steps with a `key`, which a machine skips if it has been through them already.

use downbeat_core::record::{Level, kinds};
use downbeat_diagnostic::Span;
use downbeat_operations::{Answer, FileOp};
use downbeat_score::ast::Block;

use crate::context::{Context, FailureKind, Flow, Unwind};
use crate::interpret::{DEFAULT_LIMIT, Options};
use crate::runtime::Urgency;

/// What is prepared, and its key.
pub type Preparation = (String, String);

pub fn of(options: &Options) -> Option<Preparation> {
    Some((options.prepares.as_deref().unwrap_or("machine").into(), options.key.clone()?))
}

impl<'p> Context<'p> {
    /// Runs `body` unless the member has been through it, and says whether it did.
    pub(super) async fn prepare(&self, wanted: &Preparation, body: &'p Block, span: Span) -> Flow<bool> {
        let mut done = self.memo(None, span).await?;
        if done.contains(wanted) {
            self.incident(
                kinds::PREPARED,
                Level::Info,
                format!("skipped, as its {} is {} already", wanted.0, wanted.1),
            );
            return Ok(false);
        }
        // From here on neither this nor what was built on it can be relied on, whether or not the step succeeds.
        done.truncate(done.iter().position(|(what, _)| *what == wanted.0).unwrap_or(done.len()));
        self.memo(Some(&done), span).await?;
        match self.block(body).await {
            Ok(()) | Err(Unwind::Return(_)) => {}
            Err(unwind) => return Err(unwind),
        }
        // A reimage takes the memo with it, or brings another machine's.
        if self.memo(None, span).await? != done {
            done.clear();
        }
        done.push(wanted.clone());
        self.memo(Some(&done), span).await.map(|_| true)
    }

    /// The member's preparations, in the order that they were made. A memo that cannot be read lists none.
    async fn memo(&self, replacement: Option<&[Preparation]>, span: Span) -> Flow<Vec<Preparation>> {
        let text = replacement.map(|done| serde_json::to_string(done).expect("plain text"));
        let request = self.run.ask(self.performer(), self.place(), FileOp::Memo(text).into());
        match request.outcome(self.run.now() + DEFAULT_LIMIT, Urgency::Backstop).await.map(|outcome| outcome.result) {
            Some(Ok(Answer::Text(text))) => Ok(serde_json::from_str(&text).unwrap_or_default()),
            Some(Ok(_)) => Ok(Vec::new()),
            Some(Err(why)) => Err(FailureKind::Error.at(span, why.to_string())),
            None => Err(FailureKind::DefaultLimit.at(span, "it did not say what it has been prepared with")),
        }
    }
}
