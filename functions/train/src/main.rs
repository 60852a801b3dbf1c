//! The `train` function on Lambda.

use aws::Aws;
use effects::{Effects, Time};
use futures::TryFutureExt;
use lambda_runtime::{LambdaEvent, service_fn};
use settings::{Environment, LogFormat, Metrics, SuiteSettings};
use store::Store;
use train::{TrainSettings, Trainer};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    settings::init_logs(LogFormat::Json);
    let (settings, suite, table, queue_url, metrics) =
        Environment::of_process().read(|reader| {
            let queue_url = reader.required_url("SUPERDISPATCH_TRAIN_QUEUE_URL");
            (
                TrainSettings::read(reader),
                SuiteSettings::read(reader),
                settings::table_name(reader),
                queue_url,
                Metrics::read(reader),
            )
        })?;
    let effects = Effects::real()?;
    let aws = Aws::from_environment(&effects).await;
    let store = Store::new(aws.table(&table), effects.chance.clone());
    store.check_format().await?;
    let suite = dispatch::suite(&suite, aws.secret(&suite.credential), &effects);
    let trainer = Trainer {
        settings,
        store,
        suite,
        queue: aws.queue(&queue_url),
        effects,
        metrics,
    };
    lambda_runtime::run(service_fn(|LambdaEvent { payload, context }| {
        trainer
            .handle(payload, Time::from_millis(context.deadline.cast_signed()))
            .map_err(lambda_runtime::Error::from)
    }))
    .await
}
