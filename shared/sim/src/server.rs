//! The suite over real HTTP, on loopback.

use std::error::Error;
use std::io;
use std::net::Ipv4Addr;

use bytes::Bytes;
use effects::{Request, Transport};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::{JoinHandle, JoinSet};

use crate::Sim;

const MAX_BODY_BYTES: usize = 64 << 10;
/// A sweep opens its connections all at once, and one that finds the backlog full waits a second.
const BACKLOG: u32 = 4096;

/// A listening suite. Dropping it closes its port and its connections.
#[derive(Debug)]
pub struct Server {
    /// Its base address, for [`settings`](crate::settings).
    pub url: String,
    task: JoinHandle<()>,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Sim {
    /// Serves the suite on `port` of 127.0.0.1, or on a free port for 0. Needs a Tokio runtime.
    pub fn listen(&self, port: u16) -> io::Result<Server> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.set_nodelay(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        let listener = socket.listen(BACKLOG)?;
        let url = format!("http://{}", listener.local_addr()?);
        Ok(Server {
            url,
            task: tokio::spawn(self.clone().accept(listener)),
        })
    }

    async fn accept(self, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                continue;
            };
            let sim = self.clone();
            let service = service_fn(move |request| sim.clone().respond(request));
            connections
                .spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            while connections.try_join_next().is_some() {}
        }
    }

    /// An error makes hyper close the connection with no answer, as a dropped reply should.
    async fn respond(
        self,
        request: http::Request<Incoming>,
    ) -> Result<http::Response<Full<Bytes>>, Box<dyn Error + Send + Sync>> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES)
            .collect()
            .await?
            .to_bytes();
        Ok(self
            .send(Request::from_parts(head, body))
            .await?
            .map(Full::new))
    }
}
