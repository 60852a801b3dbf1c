//! The `api` function, behind API Gateway.

use api::Api;
use aws::Aws;
use dispatch::Dispatcher;
use effects::Effects;
use settings::{Environment, LogFormat};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    settings::init_logs(LogFormat::Json);
    let (environment, effects) = (Environment::of_process(), Effects::real()?);
    let root_token_hash = environment.read(settings::operator_token_hash)?;
    let aws = Aws::from_environment(&effects).await;
    let api = Api {
        dispatcher: Dispatcher::on_aws(&aws, &effects, &environment).await?,
        root_token_hash: aws.secret(&root_token_hash),
        ticks: aws.queue(&environment.read(settings::tick_queue_url)?),
        trainings: aws.queue(
            &environment.read(|reader| reader.required_url("SUPERDISPATCH_TRAIN_QUEUE_URL"))?,
        ),
    };
    let has_tasks = environment.read(|reader| reader.text(settings::TASKS_CHAIN_ID).is_some())?;
    lambda_http::run(api::router(api, has_tasks)).await
}
