//! What a dispatcher needs to reach the suite.

use super::Service;

/// The only service credential that the simulated Accounts accepts.
pub const CREDENTIAL: &str = "svc_0000000000000000d15b:simulated";

/// The principal of that credential: the `sub` of its tokens, and the `reservedBy` of its holds.
pub const PRINCIPAL: &str = "prn_d15b0000000000000000";

/// The key that the simulated relay signs with.
pub const RELAY_SECRET: &str = "simulated-relay-secret";

/// The settings that point a dispatcher at the suite served at `base`.
pub fn settings(base: &str) -> Vec<(&'static str, String)> {
    vec![
        ("SUPERPIPELINE_URL", Service::Pipeline.url(base)),
        ("AGENTPOD_URL", Service::Hub.url(base)),
        ("ORG_PLANE_URL", Service::Accounts.url(base)),
        ("SUPERWITNESS_URL", Service::Witness.url(base)),
        ("ORG_PLANE_SERVICE_CREDENTIAL", CREDENTIAL.into()),
        ("TREATY_RELAY_DELIVERY_SECRET", RELAY_SECRET.into()),
    ]
}
