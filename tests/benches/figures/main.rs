//! Every figure of `docs/figures.md` that has no command of its own.
//!
//! `cargo bench -p end-to-end` runs all sections, and `cargo bench -p end-to-end -- cost` one.

mod commands;
mod cost;
mod fleet;
mod memory;
mod meter;
mod placing;
mod reads;
mod starts;

use tokio::runtime::{Builder, Runtime};

fn real_time() -> Runtime {
    Runtime::new().unwrap()
}

fn virtual_time() -> Runtime {
    Builder::new_current_thread()
        .enable_all()
        .start_paused(true)
        .build()
        .unwrap()
}

fn main() {
    let sections: [(&str, fn()); 7] = [
        ("events", || real_time().block_on(placing::events())),
        ("sweeps", || real_time().block_on(placing::sweeps())),
        ("sizes", || virtual_time().block_on(cost::sizes())),
        ("cost", || virtual_time().block_on(cost::bill())),
        ("reads", || real_time().block_on(reads::routes())),
        ("commands", || {
            real_time().block_on(commands::commands_and_pages(starts::built(
                "--bin",
                "superdispatch",
            )))
        }),
        ("starts", starts::first_polls),
    ];
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (name, run) in sections
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("\n## {name}");
        run();
    }
}
