//! Where the suite's services are.

/// A service that takes Accounts' tokens.
#[derive(Clone, Debug)]
pub struct Service {
    /// Where it is.
    pub url: String,
    /// The audience of its tokens, which Accounts compares as text.
    pub audience: String,
}

/// Where the suite is.
#[derive(Clone, Debug)]
pub struct Addresses {
    /// SuperPipeline.
    pub pipeline: Service,
    /// AgentPod's hub.
    pub hub: Service,
    /// SuperWitness, if stage history is wanted.
    pub witness: Option<Service>,
    /// Accounts.
    pub accounts_url: String,
}
