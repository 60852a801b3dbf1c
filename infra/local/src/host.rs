//! All functions, running.

use std::time::Duration;

use axum::Router;
use dispatch::Dispatcher;
use effects::Effects;
use futures::FutureExt;
use tokio::net::TcpListener;

use crate::hosted::Functions;
use crate::platform::{Backend, Platform, Triggers};

/// How long work under way may go on after a stop. What is cut off is taken up by the next start's sweep.
const GRACE: Duration = Duration::from_secs(8);

/// The functions, with their queues polled and their schedules firing. Dropping it is a crash.
pub struct Host {
    /// Every route of every function.
    pub routes: Router,
    /// The dispatcher that the functions share.
    pub dispatcher: Dispatcher,
    triggers: Triggers,
}

impl Host {
    /// Makes what is missing in `backend`, and starts. Others will reach the routes at `base_url`.
    pub async fn start(
        functions: Functions,
        backend: Backend,
        effects: Effects,
        base_url: &str,
    ) -> anyhow::Result<Self> {
        let mut platform = Platform::new(backend, effects);
        let dispatcher = functions.mount(&mut platform, base_url).await?;
        let (routes, triggers) = platform.launch();
        Ok(Self {
            routes,
            dispatcher,
            triggers,
        })
    }

    /// Answers on `listener` until `stop` resolves, and then lets the work under way end.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()> + Send + 'static,
    ) {
        let stop = stop.shared();
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |socket| drop(socket.set_nodelay(true)));
        let finished = async {
            // Requests end first, so that the queues are still polled for whatever they acknowledged.
            // Axum documents that serving never returns an error.
            axum::serve(listener, self.routes)
                .with_graceful_shutdown(stop.clone())
                .await
                .ok();
            self.triggers.finish().await;
        };
        tokio::select! {
            () = finished => {}
            () = stop.clone().then(|()| tokio::time::sleep(GRACE)) => {
                tracing::warn!("superdispatch: work still under way after {} s is cut off", GRACE.as_secs());
            }
        }
    }
}
