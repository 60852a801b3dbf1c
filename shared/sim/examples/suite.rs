//! Runs the demo's simulated suite as a process, for a dispatcher that runs elsewhere on this machine.
//!
//! `cargo run -p sim --example suite -- PORT [DISPATCHER_URL]` prints the dispatcher's settings and the
//! boards as `NAME=value` lines. Port 0 is a free one. With a dispatcher's URL, events are delivered to it.

use std::error::Error;

use effects::{Clock, Network};
use sim::Sim;
use sim::showcase::Showcase;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let port = args
        .next()
        .and_then(|port| port.parse().ok())
        .ok_or("usage: suite PORT [DISPATCHER_URL]")?;
    let sim = Sim::new(Clock::System, 1);
    let showcase = Showcase::stage(&mut sim.world());
    let server = sim.listen(port)?;
    if let Some(dispatcher) = args.next() {
        tokio::spawn(sim.clone().relay(dispatcher, Network::loopback()?.shared()));
    }
    for (name, value) in sim::settings(&server.url) {
        println!("{name}={value}");
    }
    println!("WEB_BOARD={}\nDATA_BOARD={}", showcase.web, showcase.data);
    showcase.feed(sim).await;
    Ok(())
}
