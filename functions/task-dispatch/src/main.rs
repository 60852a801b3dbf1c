//! The `task-dispatch` function on Lambda.

use aws::Aws;
use effects::{Effects, Time};
use lambda_runtime::{Error, LambdaEvent, service_fn};
use settings::{Environment, LogFormat};
use store::Store;
use task_dispatch::Worker;
use tasks::DeployedSettings;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    settings::init_logs(LogFormat::Json);
    let (deployed, placement_table, public_url) = Environment::of_process()
        .read(|reader| {
            (
                DeployedSettings::read(reader),
                settings::table_name(reader),
                reader.required_url(tasks::PUBLIC_URL),
            )
        })
        .map_err(|error| error.to_string())?;
    let effects = Effects::real()?;
    let aws = Aws::from_environment(&effects).await;
    let worker = Worker {
        tasks: deployed.open(&aws, &effects)?,
        placement: Store::new(aws.table(&placement_table), effects.chance),
        public_url,
    };
    lambda_runtime::run(service_fn(|LambdaEvent { payload, context }| {
        let answer = worker.handle(payload, Time::from_millis(context.deadline.cast_signed()));
        async { answer.await.map_err(|error| error.to_string()) }
    }))
    .await
}
