//! `superdispatch import` and `superdispatch export`.

#[derive(Debug, clap::Args)]
pub struct ImportArgs {}

#[derive(Debug, clap::Args)]
pub struct ExportArgs {}

pub async fn import(_args: ImportArgs) -> anyhow::Result<()> {
    anyhow::bail!("not written yet")
}

pub async fn export(_args: ExportArgs) -> anyhow::Result<()> {
    anyhow::bail!("not written yet")
}
