//! The `card-ready` function on Lambda.

use aws::Aws;
use dispatch::Dispatcher;
use effects::{Effects, Time};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use settings::{Environment, LogFormat};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    settings::init_logs(LogFormat::Json);
    let effects = Effects::real()?;
    let aws = Aws::from_environment(&effects).await;
    let dispatcher = Dispatcher::on_aws(&aws, &effects, &Environment::of_process())
        .await
        .map_err(|error| error.to_string())?;
    lambda_runtime::run(service_fn(|LambdaEvent { payload, context }| {
        let dispatcher = &dispatcher;
        let deadline = Time::from_millis(context.deadline.cast_signed());
        async move { Ok::<_, Error>(card_ready::handle(dispatcher, payload, deadline).await) }
    }))
    .await
}
