//! The settings that only a local run has: where it listens, and where it keeps its data.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use aws::Aws;
use effects::Effects;
use embedded::{Embedded, OpenError};
use settings::Reader;

use crate::platform::Backend;

/// The name of the placement table.
pub const TABLE: &str = "superdispatch";
/// The name of the paid tasks' table.
pub const TASKS_TABLE: &str = "superdispatch-tasks";

/// The address to listen on.
pub fn listen_address(reader: &mut Reader) -> SocketAddr {
    let parse = |text: &str| match text.trim_matches(['[', ']']) {
        name if name.eq_ignore_ascii_case("localhost") => Some(Ipv4Addr::LOCALHOST.into()),
        address => address.parse::<IpAddr>().ok(),
    };
    let address = reader.parsed(
        "SUPERDISPATCH_BIND",
        "an IP address, such as 0.0.0.0",
        parse,
    );
    let port = reader.number("PORT", 1..=u16::MAX.into(), 8796);
    SocketAddr::new(address.unwrap_or(Ipv4Addr::LOCALHOST.into()), port as u16)
}

/// Where the tables and the queues are: embedded, unless an endpoint is named.
#[derive(Clone, Debug)]
pub struct Storage {
    data_dir: PathBuf,
    dynamodb_endpoint: Option<String>,
    sqs_endpoint: Option<String>,
}

impl Storage {
    /// Reads the settings.
    pub fn read(reader: &mut Reader) -> Self {
        // A settings file leaves `~` as it is, and nobody wants a folder of that name.
        let folder = |text: &str| match text.strip_prefix("~/") {
            Some(rest) => Some(std::env::home_dir()?.join(rest)),
            None => (!text.starts_with('~')).then(|| text.into()),
        };
        Self {
            data_dir: reader
                .parsed("SUPERDISPATCH_DATA_DIR", "a folder's path", folder)
                .unwrap_or_else(|| ".superdispatch".into()),
            dynamodb_endpoint: reader.url("SUPERDISPATCH_DYNAMODB_ENDPOINT"),
            sqs_endpoint: reader.url("SUPERDISPATCH_SQS_ENDPOINT"),
        }
    }

    /// Opens it. The data folder stays locked for as long as a client of it lives.
    pub async fn open(&self, effects: &Effects) -> Result<Backend, OpenError> {
        let tables = match &self.dynamodb_endpoint {
            Some(endpoint) => Aws::stand_in(endpoint, effects).await,
            None => Embedded::on_file(&self.data_dir)?.aws(effects).await,
        };
        let queues = match (&self.sqs_endpoint, &self.dynamodb_endpoint) {
            (Some(endpoint), _) => Aws::stand_in(endpoint, effects).await,
            (None, Some(_)) => Embedded::in_memory().aws(effects).await,
            (None, None) => tables.clone(),
        };
        Ok(Backend { tables, queues })
    }
}

#[cfg(test)]
mod tests {
    use settings::Environment;

    use super::*;

    #[test]
    fn it_listens_on_loopback_unless_told_otherwise() {
        for (bind, address) in [
            ("", "127.0.0.1:8796"),
            ("LocalHost", "127.0.0.1:8796"),
            ("0.0.0.0\r", "0.0.0.0:8796"),
            ("[::1]", "[::1]:8796"),
        ] {
            let environment = Environment::default().with("SUPERDISPATCH_BIND", bind);
            assert_eq!(
                environment.read(listen_address).unwrap().to_string(),
                address
            );
        }
    }
}
