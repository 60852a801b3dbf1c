//! The operator API's client, which every command that talks to a dispatcher shares.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use effects::{Network, Transport};
pub use http::Method;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::failure::Failure;
use crate::output;

/// A little over the gateway's own limit.
const TIME_LIMIT: Duration = Duration::from_secs(35);

/// Which dispatcher to talk to, and how to print its answers.
///
/// The token is never an argument, which other users of the machine could read.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection", about = None, long_about = None)]
pub struct Remote {
    /// The dispatcher's API
    #[arg(
        long,
        global = true,
        env = "SUPERDISPATCH_URL",
        default_value = "http://127.0.0.1:8796"
    )]
    url: String,
    /// A file that holds the token, in place of SUPERDISPATCH_TOKEN
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Send the token to another machine without TLS
    #[arg(long, global = true)]
    allow_http: bool,
    /// Print the API's own JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}

impl Remote {
    /// A client. Nothing is sent yet.
    pub fn client(&self) -> Result<Client> {
        let base = base_url(&self.url)?;
        let is_local = is_loopback(&base);
        if base.scheme() == "http" && !is_local && !self.allow_http {
            let cure = "use https, or pass --allow-http on a network that you trust";
            return Err(Failure::Usage(format!(
                "the token would go to {base} unencrypted: {cure}"
            ))
            .into());
        }
        let network = if is_local && base.scheme() == "http" {
            Network::loopback()
        } else {
            Network::new()
        }?;
        Ok(Client {
            base,
            authorization: self.authorization()?,
            network,
            json: self.json,
        })
    }

    fn authorization(&self) -> Result<HeaderValue, Failure> {
        let text = match &self.token_file {
            Some(path) => std::fs::read_to_string(path).map_err(|error| {
                Failure::Usage(format!("cannot read {}: {error}", path.display()))
            })?,
            None => std::env::var("SUPERDISPATCH_TOKEN").unwrap_or_default(),
        };
        bearer(&text)
    }
}

/// A token as an editor may have saved it.
fn bearer(text: &str) -> Result<HeaderValue, Failure> {
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.is_empty() {
        return Err(Failure::NoToken);
    }
    let mut header = HeaderValue::try_from(format!("Bearer {token}"))
        .map_err(|_| Failure::Usage("the token is not one line of text".to_owned()))?;
    header.set_sensitive(true);
    Ok(header)
}

/// Without a scheme, an address means http on this machine and https elsewhere.
fn base_url(text: &str) -> Result<Url, Failure> {
    let text = text.trim();
    let url = if text.contains("://") {
        Url::parse(text).ok()
    } else {
        let with = |scheme| Url::parse(&format!("{scheme}://{text}")).ok();
        with("http").filter(is_loopback).or_else(|| with("https"))
    };
    let is_plain =
        |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    url.filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url))
        .ok_or_else(|| {
            Failure::Usage(
                "--url or SUPERDISPATCH_URL is not an http(s) URL without a user or query"
                    .to_owned(),
            )
        })
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// One dispatcher's API, with a token for it.
#[derive(Debug)]
pub struct Client {
    base: Url,
    authorization: HeaderValue,
    network: Network,
    pub json: bool,
}

impl Client {
    /// A client of a dispatcher in this process.
    pub fn local(url: &str, token: &str) -> Result<Self> {
        Ok(Self {
            base: base_url(url)?,
            authorization: bearer(token)?,
            network: Network::loopback()?,
            json: false,
        })
    }

    /// A request to `path`. Put whatever a user typed in a [`Request::segment`], which escapes it.
    pub fn request(&self, method: Method, path: &str) -> Request<'_> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        let head = http::Request::builder()
            .method(method)
            .header(AUTHORIZATION, &self.authorization);
        Request {
            client: self,
            url,
            head,
            body: Vec::new(),
        }
    }

    pub fn get(&self, path: &str) -> Request<'_> {
        self.request(Method::GET, path)
    }
}

#[must_use]
pub struct Request<'a> {
    client: &'a Client,
    url: Url,
    head: http::request::Builder,
    body: Vec<u8>,
}

impl Request<'_> {
    /// Adds one segment to the path.
    pub fn segment(mut self, segment: impl ToString) -> Self {
        self.url
            .path_segments_mut()
            .expect("an http URL has a path")
            .push(&segment.to_string());
        self
    }

    /// Adds a struct's fields, or pairs, to the query. A `None` is left out.
    pub fn query(mut self, query: &impl Serialize) -> Self {
        let mut pairs = self.url.query_pairs_mut();
        query
            .serialize(serde_urlencoded::Serializer::new(&mut pairs))
            .expect("queries are flat");
        drop(pairs);
        self
    }

    pub fn header(self, name: &'static str, value: &str) -> Self {
        Self {
            head: self.head.header(name, value),
            ..self
        }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        let body =
            serde_json::to_vec(body).expect("bodies have string keys and no failing serialiser");
        Self {
            body,
            ..self.header(CONTENT_TYPE.as_str(), "application/json")
        }
    }

    /// Sends it once. Any answer but a 2xx is a [`Failure::Refused`].
    pub async fn send(self) -> Result<Reply, Failure> {
        let Client {
            base,
            network,
            json,
            ..
        } = self.client;
        let request = self.head.uri(self.url.as_str()).body(self.body.into());
        let request =
            request.map_err(|error| Failure::Usage(format!("cannot send that: {error}")))?;
        let unreachable = |cause| Failure::Unreachable {
            url: base.to_string(),
            cause,
        };
        let answer = tokio::time::timeout(TIME_LIMIT, network.send(request))
            .await
            .map_err(|_| unreachable(format!("no answer in {TIME_LIMIT:?}")))?
            .map_err(|error| unreachable(error.0))?;
        let (head, body) = answer.into_parts();
        let text = String::from_utf8_lossy(&body).into_owned();
        if !head.status.is_success() {
            return Err(Failure::Refused {
                status: head.status.as_u16(),
                body: text,
            });
        }
        Ok(Reply {
            headers: head.headers,
            text,
            as_json: *json,
        })
    }

    /// Sends it, and prints the answer as [`Reply::show`] does.
    pub async fn show<T: for<'de> Deserialize<'de>>(
        self,
        for_people: impl FnOnce(T) -> String,
    ) -> Result<()> {
        self.send().await?.show(for_people)
    }
}

#[derive(Debug)]
pub struct Reply {
    pub headers: HeaderMap,
    pub text: String,
    as_json: bool,
}

impl Reply {
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_str(&self.text)
            .context("cannot read the answer: check SUPERDISPATCH_URL, and that this command is not older than the API")
    }

    /// Prints it untouched under `--json`, and else what `for_people` makes of it.
    pub fn show<'a, T: Deserialize<'a>>(
        &'a self,
        for_people: impl FnOnce(T) -> String,
    ) -> Result<()> {
        if self.as_json {
            output::print_json(&self.text)
        } else {
            output::print(&for_people(self.json()?))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_type_it() {
        for (typed, meant) in [
            ("localhost:8796", Some("http://localhost:8796/")),
            ("[::1]:8796", Some("http://[::1]:8796/")),
            (
                "dispatch.example/prod",
                Some("https://dispatch.example/prod"),
            ),
            (
                " HTTPS://dispatch.example/\r",
                Some("https://dispatch.example/"),
            ),
            ("https://user:secret@dispatch.example", None),
            ("ftp://dispatch.example", None),
            ("", None),
        ] {
            assert_eq!(
                base_url(typed).ok().as_ref().map(Url::as_str),
                meant,
                "{typed}"
            );
        }
    }
}
