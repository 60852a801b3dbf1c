//! The HTTP server. A client that stalls holds a connection for a bounded time, and never keeps another out.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::response::Response;
use futures::{StreamExt, stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// Half of the 1,024 open files that a process usually gets. The rest are for the table and for requests to the suite.
pub const MAX_CONNECTIONS: usize = 512;
/// For a request's headers, and then again for its body.
const TIME_TO_SEND: Duration = Duration::from_secs(10);
/// For a client to take its answer.
const TIME_TO_READ: Duration = Duration::from_mins(1);
/// A connection that has only just been accepted has not had its chance, so it is not shed in a burst of good ones.
const STALLED_AFTER: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_millis(20);

/// Since when a connection has been waiting for its client. That is `None` while we work on its request.
#[derive(Clone, Default)]
struct Wait(Arc<Mutex<Option<Instant>>>);

impl Wait {
    fn set(&self, since: Option<Instant>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = since;
    }

    fn length(&self) -> Duration {
        let since = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: Vec<(AbortHandle, Wait)>,
}

impl Connections {
    fn forget_closed(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        self.open.retain(|(task, _)| !task.is_finished());
    }

    /// Closes the connection that has been stalled for longest, if any is stalled.
    fn shed_oldest(&mut self) -> bool {
        let lengths = self.open.iter().map(|(_, wait)| wait.length());
        let oldest = lengths.enumerate().max_by_key(|&(_, length)| length);
        let Some((position, _)) = oldest.filter(|&(_, length)| length >= STALLED_AFTER) else {
            return false;
        };
        self.open.swap_remove(position).0.abort();
        true
    }

    async fn make_room(&mut self) {
        self.forget_closed();
        while self.open.len() >= MAX_CONNECTIONS && !self.shed_oldest() {
            sleep(RETRY_AFTER).await;
            self.forget_closed();
        }
    }
}

/// Answers on the sockets that `accept` gives until `stopping`, and then ends the requests under way.
pub async fn serve<Socket, Accepting>(
    mut accept: impl FnMut() -> Accepting,
    routes: Router,
    stopping: CancellationToken,
) where
    Accepting: Future<Output = std::io::Result<Socket>>,
    Socket: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let mut connections = Connections::default();
    let accepting = async {
        loop {
            let Ok(socket) = accept().await else {
                // The process has probably run out of files before reaching our own limit.
                connections.shed_oldest();
                sleep(RETRY_AFTER).await;
                continue;
            };
            connections.make_room().await;
            let wait = Wait::default();
            wait.set(Some(Instant::now()));
            let answering = converse(socket, routes.clone(), wait.clone(), stopping.clone());
            let task = connections.tasks.spawn(answering);
            connections.open.push((task, wait));
        }
    };
    stopping.run_until_cancelled::<_>(accepting).await;
    drop(accept);
    while connections.tasks.join_next().await.is_some() {}
}

async fn converse(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    routes: Router,
    wait: Wait,
    stopping: CancellationToken,
) {
    let service = service_fn(|request| answer(request, routes.clone(), wait.clone()));
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(TIME_TO_SEND)
            .serve_connection(TokioIo::new(socket), service)
    );
    // Hyper has no time limit for a client that stops reading.
    let abandoned = async {
        while wait.length() < TIME_TO_READ {
            sleep(TIME_TO_READ.saturating_sub(wait.length())).await;
        }
    };
    tokio::select! {
        _ = connection.as_mut() => {}
        () = abandoned => {}
        () = stopping.cancelled() => {
            connection.as_mut().graceful_shutdown();
            // A connection's error is its client's, and nobody is left to tell.
            connection.await.ok();
        }
    }
}

async fn answer(
    request: http::Request<Incoming>,
    routes: Router,
    wait: Wait,
) -> Result<Response, Infallible> {
    wait.set(None);
    let answer = routes
        .oneshot(request.map(|body| in_time(body, wait.clone())))
        .await;
    wait.set(Some(Instant::now()));
    answer
}

/// `body`, which fails if it has not all arrived in time.
fn in_time(body: Incoming, wait: Wait) -> Body {
    if body.is_end_stream() {
        return Body::empty();
    }
    let started = Instant::now();
    let chunks = Body::new(body).into_data_stream();
    Body::from_stream(stream::try_unfold(
        (chunks, wait),
        move |(mut chunks, wait)| async move {
            wait.set(Some(started));
            let next = timeout_at(started + TIME_TO_SEND, chunks.next()).await;
            wait.set(None);
            let next = next.map_err(|_| {
                axum::Error::new(format!("the body did not arrive within {TIME_TO_SEND:?}"))
            })?;
            Ok::<_, axum::Error>(next.transpose()?.map(|chunk| (chunk, (chunks, wait))))
        },
    ))
}

#[cfg(test)]
mod tests {
    use axum::routing::{get, post};
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
    use tokio::sync::mpsc;

    use super::*;

    const HEALTH: &str = "GET /healthz HTTP/1.1\r\nconnection: close\r\n\r\n";
    const SLOW: &str = "GET /slow HTTP/1.1\r\nconnection: close\r\n\r\n";
    const HALF_A_HEAD: &str = "GET /healthz HTTP/1.1\r\nhost";
    const HALF_A_BODY: &str = "POST /echo HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf";

    /// A server on sockets in memory, so that time can be virtual.
    struct Server(mpsc::UnboundedSender<DuplexStream>);

    impl Server {
        fn start() -> Self {
            let routes = Router::new()
                .route("/healthz", get(async || "ok"))
                .route("/slow", get(async || sleep(Duration::from_secs(20)).await))
                .route("/long", get(async || "x".repeat(1 << 20)))
                .route("/echo", post(async |body: String| body));
            let (sockets, arriving) = mpsc::unbounded_channel();
            let arriving = Arc::new(tokio::sync::Mutex::new(arriving));
            let accept = move || {
                let arriving = arriving.clone();
                async move {
                    arriving
                        .lock()
                        .await
                        .recv()
                        .await
                        .ok_or(std::io::ErrorKind::BrokenPipe.into())
                }
            };
            tokio::spawn(serve(accept, routes, CancellationToken::new()));
            Self(sockets)
        }

        async fn send(&self, text: &str) -> DuplexStream {
            let (mut client, socket) = duplex(4096);
            client.write_all(text.as_bytes()).await.unwrap();
            self.0.send(socket).unwrap();
            client
        }
    }

    /// All that the server says before it closes, and the whole seconds since `start` by then.
    async fn until_closed(mut client: DuplexStream, start: Instant) -> (String, u64) {
        let mut text = String::new();
        client.read_to_string(&mut text).await.unwrap();
        (text, start.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn headers_and_a_body_get_ten_seconds_each() {
        let server = Server::start();
        for text in ["", HALF_A_HEAD] {
            let closed = until_closed(server.send(text).await, Instant::now()).await;
            assert_eq!(closed, (String::new(), 10));
        }
        let start = Instant::now();
        let mut client = server.send("").await;
        sleep(Duration::from_secs(9)).await;
        client.write_all(HALF_A_BODY.as_bytes()).await.unwrap();
        let (text, seconds) = until_closed(client, start).await;
        assert!(
            text.ends_with("the body did not arrive within 10s"),
            "{text}"
        );
        assert_eq!(seconds, 19);
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_reads_its_answer_is_closed() {
        let server = Server::start();
        let client = server.send("GET /long HTTP/1.1\r\n\r\n").await;
        sleep(TIME_TO_READ + Duration::from_secs(1)).await;
        let (text, _) = until_closed(client, Instant::now()).await;
        assert!(text.len() <= 4096, "{} bytes came", text.len());
    }

    #[tokio::test(start_paused = true)]
    async fn stalled_clients_are_shed_oldest_first_and_others_are_answered() {
        for stall in [HALF_A_HEAD, HALF_A_BODY] {
            let server = Server::start();
            let start = Instant::now();
            let working = server.send(SLOW).await;
            let mut stalled = Vec::new();
            for _ in 0..1_100 {
                stalled.push(server.send(stall).await);
            }
            let (text, seconds) = until_closed(server.send(HEALTH).await, start).await;
            assert_eq!((text.ends_with("ok"), seconds), (true, 0));
            assert_eq!(until_closed(stalled.remove(0), start).await.1, 0);
            assert_eq!(until_closed(stalled.pop().unwrap(), start).await.1, 10);
            assert!(until_closed(working, start).await.0.contains("200 OK"));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn past_the_limit_good_clients_wait_their_turn() {
        let server = Server::start();
        let start = Instant::now();
        let mut clients = Vec::new();
        for _ in 0..=MAX_CONNECTIONS {
            clients.push(server.send(SLOW).await);
        }
        let mut seconds = Vec::new();
        for client in clients {
            let (text, after) = until_closed(client, start).await;
            assert!(text.contains("200 OK"));
            seconds.push(after);
        }
        assert_eq!(seconds[MAX_CONNECTIONS - 1..], [20, 40]);
    }
}
