//! A connection in the model, which carries as many bytes each way as a real one has to.
//!
//! A [`Pipe`] only leaves orders. They reach the model at its next turn, when its clock has come up to the wall's.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use downbeat_core::{Bytes, ComponentId, Nanos};
use downbeat_model::{Carried, Simulation, Socket, Way};
use slab::Slab;

/// The model says when a whole message has arrived, so bytes go as several. Each is a whole number of segments, and the
/// first of a burst is one segment, so that a first byte is not late.
const SEGMENT: usize = 1448;
const MESSAGE: usize = 11 * SEGMENT;

/// Dropping it closes it.
pub struct Pipe {
    state: Rc<RefCell<State>>,
    orders: Rc<Orders>,
}

#[derive(Default)]
struct State {
    /// Its key and its socket, once the model has them.
    place: Option<(usize, Socket)>,
    is_open: bool,
    /// Completes a sentence about the server.
    broke: Option<&'static str>,
    /// By [`Way`].
    lanes: [Lane; 2],
    waker: Option<Waker>,
}

#[derive(Default)]
struct Lane {
    /// The size of each message that is on its way.
    messages: VecDeque<usize>,
    /// Bytes that have arrived, and have not been taken.
    arrived: usize,
}

enum Order {
    Open(ComponentId, Option<ComponentId>),
    Send(Way, usize),
    Close,
}

#[derive(Default)]
pub struct Orders {
    waiting: RefCell<Vec<(Rc<RefCell<State>>, Order)>>,
    waker: Cell<Option<Waker>>,
}

impl Pipe {
    /// Ends when the model's handshake has. A server of `None` is outside the lab.
    pub async fn open(orders: &Rc<Orders>, client: ComponentId, server: Option<ComponentId>) -> Self {
        let pipe = Self { state: Rc::default(), orders: orders.clone() };
        pipe.order(Order::Open(client, server));
        poll_fn(|context| {
            let mut state = pipe.state.borrow_mut();
            state.wait(context);
            if state.is_open { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        pipe
    }

    pub fn send(&self, way: Way, bytes: usize) {
        self.order(Order::Send(way, bytes));
    }

    /// How many bytes have arrived and have not been taken, once there are any.
    pub fn poll_arrived(&self, way: Way, context: &Context) -> Poll<io::Result<usize>> {
        let mut state = self.state.borrow_mut();
        match (state.lanes[way as usize].arrived, state.broke) {
            (0, Some(why)) => Poll::Ready(Err(io::Error::other(format!("the server {why}")))),
            (0, None) => {
                state.wait(context);
                Poll::Pending
            }
            (arrived, _) => Poll::Ready(Ok(arrived)),
        }
    }

    pub fn take(&self, way: Way, bytes: usize) {
        self.state.borrow_mut().lanes[way as usize].arrived -= bytes;
    }

    fn order(&self, order: Order) {
        self.orders.waiting.borrow_mut().push((self.state.clone(), order));
        self.orders.waker.take().into_iter().for_each(Waker::wake);
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.order(Order::Close);
    }
}

impl State {
    fn wait(&mut self, context: &Context) {
        if !self.waker.as_ref().is_some_and(|waker| waker.will_wake(context.waker())) {
            self.waker = Some(context.waker().clone());
        }
    }

    fn wake(&self) {
        self.waker.iter().for_each(Waker::wake_by_ref);
    }
}

/// The model's side of every pipe.
#[derive(Default)]
pub struct Pipes {
    orders: Rc<Orders>,
    all: Slab<Rc<RefCell<State>>>,
    /// Those whose handshake is under way.
    opening: Vec<(usize, Socket)>,
    /// How many messages are on their way.
    messages: usize,
}

impl Pipes {
    pub fn orders(&self) -> Rc<Orders> {
        self.orders.clone()
    }

    pub fn are_busy(&self) -> bool {
        self.messages > 0 || !self.opening.is_empty()
    }

    /// Waits until there is an order.
    pub async fn ordered(&self) {
        poll_fn(|context| {
            if !self.orders.waiting.borrow().is_empty() {
                return Poll::Ready(());
            }
            self.orders.waker.set(Some(context.waker().clone()));
            Poll::Pending
        })
        .await;
    }

    /// What the model says comes first, since a pipe that is closed gives its key to another.
    pub fn follow(&mut self, simulation: &Simulation) {
        simulation.take_carried(|carried| self.hear(carried));
        let network = simulation.network();
        for (key, _) in self.opening.extract_if(.., |(_, socket)| network.opened(*socket) != Nanos::NEVER) {
            let mut state = self.all[key].borrow_mut();
            state.is_open = true;
            state.wake();
        }
        drop(network);
        let orders = self.orders.clone();
        orders.waiting.borrow_mut().drain(..).for_each(|(state, order)| self.obey(simulation, &state, order));
    }

    fn hear(&mut self, Carried { name, result }: Carried) {
        let (mut state, way) = (self.all[name as usize / 2].borrow_mut(), name as usize % 2);
        match result {
            Ok(()) => {
                let lane = &mut state.lanes[way];
                lane.arrived += lane.messages.pop_front().expect("it was sent");
                self.messages -= 1;
            }
            Err(why) => {
                self.messages -= state.lanes[way].messages.drain(..).len();
                state.broke = Some(why);
            }
        }
        state.wake();
    }

    fn obey(&mut self, simulation: &Simulation, shared: &Rc<RefCell<State>>, order: Order) {
        let mut state = shared.borrow_mut();
        match (order, state.place) {
            (Order::Open(client, server), _) => {
                let place = (self.all.insert(shared.clone()), simulation.connect(client, server));
                state.place = Some(place);
                self.opening.push(place);
            }
            (Order::Send(..), _) if state.broke.is_some() => {}
            (Order::Send(way, mut left), Some((key, socket))) => {
                let messages = &mut state.lanes[way as usize].messages;
                while left > 0 {
                    let size = left.min(if messages.is_empty() { SEGMENT } else { MESSAGE });
                    simulation.carry(socket, way, Bytes(size as u64), (key * 2 + way as usize) as u32);
                    messages.push_back(size);
                    (left, self.messages) = (left - size, self.messages + 1);
                }
            }
            (Order::Close, Some((key, socket))) => {
                simulation.network().close(socket);
                self.messages -= state.lanes.iter().map(|lane| lane.messages.len()).sum::<usize>();
                self.all.remove(key);
                if !state.is_open {
                    self.opening.retain(|(other, _)| *other != key);
                }
            }
            (_, None) => unreachable!("a pipe's first order opens it"),
        }
    }
}
