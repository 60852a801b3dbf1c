//! The `suggest` function on Lambda.

use aws::Aws;
use effects::{Effects, Time};
use lambda_runtime::{LambdaEvent, service_fn};
use serde::de::IgnoredAny;
use settings::{Environment, LogFormat, Metrics};
use store::Store;
use suggest::{AdviceSettings, Adviser};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    settings::init_logs(LogFormat::Json);
    let (table, settings, metrics) = Environment::of_process().read(|reader| {
        (
            settings::table_name(reader),
            AdviceSettings::read(reader),
            Metrics::read(reader),
        )
    })?;
    let effects = Effects::real()?;
    let store = Store::new(
        Aws::from_environment(&effects).await.table(&table),
        effects.chance,
    );
    store.read_format().await?;
    let adviser = Adviser::new(settings, store, effects.clock, metrics);
    lambda_runtime::run(service_fn(async |event: LambdaEvent<IgnoredAny>| {
        let deadline = Time::from_millis(event.context.deadline.cast_signed());
        adviser
            .on_schedule(deadline)
            .await
            .map_err(lambda_runtime::Error::from)
    }))
    .await
}
