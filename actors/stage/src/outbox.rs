//! Where actors leave events for the conductor, and the count that tells when they are all at rest.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use downbeat_operations::Event;

#[derive(Clone, Default)]
pub struct Outbox(Rc<Inner>);

#[derive(Default)]
struct Inner {
    events: RefCell<Vec<Event>>,
    in_flight: Cell<usize>,
    waiter: Cell<Option<Waker>>,
}

impl Outbox {
    pub fn push(&self, event: Event) {
        self.0.events.borrow_mut().push(event);
        self.wake();
    }

    pub fn is_empty(&self) -> bool {
        self.0.events.borrow().is_empty()
    }

    pub fn drain_into(&self, events: &mut Vec<Event>) {
        events.append(&mut self.0.events.borrow_mut());
    }

    /// Waits until there is an event.
    pub async fn filled(&self) {
        self.until(|| !self.is_empty()).await;
    }

    /// Waits until every message sent to a component has been handled.
    pub async fn settled(&self) {
        self.until(|| self.0.in_flight.get() == 0).await;
    }

    pub(crate) fn message_sent(&self) {
        self.0.in_flight.set(self.0.in_flight.get() + 1);
    }

    pub(crate) fn message_handled(&self) {
        self.0.in_flight.set(self.0.in_flight.get() - 1);
        if self.0.in_flight.get() == 0 {
            self.wake();
        }
    }

    async fn until(&self, ready: impl Fn() -> bool) {
        poll_fn(|context| {
            if ready() {
                return Poll::Ready(());
            }
            self.0.waiter.set(Some(context.waker().clone()));
            Poll::Pending
        })
        .await;
    }

    fn wake(&self) {
        if let Some(waiter) = self.0.waiter.take() {
            waiter.wake();
        }
    }
}
