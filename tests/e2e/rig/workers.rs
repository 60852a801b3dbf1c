//! The running hosts, behind one address.

use std::fmt;
use std::sync::{Arc, Mutex};

use axum::body::{Body, to_bytes};
use dispatch::Dispatcher;
use effects::{Request, Response, Transport, TransportError};
use futures::future::BoxFuture;
use local::Host;
use tokio_util::sync::{CancellationToken, DropGuard};
use tower::ServiceExt;

/// Hosts that take requests in turn. Its clones share them.
#[derive(Clone, Default)]
pub struct Workers(Arc<Mutex<Vec<Worker>>>);

struct Worker {
    slot: usize,
    host: Host,
    life: CancellationToken,
    _ends_life: DropGuard,
}

impl Workers {
    pub fn insert(&self, slot: usize, host: Host) {
        let life = CancellationToken::new();
        self.0.lock().unwrap().push(Worker {
            slot,
            host,
            _ends_life: life.clone().drop_guard(),
            life,
        });
    }

    /// Ends the host in `slot` at whatever awaits it has reached, its requests included.
    pub fn crash(&self, slot: usize) {
        self.0.lock().unwrap().retain(|worker| worker.slot != slot);
    }

    pub fn crash_all(&self) {
        self.0.lock().unwrap().clear();
    }

    pub fn is_running(&self, slot: usize) -> bool {
        self.0
            .lock()
            .unwrap()
            .iter()
            .any(|worker| worker.slot == slot)
    }

    pub fn dispatcher(&self) -> Dispatcher {
        self.0
            .lock()
            .unwrap()
            .first()
            .expect("a host is running")
            .host
            .dispatcher
            .clone()
    }

    async fn answer(&self, request: Request) -> Option<Response> {
        let (routes, life) = {
            let mut workers = self.0.lock().unwrap();
            let next = workers
                .first()
                .map(|worker| (worker.host.routes.clone(), worker.life.clone()))?;
            workers.rotate_left(1);
            next
        };
        let Ok(answer) = life
            .run_until_cancelled(routes.oneshot(request.map(Body::from)))
            .await?;
        let (head, body) = answer.into_parts();
        Some(Response::from_parts(
            head,
            to_bytes(body, usize::MAX).await.ok()?,
        ))
    }
}

impl Transport for Workers {
    fn send(&self, request: Request) -> BoxFuture<'_, Result<Response, TransportError>> {
        Box::pin(async {
            self.answer(request)
                .await
                .ok_or_else(|| TransportError("connection reset".into()))
        })
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").finish_non_exhaustive()
    }
}
