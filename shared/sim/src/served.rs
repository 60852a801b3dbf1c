//! A world with a clock, which answers requests.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use effects::{Clock, Http, Request, Response, Transport, TransportError};
use futures::future::BoxFuture;
use tokio::sync::Notify;

use crate::services::{Tokens, failure, raw};
use crate::{Call, Fault, Kind, World};

/// The base address of a suite that is reached through [`Sim::transport`].
pub const IN_PROCESS: &str = "http://suite.invalid";

type Hook = Box<dyn FnMut(&Call, &mut World) -> Option<Fault> + Send>;

/// The simulated suite. Its clones share one world.
#[derive(Clone)]
pub struct Sim(Arc<Shared>);

struct Shared {
    clock: Clock,
    world: Mutex<World>,
    /// Locked before `world` where both are needed.
    front: Mutex<Front>,
    touched: Notify,
}

/// What lies between a caller and the world.
#[derive(Default)]
struct Front {
    latency: Duration,
    tokens: Tokens,
    hook: Option<Hook>,
    one_off_faults: Vec<(Kind, Fault)>,
    requests: BTreeMap<Kind, usize>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tokio rounds every sleep up to a millisecond, even one of no length.
async fn pause(length: Duration) {
    if !length.is_zero() {
        tokio::time::sleep(length).await;
    }
}

impl Sim {
    /// An empty suite that answers at once, and whose luck follows from `seed`.
    pub fn new(clock: Clock, seed: u64) -> Self {
        let world = Mutex::new(World::new(clock.now(), seed));
        Self(Arc::new(Shared {
            clock,
            world,
            front: Mutex::default(),
            touched: Notify::new(),
        }))
    }

    /// The world, brought up to the clock's time. This is a lock: take it once in a statement, and never
    /// keep it across an `await`.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.touched.notify_one();
        self.world_unnoticed()
    }

    /// This suite as a transport, which takes every request for its own whatever the host.
    pub fn transport(&self) -> Http {
        Arc::new(self.clone())
    }

    /// Makes each request take `round_trip`, and land half way.
    pub fn set_latency(&self, round_trip: Duration) {
        lock(&self.0.front).latency = round_trip;
    }

    /// Shows each request to `hook` as it is sent. The hook may change the world it is given, and choose a
    /// fault; it must not call this `Sim`.
    pub fn set_faults(
        &self,
        hook: impl FnMut(&Call, &mut World) -> Option<Fault> + Send + 'static,
    ) {
        lock(&self.0.front).hook = Some(Box::new(hook));
    }

    /// Gives `fault` to the next request of this kind, which the hook then does not see.
    pub fn fail_next(&self, kind: Kind, fault: Fault) {
        lock(&self.0.front).one_off_faults.push((kind, fault));
    }

    /// Ends all faults. Requests that are on their way still land.
    pub fn clear_faults(&self) {
        let mut front = lock(&self.0.front);
        front.hook = None;
        front.one_off_faults.clear();
    }

    /// How many requests of this kind were sent, faulty ones too.
    pub fn requests(&self, kind: Kind) -> usize {
        lock(&self.0.front)
            .requests
            .get(&kind)
            .copied()
            .unwrap_or_default()
    }

    /// The counts of all kinds, which then start again from zero.
    pub fn take_requests(&self) -> BTreeMap<Kind, usize> {
        std::mem::take(&mut lock(&self.0.front).requests)
    }

    /// The world, without waking whoever waits in [`touched`](Self::touched).
    pub(crate) fn world_unnoticed(&self) -> MutexGuard<'_, World> {
        let mut world = lock(&self.0.world);
        world.advance_to(self.0.clock.now());
        world
    }

    /// Waits until someone may have changed the world.
    pub(crate) async fn touched(&self) {
        self.0.touched.notified().await;
    }

    fn admit(&self, call: &Call) -> (Option<Fault>, Duration) {
        let mut front = lock(&self.0.front);
        *front.requests.entry(call.kind).or_default() += 1;
        let fault = match front
            .one_off_faults
            .iter()
            .position(|(kind, _)| *kind == call.kind)
        {
            Some(index) => Some(front.one_off_faults.remove(index).1),
            None => front
                .hook
                .as_mut()
                .and_then(|hook| hook(call, &mut self.world())),
        };
        (fault, front.latency / 2)
    }

    /// Lands `call` after `wait`, in a task of its own so that the sender cannot call it back.
    fn land(&self, call: Call, wait: Duration) -> tokio::task::JoinHandle<Response> {
        let sim = self.clone();
        tokio::spawn(async move {
            pause(wait).await;
            let mut front = lock(&sim.0.front);
            call.answer(&mut sim.world(), &mut front.tokens)
        })
    }

    async fn exchange(&self, call: Call) -> Option<Response> {
        let (fault, one_way) = self.admit(&call);
        let service = call.kind.service();
        let mut way_back = one_way;
        let answer = match fault {
            None => self.land(call, one_way).await.ok(),
            Some(Fault::Delay(delay)) => self.land(call, one_way + delay).await.ok(),
            Some(Fault::SlowReply(delay)) => {
                way_back += delay;
                self.land(call, one_way).await.ok()
            }
            Some(Fault::DropReply) => self.land(call, one_way).await.ok().and(None),
            Some(Fault::LandAndFail(status)) => self
                .land(call, one_way)
                .await
                .ok()
                .map(|_| failure(service, status)),
            Some(Fault::LandLate(delay)) => {
                self.land(call, one_way + delay);
                None
            }
            Some(Fault::DropRequest) => None,
            Some(Fault::Fail(status)) => Some(failure(service, status)),
            Some(Fault::Answer(status, body)) => Some(raw(status, body)),
            Some(Fault::Throttle(wait)) => {
                let mut answer = failure(service, 429);
                answer
                    .headers_mut()
                    .insert(http::header::RETRY_AFTER, wait.as_secs().into());
                Some(answer)
            }
        };
        pause(way_back).await;
        answer
    }
}

impl Transport for Sim {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async move {
            let Some(call) = Call::of(&request) else {
                return Ok(raw(404, r#"{"error":"not found"}"#.into()));
            };
            self.exchange(call)
                .await
                .ok_or_else(|| TransportError("connection reset".into()))
        })
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").finish_non_exhaustive()
    }
}
