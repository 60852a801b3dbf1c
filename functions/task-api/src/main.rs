//! The `task-api` function, behind API Gateway.

use aws::Aws;
use effects::Effects;
use settings::{Environment, LogFormat, operator_token_hash};
use task_api::{RateLimit, TaskApi};
use tasks::DeployedSettings;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    settings::init_logs(LogFormat::Json);
    let (deployed, root_token_hash, public_url) = Environment::of_process()
        .read(|reader| {
            (
                DeployedSettings::read(reader),
                operator_token_hash(reader),
                reader.required_url(tasks::PUBLIC_URL),
            )
        })
        .map_err(|error| error.to_string())?;
    let effects = Effects::real()?;
    let aws = Aws::from_environment(&effects).await;
    let api = TaskApi {
        tasks: deployed.open(&aws, &effects)?,
        root_token_hash: aws.secret(&root_token_hash),
        public_url,
        anonymous: RateLimit::default(),
    };
    lambda_http::run(task_api::router(api)).await
}
