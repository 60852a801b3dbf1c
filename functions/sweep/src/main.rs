//! The `sweep` function on Lambda.

use aws::Aws;
use dispatch::Dispatcher;
use effects::{Effects, Time};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use settings::{Environment, LogFormat};
use sweep::Sweeper;

#[tokio::main]
async fn main() -> Result<(), Error> {
    settings::init_logs(LogFormat::Json);
    let effects = Effects::real()?;
    let environment = Environment::of_process();
    let aws = Aws::from_environment(&effects).await;
    let dispatcher = Dispatcher::on_aws(&aws, &effects, &environment)
        .await
        .map_err(|error| error.to_string())?;
    let ticks = environment
        .read(settings::tick_queue_url)
        .map_err(|error| error.to_string())?;
    let sweeper = Sweeper::new(dispatcher, aws.queue(&ticks));
    lambda_runtime::run(service_fn(|LambdaEvent { payload, context }| {
        let answer = sweeper.handle(payload, Time::from_millis(context.deadline.cast_signed()));
        async { answer.await.map_err(|error| error.to_string()) }
    }))
    .await
}
