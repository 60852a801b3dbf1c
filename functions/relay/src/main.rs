//! The `relay` function on Lambda.

use aws::Aws;
use effects::Effects;
use settings::{Environment, LogFormat};
use store::Store;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    settings::init_logs(LogFormat::Json);
    let (table, queue_url, secret) = Environment::of_process().read(|reader| {
        (
            settings::table_name(reader),
            settings::card_queue_url(reader),
            settings::relay_secret(reader),
        )
    })?;
    let effects = Effects::real()?;
    let aws = Aws::from_environment(&effects).await;
    let store = Store::new(aws.table(&table), effects.chance);
    lambda_http::run(relay::router(
        store,
        aws.queue(&queue_url),
        aws.secret(&secret),
        effects.clock,
    ))
    .await
}
