//! A function that only builds its clients: what the benchmarks compare `card-ready`'s start with.

use aws::Aws;
use effects::Effects;
use lambda_runtime::{Error, LambdaEvent, service_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let aws = Aws::from_environment(&Effects::real()?).await;
    let _clients = (aws.table("table"), aws.sqs());
    lambda_runtime::run(service_fn(async |_: LambdaEvent<()>| Ok::<_, Error>(()))).await
}
