//! All functions, running.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use dispatch::Dispatcher;
use effects::Effects;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::hosted::Functions;
use crate::platform::{Backend, Platform, Triggers};
use crate::server;

/// How long work under way may go on after a stop. What is cut off is taken up by the next start's sweep.
const GRACE: Duration = Duration::from_secs(8);
const TIME_TO_CLOSE: Duration = Duration::from_secs(5);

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

    /// Answers on `listener` until `stop` resolves, then lets the work under way end, and closes every window.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()> + Send + 'static,
    ) {
        let stopping = CancellationToken::new();
        let listener = Arc::new(listener);
        let accept = move || {
            let listener = listener.clone();
            async move {
                let (socket, _) = listener.accept().await?;
                // This only fails for a socket that its client has already closed.
                socket.set_nodelay(true).ok();
                Ok(socket)
            }
        };
        let finished = async {
            // Requests end first, so that the queues are still polled for whatever they acknowledged.
            server::serve(accept, self.routes, stopping.clone()).await;
            self.triggers.finish().await;
        };
        let out_of_grace = async {
            stop.await;
            stopping.cancel();
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
                    () = finished => {}
                    () = out_of_grace => {
                        tracing::warn!("superdispatch: work still under way after {} s is cut off", GRACE.as_secs());
                    }
        }
        // With nobody to place them, cards must not go on waiting out their windows.
        match tokio::time::timeout(TIME_TO_CLOSE, self.dispatcher.close_windows()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                tracing::warn!("superdispatch: some windows may still be open: {error}")
            }
            Err(_) => tracing::warn!(
                "superdispatch: some windows are still open: run `superdispatch release-boards`"
            ),
        }
    }
}
